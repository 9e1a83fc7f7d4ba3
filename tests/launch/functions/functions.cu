#include <cuComplex.h>
#include <cuda_fp16.h>

typedef float real;
enum class Side : short { left = -1, right = 1 };
struct Pair {
  char tag;
  double value;
};
struct Nest {
  Pair pairs[2];
  Side side;
};

__device__ real lerp(real a, real b, real t) { return a + t * (b - a); }
static __device__ int hidden(int x) { return x + 1; }
__device__ inline int inlined(int x) { return x + 2; }
__device__ __forceinline__ int forced(int x) { return x + 3; }
__device__ __noinline__ int apart(int x) noexcept { return x + 4; }
extern "C" __device__ int unmangled(int x) { return x + 5; }
__host__ __device__ constexpr int both(int x) { return x + 6; }
namespace geometry {
namespace flat {
__device__ int nested(int x) { return x + 7; }
}  // namespace flat
}  // namespace geometry
namespace {
__device__ int nameless(int x) { return x + 8; }
}  // namespace
struct Tools {
  static __device__ int shared(int x) { return x + 9; }
};
template <int N>
__device__ int plus(int x) {
  return x + N;
}

__device__ int pick(int whole) { return 1; }
__device__ int pick(float real) { return 2; }
__device__ int pick(const float& first, int second) { return 3; }
__device__ int pick() { return 4; }
template <class T>
__device__ T twice(T x) {
  return x + x;
}
template <class T>
__device__ T same(T x) {
  return x;
}

__device__ float3 cross(float3 a, const float3& b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
__device__ cuComplex square(cuComplex z) { return cuCmulf(z, z); }
struct Complex {
  float im, re;
};
__device__ Complex unit() { return {0, 1}; }
struct __attribute__((packed)) Packed {
  char tag;
  int value;
};
__device__ int unpack(Packed p) { return p.value; }
__device__ int call_if(int (*f)(int), int x) { return f ? f(x) : x; }
__device__ Nest nest(char tag, double value, Side side) {
  return {{{tag, value}, {char(tag + 1), -value}}, side};
}
__device__ double total(const Nest& n) { return n.pairs[0].value + 2 * n.pairs[1].value; }

__device__ void divide(int a, int b, int& quotient, int* remainder) {
  quotient = a / b;
  *remainder = a % b;
}
__device__ int bump(int& counter, int by) { return counter += by; }
__device__ void flip(float (&row)[2]) {
  float first = row[0];
  row[0] = row[1];
  row[1] = first;
}
__device__ const float& look_up(const float* table, int i) { return table[i]; }
__device__ float row_sum(const float* row, int n) {
  float sum = 0;
  for (int i = 0; i < n; i++) sum += row[i];
  return sum;
}
__device__ void tally(int* counts, int bin) { atomicAdd(&counts[bin], 1); }
__device__ bool is_null(const int* p) { return !p; }
__device__ void replace(int value, int* all) { all[(threadIdx.x + 1) % blockDim.x] = value; }

__device__ int warp_sum(int x) {
  for (int step = 16; step; step /= 2) x += __shfl_xor_sync(~0u, x, step);
  return x;
}
__device__ int reverse(int x) {
  extern __shared__ int storage[];
  storage[threadIdx.x] = x;
  __syncthreads();
  return storage[blockDim.x - 1 - threadIdx.x];
}
__device__ int4 where() { return make_int4(threadIdx.x, threadIdx.y, blockIdx.x, blockIdx.y); }

__constant__ float gain;
__device__ int calls;
__device__ float amplify(float x) {
  atomicAdd(&calls, 1);
  return gain * x;
}
__device__ void say(int x) { printf("%d;", x); }
