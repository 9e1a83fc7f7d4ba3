#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

template <class T>
__device__ void arithmetic(T* out, const T* left, const T* right) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
  T a = left[i], b = right[i];
  T results[] = {
      __hadd_rn(a, b),
      __hsub_rn(a, b),
      __hmul_rn(a, b),
      a / b,
      __hfma(a, b, a),
      -a,
      __habs(a),
      __hmin(a, b),
      __hmax_nan(a, b),
      __hadd_sat(a, b),
      hceil(a),
      hfloor(a),
      hrint(a),
      htrunc(a),
      T((a < b) + 2 * (a == b) + 4 * __hgeu(a, b) + 8 * __hisnan(a) + 16 * !!__hisinf(a))};
  for (T result : results) out[i] = result, i += n;
}

template <class Pair>
__device__ void paired(Pair* out, const Pair* left, const Pair* right) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
  Pair a = left[i], b = right[i];
  Pair results[] = {
      __hadd2_rn(a, b), __hmul2_rn(a, b),     __hfma2(a, b, a),          __hmax2(a, b),
      __hlt2(a, b),     __lowhigh2highlow(a), __shfl_xor_sync(~0u, a, 1)};
  for (Pair result : results) out[i] = result, i += n;
}

template <class T>
__device__ void functions(T* out, const T* in) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
  T x = in[i];
  T results[] = {hsqrt(x), hrsqrt(x), hrcp(x),   hexp(x), hexp2(x), hexp10(x),
                 hlog(x),  hlog2(x),  hlog10(x), hsin(x), hcos(x)};
  for (T result : results) out[i] = result, i += n;
}

#define KERNELS(type, T, Pair, c_name)                                                         \
  __global__ void arithmetic_##type(T* out, const T* a, const T* b) { arithmetic(out, a, b); } \
  __global__ void paired_##type(T* out, const T* a, const T* b) {                              \
    paired((Pair*)out, (const Pair*)a, (const Pair*)b);                                        \
  }                                                                                            \
  __global__ void functions_##type(T* out, const T* in) { functions(out, in); }                \
  __global__ void round_##type(T* out, const float* in) {                                      \
    int i = blockIdx.x * blockDim.x + threadIdx.x;                                             \
    out[4 * i] = __float2##c_name##_rn(in[i]);                                                 \
    out[4 * i + 1] = __float2##c_name##_rd(in[i]);                                             \
    out[4 * i + 2] = __float2##c_name##_ru(in[i]);                                             \
    out[4 * i + 3] = __float2##c_name##_rz(in[i]);                                             \
  }                                                                                            \
  __global__ void count_##type(T* bins, const int* in) {                                       \
    atomicAdd(bins + in[threadIdx.x], T(1));                                                   \
    atomicAdd((Pair*)bins + 3, Pair(T(1), T(-0.5f)));                                          \
  }

KERNELS(float16, __half, __half2, half)
KERNELS(bfloat16, __nv_bfloat16, __nv_bfloat162, bfloat16)

template <class T, class Four>
__device__ void eight_bits(unsigned char* narrowed, float* widened, const float* in) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  narrowed[i] = T(in[i]).__x;
  if (i < 64) {
    Four four;
    four.__x = 0x04040404u * i + 0x03020100;
    reinterpret_cast<float4*>(widened)[i] = float4(four);
  }
}

__global__ void float8_e4m3fn(unsigned char* narrowed, float* widened, const float* in) {
  eight_bits<__nv_fp8_e4m3, __nv_fp8x4_e4m3>(narrowed, widened, in);
}

__global__ void float8_e5m2(unsigned char* narrowed, float* widened, const float* in) {
  eight_bits<__nv_fp8_e5m2, __nv_fp8x4_e5m2>(narrowed, widened, in);
}
