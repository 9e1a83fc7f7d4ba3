#include <stdarg.h>

__device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__global__ void recursion(int* out) { out[threadIdx.x] = fibonacci(threadIdx.x % 11); }

__device__ __noinline__ int male(int n);
__device__ __noinline__ int female(int n) { return n == 0 ? 1 : n - male(female(n - 1)); }
__device__ __noinline__ int male(int n) { return n == 0 ? 0 : n - female(male(n - 1)); }

__global__ void mutual_recursion(int* out) {
  int n = threadIdx.x / 2 % 8;
  out[threadIdx.x] = threadIdx.x % 2 ? male(n) : female(n);
}

struct Link {
  const Link* caller;
  int digit;
};

// Each frame holds one link of a list that the deepest call walks.
__device__ __noinline__ int reverse_digits(int n, const Link* caller) {
  Link own{caller, n % 10};
  if (n >= 10) return reverse_digits(n / 10, &own);
  int reversed = 0, weight = 1;
  for (const Link* link = &own; link; link = link->caller, weight *= 10) {
    reversed += link->digit * weight;
  }
  return reversed;
}

__global__ void frames(int* data) {
  data[threadIdx.x] = reverse_digits(data[threadIdx.x], nullptr);
}

__device__ __noinline__ void tree_sum(int* cells, int width) {
  if (width == 0) return;
  __syncthreads();
  if (threadIdx.x < width) cells[threadIdx.x] += cells[threadIdx.x + width];
  tree_sum(cells, width / 2);
}

__global__ void barrier_in_recursion(int* out, const int* in) {
  __shared__ int cells[128];
  cells[threadIdx.x] = in[threadIdx.x];
  tree_sum(cells, 64);
  if (threadIdx.x == 0) *out = cells[0];
}

struct Mixed {
  signed char tag;
  double weight;
  short counts[3];
  float2 point;
  bool flag;
};

__device__ __noinline__ Mixed advance(Mixed m, int which) {
  m.tag = -m.tag;
  m.weight *= 2;
  m.counts[which] += 100;
  m.point = {m.point.y, m.point.x};
  m.flag = !m.flag;
  return m;
}

__global__ void struct_by_value(Mixed* changed, Mixed* kept, Mixed start) {
  start.tag += threadIdx.x;
  changed[threadIdx.x] = advance(start, threadIdx.x % 3);
  kept[threadIdx.x] = start;
}

struct Matrix {
  int cells[4][4];
};

__device__ __noinline__ Matrix product(Matrix a, Matrix b) {
  Matrix c{};
  for (int i = 0; i < 16; ++i) {
    for (int k = 0; k < 4; ++k) c.cells[i / 4][i % 4] += a.cells[i / 4][k] * b.cells[k][i % 4];
  }
  return c;
}

__global__ void large_struct(Matrix* data) {
  Matrix m = data[threadIdx.x];
  data[threadIdx.x] = product(product(m, m), m);
}

__device__ __noinline__ signed char narrow(int x) { return x; }

__device__ __noinline__ double total(signed char a, unsigned char b, short c, unsigned short d,
                                     bool e, float f, long long g, const int& h, char3 i) {
  return double(a) + b + c + d + e + f + g + h + i.x + i.y + i.z;
}

__global__ void narrow_arguments(double* out, const int* in) {
  int x = in[threadIdx.x];
  out[threadIdx.x] = total(narrow(x), x, x, x, x & 4, 0.5f, x * 4096LL, x, make_char3(1, -2, x));
}

__device__ __noinline__ double sum_of_pairs(int count, ...) {
  va_list pairs;
  va_start(pairs, count);
  double sum = 0;
  for (int i = 0; i < count; ++i) {
    int factor = va_arg(pairs, int);
    sum += factor * va_arg(pairs, double);
  }
  va_end(pairs);
  return sum;
}

__global__ void variadic(double* out) {
  int i = threadIdx.x;
  out[i] = i % 2 ? sum_of_pairs(1, i, 0.5) : sum_of_pairs(3, i, 1.0f, 2, 0.25, -1, 8.0);
}

using Operation = int (*)(int, int);
__device__ int plus(int a, int b) { return a + b; }
__device__ int minus(int a, int b) { return a - b; }
__device__ int larger(int a, int b) { return max(a, b); }
__device__ int common_divisor(int a, int b) { return b ? common_divisor(b, a % b) : a; }

__device__ Operation device_table[] = {plus, minus, larger, common_divisor};
__constant__ Operation constant_table[] = {common_divisor, larger, minus, plus};
__device__ Operation chosen;

__global__ void tables(int2* out, const int* in) {
  int x = in[threadIdx.x];
  out[threadIdx.x] = {device_table[x % 4](x, 36), constant_table[x % 4](x, 36)};
}

__global__ void choose(int which) { chosen = device_table[which]; }
__global__ void call_chosen(int* data) { data[threadIdx.x] = chosen(data[threadIdx.x], 36); }

struct Counter {
  int value;
  __device__ void add(int n) { value += n; }
  __device__ void scale(int n) { value *= n; }
};

template <class Function>
__device__ __noinline__ void twice(Function function) {
  function();
  function();
}

__global__ void closures(int* data) {
  Counter counter{data[threadIdx.x]};
  auto member = counter.value % 2 ? &Counter::add : &Counter::scale;
  twice([&counter, member] { (counter.*member)(3); });
  data[threadIdx.x] = counter.value;
}
