#include <cuda/std/array>
#include <cuda/std/bit>
#include <cuda/std/complex>
#include <cuda/std/optional>
#include <cuda/std/span>
#include <cuda/std/tuple>
#include <cuda/std/variant>

namespace stl = cuda::std;

__device__ __noinline__ stl::tuple<short, double, stl::optional<int>> survey(
    stl::span<const int> values) {
  short negatives = 0;
  double sum = 0;
  stl::optional<int> first_multiple;
  for (int value : values) {
    negatives += value < 0;
    sum += value;
    if (!first_multiple && value % 7 == 0) first_multiple = value;
  }
  return {negatives, sum, first_multiple};
}

__global__ void containers(double* out, const int* in) {
  stl::array<int, 8> values;
  for (int k = 0; k < 8; ++k) values[k] = in[8 * threadIdx.x + k];
  auto [negatives, sum, first_multiple] = survey({values.data(), 1 + threadIdx.x % 8});
  out[3 * threadIdx.x] = negatives;
  out[3 * threadIdx.x + 1] = sum;
  out[3 * threadIdx.x + 2] = first_multiple.value_or(-1);
}

__global__ void variants(double* out) {
  stl::variant<signed char, float, long long> value = static_cast<signed char>(-threadIdx.x);
  if (threadIdx.x % 3 == 1) value = threadIdx.x / 4.0f;
  if (threadIdx.x % 3 == 2) value = threadIdx.x * (1LL << 40);
  out[threadIdx.x] = stl::visit([](auto held) { return double(held) + sizeof held; }, value);
}

template <class T>
__device__ void bits(T* out, const T* in) {
  T x = in[threadIdx.x];
  int shift = threadIdx.x;
  T results[] = {T(stl::popcount(x)),   T(stl::countl_zero(x)), T(stl::countr_zero(x)),
                 T(stl::countl_one(x)), stl::bit_floor(x),      stl::rotl(x, shift),
                 stl::byteswap(x)};
  for (int k = 0; k < 7; ++k) out[7 * threadIdx.x + k] = results[k];
}

__global__ void bits_16(unsigned short* out, const unsigned short* in) { bits(out, in); }
__global__ void bits_32(unsigned* out, const unsigned* in) { bits(out, in); }
__global__ void bits_64(unsigned long long* out, const unsigned long long* in) { bits(out, in); }

template <class T>
__device__ void complex_functions(stl::complex<T>* out, const stl::complex<T>* in) {
  stl::complex<T> a = in[threadIdx.x], b = in[blockDim.x + threadIdx.x];
  stl::complex<T> results[] = {
      a * b,       a / b,          stl::sqrt(a), stl::exp(a),
      stl::log(a), stl::pow(a, b), stl::sin(a),  stl::polar(stl::abs(a), stl::arg(b))};
  for (int k = 0; k < 8; ++k) out[k * blockDim.x + threadIdx.x] = results[k];
}

__global__ void complex64(stl::complex<float>* out, const stl::complex<float>* in) {
  complex_functions(out, in);
}
__global__ void complex128(stl::complex<double>* out, const stl::complex<double>* in) {
  complex_functions(out, in);
}
