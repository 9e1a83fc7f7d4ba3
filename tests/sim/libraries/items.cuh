// The types that the CUB kernels work on, by their NumPy codes.
#pragma once

using u1 = unsigned char;
using i2 = short;
using i4 = int;
using u4 = unsigned;
using i8 = long long;
using u8 = unsigned long long;
using f4 = float;
using f8 = double;

// Joining paths is associative but not commutative, so a sum shows the order of its terms.
struct path {
  int x, y, area;
};

__host__ __device__ inline path operator+(const path& a, const path& b) {
  return {a.x + b.x, a.y + b.y, a.area + b.area + a.x * b.y};
}

// CUB has special code for its own sums, and general code for an operator like this.
struct Add {
  template <class T>
  __device__ T operator()(const T& a, const T& b) const {
    return a + b;
  }
};

template <class T, int N>
__device__ void load_blocked(T (&items)[N], const T* from, int thread) {
  for (int k = 0; k < N; ++k) items[k] = from[thread * N + k];
}

template <class T, int N>
__device__ void store_blocked(T* to, const T (&items)[N], int thread) {
  for (int k = 0; k < N; ++k) to[thread * N + k] = items[k];
}
