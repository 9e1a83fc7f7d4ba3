// The parts of a tiled matrix product. Matrices are stored row by row, and may have any size.
#pragma once

#include <cstdint>

constexpr int TILE = 16;

// Floats are summed as they are. Products of int16 are summed exactly, and so need more bits.
template <class T>
struct Types {
  using Bias = T;
  using Sum = T;
};

template <>
struct Types<int16_t> {
  using Bias = int32_t;
  using Sum = int64_t;
};

// The factor scale / 2^shift.
struct Scale {
  int64_t scale;
  int shift;

  // An integer is rounded down, and keeps its low 16 bits.
  __device__ int16_t operator()(int64_t x) const { return int16_t(__int128(x) * scale >> shift); }
  __device__ float operator()(float x) const { return x * ldexpf(scale, -shift); }
  __device__ double operator()(double x) const { return x * ldexp(double(scale), -shift); }
};

// Sets C = finish(A B + X), where A is m x k and B is k x n. Each block of TILE x TILE threads
// makes one tile of C, and the grid is a list of those tiles.
template <class T, class Finish>
__device__ void multiply(T* C, const T* A, const T* B, const typename Types<T>::Bias* X, int m,
                         int k, int n, Finish finish) {
  using Sum = typename Types<T>::Sum;
  __shared__ T a[TILE][TILE], b[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y, tiles_across = (n - 1) / TILE + 1;
  int64_t row = blockIdx.x / tiles_across * TILE + y;
  int64_t column = blockIdx.x % tiles_across * TILE + x;

  // A thread that is outside C still helps to load the tiles, and must reach the barriers.
  Sum sum = 0;
  for (int64_t start = 0; start < k; start += TILE) {
    a[y][x] = row < m && start + x < k ? A[row * k + start + x] : T(0);
    b[y][x] = column < n && start + y < k ? B[(start + y) * n + column] : T(0);
    __syncthreads();
    for (int i = 0; i < TILE; i++) sum += a[y][i] * b[i][x];
    __syncthreads();
  }
  if (row < m && column < n) C[row * n + column] = finish(sum + X[row * n + column]);
}
