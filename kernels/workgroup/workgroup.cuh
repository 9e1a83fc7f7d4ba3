// Operations on one value from each thread of a block, which OpenCL calls a work group.
// The block may have any shape and size. All of its threads must make the same call.
#pragma once

#include <cstdint>
#include <cuda/std/limits>

namespace workgroup {

struct Add {
  template <class T>
  static __device__ T identity() {
    return 0;
  }
  template <class T>
  static __device__ T combine(T a, T b) {
    return a + b;
  }
};

// Min and Max pass a NaN on, as Add does.
struct Min {
  template <class T>
  static __device__ T identity() {
    using limits = cuda::std::numeric_limits<T>;
    return limits::has_infinity ? limits::infinity() : limits::max();
  }
  template <class T>
  static __device__ T combine(T a, T b) {
    return a < b || a != a ? a : b;
  }
};

struct Max {
  template <class T>
  static __device__ T identity() {
    using limits = cuda::std::numeric_limits<T>;
    return limits::has_infinity ? T(0) - limits::infinity() : limits::lowest();
  }
  template <class T>
  static __device__ T combine(T a, T b) {
    return a > b || a != a ? a : b;
  }
};

__device__ inline int size() { return blockDim.x * blockDim.y * blockDim.z; }

__device__ inline int rank() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

template <class T>
struct Scan {
  T exclusive, inclusive, total;
};

// Each warp scans its own lanes with shuffles, and then adds in the totals of the warps before it.
template <class Op, class T>
__device__ Scan<T> scan(T value) {
  __shared__ T warp_totals[32];
  int lane = rank() % 32, warp = rank() / 32;
  int lanes = min(32, size() - 32 * warp);  // the last warp may be short
  unsigned mask = 0xffffffff >> (32 - lanes);

  for (int distance = 1; distance < lanes; distance *= 2) {
    T earlier = __shfl_up_sync(mask, value, distance);
    if (lane >= distance) value = Op::combine(earlier, value);
  }
  T previous = __shfl_up_sync(mask, value, 1);
  if (lane == lanes - 1) warp_totals[warp] = value;
  __syncthreads();

  T total = Op::template identity<T>(), before = total;
  for (int w = 0; 32 * w < size(); w++) {
    if (w == warp) before = total;
    total = Op::combine(total, warp_totals[w]);
  }
  __syncthreads();  // the next call writes to warp_totals again

  return {lane ? Op::combine(before, previous) : before, Op::combine(before, value), total};
}

// Every thread receives the result.
template <class Op, class T>
__device__ T reduce(T value) {
  return scan<Op>(value).total;
}

template <class Op, class T>
__device__ T inclusive_scan(T value) {
  return scan<Op>(value).inclusive;
}

// The first thread receives the identity.
template <class Op, class T>
__device__ T exclusive_scan(T value) {
  return scan<Op>(value).exclusive;
}

__device__ inline bool any(bool vote) { return __syncthreads_or(vote); }
__device__ inline bool all(bool vote) { return __syncthreads_and(vote); }

// Every thread receives the value of the thread whose rank is `source`.
template <class T>
__device__ T broadcast(T value, int source) {
  __shared__ T shared;
  if (rank() == source) shared = value;
  __syncthreads();
  value = shared;
  __syncthreads();  // the next call writes to it again
  return value;
}

}  // namespace workgroup
