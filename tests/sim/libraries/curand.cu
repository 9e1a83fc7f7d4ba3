#include <curand_kernel.h>

using u64 = unsigned long long;

constexpr int kDraws = 10;

template <class State>
__device__ State seeded(const u64* starts) {
  State state;
  starts += 3 * threadIdx.x;
  curand_init(starts[0], starts[1], starts[2], &state);
  return state;
}

__global__ void xorwow(unsigned* out, const u64* starts) {
  auto state = seeded<curandStateXORWOW>(starts);
  for (int k = 0; k < kDraws; ++k) out[threadIdx.x * kDraws + k] = curand(&state);
}

__global__ void philox(unsigned* out, const u64* starts) {
  auto state = seeded<curandStatePhilox4_32_10>(starts);
  for (int k = 0; k < kDraws; ++k) out[threadIdx.x * kDraws + k] = curand(&state);
}

__global__ void mrg32k3a(double* out, const u64* starts) {
  auto state = seeded<curandStateMRG32k3a>(starts);
  for (int k = 0; k < kDraws; ++k) out[threadIdx.x * kDraws + k] = curand_uniform_double(&state);
}

template <class State, class Word>
__device__ void sobol(Word* out, Word* directions, const Word* offsets) {
  State state;
  curand_init(directions, offsets[threadIdx.x], &state);
  for (int k = 0; k < kDraws; ++k) out[threadIdx.x * kDraws + k] = curand(&state);
}

__global__ void sobol32(unsigned* out, unsigned* directions, const unsigned* offsets) {
  sobol<curandStateSobol32>(out, directions, offsets);
}

__global__ void sobol64(u64* out, u64* directions, const u64* offsets) {
  sobol<curandStateSobol64>(out, directions, offsets);
}

__global__ void set_up(void* states) {
  curand_init(2024, threadIdx.x, 0, static_cast<curandStatePhilox4_32_10*>(states) + threadIdx.x);
}

// The states stay in global memory from one launch to the next.
__global__ void sample(double* out, void* states, int distribution, double parameter, int count) {
  auto* state = static_cast<curandStatePhilox4_32_10*>(states) + threadIdx.x;
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    switch (distribution) {
      case 0:
        out[i] = curand_uniform(state);
        break;
      case 1:
        out[i] = curand_uniform_double(state);
        break;
      case 2:
        out[i] = curand_normal(state);
        break;
      case 3:
        out[i] = curand_normal_double(state);
        break;
      case 4:
        out[i] = curand_log_normal(state, 0, parameter);
        break;
      case 5:
        out[i] = curand_log_normal_double(state, 0, parameter);
        break;
      case 6:
        out[i] = curand_poisson(state, parameter);
        break;
    }
  }
}
