#include <thrust/binary_search.h>
#include <thrust/copy.h>
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

// Each thread works on one row. The sorts take their scratch space from the device heap.
constexpr int kWidth = 40;

__global__ void sort_and_search(float* rows, int* negatives) {
  float* row = rows + threadIdx.x * kWidth;
  thrust::sort(thrust::seq, row, row + kWidth);
  negatives[threadIdx.x] = thrust::lower_bound(thrust::seq, row, row + kWidth, 0.0f) - row;
}

struct ByLastDigit {
  __host__ __device__ bool operator()(int a, int b) const { return a % 10 < b % 10; }
};

__global__ void sort_by_key(int* orders, int* rows) {
  int *row = rows + threadIdx.x * kWidth, *order = orders + threadIdx.x * kWidth;
  thrust::sequence(thrust::seq, order, order + kWidth);
  thrust::stable_sort_by_key(thrust::seq, row, row + kWidth, order, ByLastDigit{});
}

struct IsOdd {
  __host__ __device__ bool operator()(int x) const { return x % 2; }
};

__global__ void filter_and_scan(int* sums, int* largest, const int* rows) {
  const int* row = rows + threadIdx.x * kWidth;
  int kept[kWidth];
  int* end = thrust::copy_if(thrust::seq, row, row + kWidth, kept, IsOdd{});
  end = thrust::unique(thrust::seq, kept, end);
  thrust::inclusive_scan(thrust::seq, kept, end, sums + threadIdx.x * kWidth);
  largest[threadIdx.x] =
      thrust::reduce(thrust::seq, kept, end, 0, [](int a, int b) { return a < b ? b : a; });
}
