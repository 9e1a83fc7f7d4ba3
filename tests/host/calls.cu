#include <complex>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <map>
#include <string>
#include <vector>

struct Point {
  float x;
  double y;
};
struct Counter {
  int count;
  int next() { return ++count; }
};

__global__ void scale(float* x, int n, float by) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= by;
}

void scale_on_device(float* x, int n, float by) { scale<<<(n + 63) / 64, 64>>>(x, n, by); }

void scaled(float* out, const float* in, int n, float by) {
  float* d;
  cudaMalloc(&d, n * sizeof *d);
  cudaMemcpy(d, in, n * sizeof *d, cudaMemcpyHostToDevice);
  scale_on_device(d, n, by);
  cudaMemcpy(out, d, n * sizeof *d, cudaMemcpyDeviceToHost);
  cudaFree(d);
}

static Point mirror(const Point& p) { return {-p.x, -p.y}; }
namespace outer {
inline namespace v1 {
namespace {
long nested(long x) { return x + 1; }
}  // namespace
}  // namespace v1
}  // namespace outer
extern "C" {
int unmangled(int x) { return x + 2; }
}
__host__ __device__ float3 both(float3 v) { return {v.z, v.y, v.x}; }
auto trailing(int x) noexcept -> int { return x + 3; }
template <class T>
T twice(T x) {
  return x + x;
}
int pick(int) { return 1; }
int pick(double) { return 2; }
std::complex<double> rotate(std::complex<double> z) { return z * std::complex<double>(0, 1); }
const char* braces() { return R"(} " {)"; }
void split(int x, int& high, int* low) { high = x / 10, *low = x % 10; }

std::vector<Point> points(const std::vector<float>& xs) {
  std::vector<Point> made;
  for (float x : xs) made.push_back({x, 2.0 * x});
  return made;
}
void grow(std::vector<int>& values, int more) { values.push_back(more); }
void negate(std::vector<int>& values) {
  for (int& v : values) v = -v;
}
std::vector<bool> invert(std::vector<bool> bits) { return bits.flip(), bits; }
std::string greet(const std::string& name, const char* end) { return "hello " + name + end; }
int entries(const std::map<int, int>& table) { return table.size(); }

int count_calls() {
  static int calls;
  return ++calls;
}
Counter* make_counter() { return new Counter{7}; }
int use_counter(Counter* counter) { return counter->next(); }

__constant__ float weights[2];
__device__ float sum;
__global__ void weigh(float x) { sum += weights[0] * x + weights[1]; }
void weigh_twice(float x) {
  weigh<<<1, 1>>>(x);
  weigh<<<1, 1>>>(x);
}
void set_offset(float to) { cudaMemcpyToSymbol(weights, &to, sizeof to, sizeof to); }

__device__ int add_one(int x) { return x + 1; }
__device__ int (*chosen)(int) = add_one;
__global__ void apply(int (*f)(int), int* x) { *x = f(*x); }
__global__ void apply_chosen(int* x) { *x = chosen(*x); }
void apply_by_pointer(int* x) {
  int (*f)(int);
  cudaMemcpyFromSymbol(&f, chosen, sizeof f);
  apply<<<1, 1>>>(f, x);
}

__global__ void speak() { printf("device\n"); }
void converse() {
  printf("first\n");
  speak<<<1, 1>>>();
  cudaDeviceSynchronize();
  std::cout << "then" << std::endl;
  fprintf(stderr, "aside\n");
  speak<<<1, 1>>>();
}

std::string look_around(const char* variable) {
  fclose(fopen("made-here", "w"));
  return std::to_string(getchar()) + getenv(variable);
}
