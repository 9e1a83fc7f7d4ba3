#include <cstdint>
#include <type_traits>

constexpr int TILE = 256;

// C = A B, for a sparse matrix A of m rows and a vector B. Row r has the entries from starts[r] up
// to starts[r + 1] of `col` and `data`. Launch a block of TILE threads for each TILE rows.
//
// A block multiplies its rows' entries a tile at a time, so that neighbouring threads read
// neighbouring entries however uneven the rows are. Each thread then sums its own row's part.
template <class T>
__global__ void spmv(T* C, const int64_t* starts, const int* col, const T* data, const T* B,
                     int64_t m) {
  // Unsigned arithmetic wraps, where signed overflow is undefined.
  using Sum = std::conditional_t<std::is_same_v<T, int32_t>, uint32_t, T>;
  __shared__ Sum products[TILE];
  int64_t first_row = int64_t(blockIdx.x) * TILE, row = first_row + threadIdx.x;
  int64_t begin = starts[min(row, m)], end = starts[min(row + 1, m)];
  int64_t block_end = starts[min(first_row + TILE, m)];

  Sum sum = 0;
  for (int64_t tile = starts[first_row]; tile < block_end; tile += TILE) {
    int64_t entry = tile + threadIdx.x;
    if (entry < block_end) products[threadIdx.x] = Sum(data[entry]) * Sum(B[col[entry]]);
    __syncthreads();
    for (int64_t i = max(begin, tile); i < min(end, tile + TILE); i++) sum += products[i - tile];
    __syncthreads();
  }
  if (row < m) C[row] = sum;
}
