// With THRUST, the first build wraps these classes. Without it, each use takes a build.
#ifdef THRUST
#include <thrust/version.h>
#endif

struct Axpy {
  float a;
  int n = 7;
  __device__ float operator()(float x, float y) const { return a * x + y + n; }
};

namespace outer::inner {
typedef short Step;

class Counter {
  using Total = long;
  Total total;

 public:
  __host__ __device__ explicit Counter(Total start = 3, Step step = 2) : total(start * step) {}
  __device__ Total operator()(Step by) noexcept { return total += by; }
};
}  // namespace outer::inner

namespace {
struct Chosen {
  int which;
  double value;
  __device__ Chosen(int x) : which(1), value(x) {}
  __host__ __device__ Chosen(const float& x) : which(2), value(x) {}
  __device__ Chosen(const int* x) : which(3), value(*x) {}
  Chosen(long x, bool y) : which(4), value(x + y) {}
  __device__ Chosen(double x, float2 y) : which(5), value(x + y.y) {}
  __device__ Chosen(int& x, int) : which(6), value(x) {}
  Chosen(const Chosen&) = default;
  __device__ int operator()(int) { return 1; }
  __device__ int operator()(int) const { return 2; }
  __device__ int operator()(float x) const { return 3; }
};
}  // namespace

template <class T, int n>
struct Scale {
  T factor;
  Scale(T factor) : factor(factor * n) {}
  __host__ __device__ T operator()(const T& x) const { return factor * x; }
};

struct Nested {
  float2 at;
  int* counts;
  __device__ void operator()() const {}
};

// The scan cannot tell which constructor or operator a call of these would get.
struct Generic {
  int which;
  __device__ Generic(long, long) : which(1) {}
  template <class T>
  __device__ Generic(T, int) : which(2) {}
  __device__ int operator()(int) const { return 1; }
  template <class T>
  __device__ int operator()(T*) const {
    return 2;
  }
};

struct Heir : Generic {
  using Generic::Generic;
};

template <class T>
struct Special {
  int which;
  __device__ Special(T) : which(1) {}
};

template <>
struct __align__(4) Special<int> {
  int which;
  __device__ Special(int) : which(2) {}
  __device__ Special(double) : which(3) {}
};

template <class T>
struct Shift {
  T by;
  Shift(T by) : by(by) {}
  __host__ __device__ T operator()(T x) const { return by + x; }
};

template <class T>
__global__ void shift(T* x) {
  *x = ((Shift<T>*)x)->operator()(*x);
}
template __global__ void shift<double>(double*);

#ifndef NO_HOST_FUNCTION
float scaled(float x) { return Scale<float, 2>(3)(x); }
#endif

__global__ void special(int* out) { *out = Special<int>(1).which; }
