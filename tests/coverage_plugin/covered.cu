// Each statement ends in a comment that says whether the tests of coverage run it.
#include <cuda_fp16.h>

#include <cstdio>

#include "covered.cuh"

struct Pair {
  int a, b;
  __device__ Pair(int a) : a{a}, b(0) {}        // ran
  __device__ Pair() : a(0), b{0} {}             // missed
  __device__ int sum() const { return a + b; }  // ran
};

__constant__ int table[] = {1, 2};

template <class T>
__device__ T never_made(T x) {
  return x;  // missed
}

template <int N>
__device__ __forceinline__ int choose(int x) {
  if constexpr (N > 0) {
    x += N;  // ran
  } else {
    x -= N;  // missed
  }
  return x;  // ran
}

__global__ void branches(int* out, int n) {
  __shared__ int cell;
  using Number = int;
  constexpr int two = 2;
  Number unset;
  const int four = 4;      // ran
  int i = threadIdx.x;     // ran
  if (i >= n)              // ran
    return;                // missed
  if (i == 0) {            // ran
    cell = two;            // ran
  } else if (i > 99) {     // ran
    printf("{ %d;\n", i);  // missed
  } else {
    __threadfence();  // ran
  }
  __syncthreads();                  // ran
  for (int j = 0; j < four; j++) {  // ran
    if (j == 1)                     // ran
      continue;                     // ran
    if (j == 2) {                   // ran
      break;                        // ran
    }
    unset = j;  // ran
  }
  switch (cell) {  // ran
    case 1:
      unset += table[0];  // missed
      break;              // missed
    default:
      unset += table[1];  // ran
  }
  do {
    unset++;               // ran
  } while (unset < 0);     // ran
  auto add = [&](int x) {  // ran
    if (x < 0)             // ran
      return 0;            // missed
    return x + unset;      // ran
  };
#ifdef NOT_DEFINED
  unset = 0;  // missed
#endif
#if 0
  unset = 0;
#endif
  if (n < 0) {  // pragma: no cover
    unset = 0;
  }
  out[i] = add(Pair(i).sum()) +  // ran
           choose<1>(twice(i)) + int(__half2float(__float2half(1)));
  (void)n;
}

__global__ void never_launched(int* out) {
  *out = 1;  // missed
}

__global__ void faults(int* out) {
  int* far = out + (1ll << 40);  // ran
  *far = 1;                      // ran
  *out = 2;                      // missed
}

__device__ int called_directly(int x) {
  return x;  // ran
}

#define KERNEL extern "C" __global__ void
#define NAMED(name) __global__ __launch_bounds__(64) void name
#define GUARD(condition) \
  if (condition) return
#define LOOP(i, n) for (int i = 0; i < (n); i++)

struct Counter {
  int* count;
  __device__ ~Counter() { ++*count; }  // ran
};

NAMED(by_a_macro)(int* out) {
  *out = 1;  // missed
}

// clang-format off
KERNEL corners(int* out, int zero) {
  LOOP(i, zero)  // ran
    out[i] = 1;  // missed
  _Pragma("unroll")
  for (int i = 0; i < zero; i++)  // ran
    out[i] = 2;  // missed
  do {
    if (!zero) break;  // ran
    ++*out;  // missed
  } while (*out < zero);  // missed
  if (!zero) {  // ran
    Counter counter{out};  // ran
  } else if (zero > 9) {  // missed
    *out = 3;  // missed
  }
  if (!zero) {  // ran
    *out = 4;  // ran
  } else {
    *out = 5;  // missed
  }
  if (zero < 0) {  // pragma: no cover
    *out = 8;
  } else if (zero > 0) {  // ran
    *out = 9;  // missed
  }
  GUARD(!zero);  // ran
  *out = 10;  // missed
  __threadfence();  // missed
}
// clang-format on
