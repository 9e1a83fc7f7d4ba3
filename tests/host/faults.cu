// Each function has one mistake, on the line whose comment has its name.
#include <unistd.h>

#include <cassert>
#include <cstdlib>
#include <stdexcept>
#include <thread>
#include <vector>

__global__ void set(int* x, int at) {
  x[at] = 1;  // in set
}
__global__ void all_set(int* x) {
  *x = threadIdx.x;  // in all_set
}
__global__ void add_one(int* x) { x[threadIdx.x]++; }
__global__ void branch(int* x) {
  if (*x) x[1] = 0;  // in branch
}
__global__ void idle() {}

static int* ints(int n) {
  int* x;
  cudaMalloc(&x, n * sizeof *x);  // allocates
  return x;
}

int fine() { return 1; }

void swapped_copy() {
  int host[4] = {};
  cudaMemcpy(host, ints(4), sizeof host, cudaMemcpyHostToDevice);  // swapped_copy
}
void device_as_host() {
  cudaMemcpy(ints(4), ints(4), 16, cudaMemcpyDeviceToHost);  // device_as_host
}
void long_copy() {
  int host[8] = {};
  cudaMemcpy(ints(4), host, sizeof host, cudaMemcpyHostToDevice);  // long_copy
}
void long_copy_to_argument(int* out) {
  cudaMemcpy(out, ints(8), 32, cudaMemcpyDeviceToHost);  // long_copy_to_argument
}
void long_copy_to_heap() {
  std::vector<int> host(4);
  cudaMemcpy(host.data(), ints(8), 32, cudaMemcpyDeviceToHost);  // long_copy_to_heap
}
void long_memset(int* device) {
  cudaMemset(device + 1, 0, 16);  // long_memset
}
__constant__ int pair[2];
void long_symbol() {
  int host[3] = {};
  cudaMemcpyToSymbol(pair, host, sizeof host);  // long_symbol
}
void null_copy() {
  cudaMemcpy(nullptr, ints(1), 4, cudaMemcpyDeviceToDevice);  // null_copy
}
void stale_copy() {
  int host, *x = ints(1);
  cudaFree(x);
  cudaMemcpy(&host, x, 4, cudaMemcpyDeviceToHost);  // stale_copy
}
void double_free() {
  int* x = ints(1);
  cudaFree(x);  // frees
  cudaFree(x);  // double_free
}
void free_inside() {
  cudaFree(ints(4) + 1);  // free_inside
}
void free_host() {
  cudaFree(malloc(4));  // free_host
}
void free_pinned() {
  void* x;
  cudaMallocHost(&x, 4);
  cudaFree(x);  // free_pinned
}
void free_argument(int* device) {
  cudaFree(device);  // free_argument
}
int device_read() {
  return ints(4)[2];  // device_read
}
void device_write(int* device) {
  device[1] = 0;  // device_write
}
int null_read(int* x) {
  return *x;  // null_read
}
void host_overrun(int* x) {
  x[4] = 0;  // host_overrun
}
void slight_overrun(int* x) { x[3] = 0; }
void const_write(const int* x) {
  *const_cast<int*>(x) = 0;  // const_write
}
void half_written(int* out) { out[0] = out[2] = 0; }
void throws() {
  throw std::runtime_error("no such pixel");  // throws
}
int library_throws() {
  return std::vector<int>(1).at(5);  // library_throws
}
void throws_number() {
  throw 3;  // throws_number
}
void exits() {
  exit(3);  // exits
}
void aborts() {
  abort();  // aborts
}
void asserts(int x) {
  assert(x > 0);  // asserts
}
#ifdef __x86_64__
#define WILD 0x7000'0000'0000'0000  // not canonical, so the signal has no address
#else
#define WILD 0x6000'0000'0000
#endif
void wild_write() {
  *(volatile int*)WILD = 0;  // wild_write
}
int recurses(int n) {
  return recurses(n + 1) + 1;  // recurses
}
void thread_crashes() {
  std::thread([] {
    *(volatile int*)nullptr = 0;  // thread_crashes
  }).join();
}
void spoils_the_heap() {
  void* volatile x = malloc(8);
  free(x);
  free(x);  // spoils_the_heap
}
void vanishes() { _exit(5); }
void sleeps() {
  sleep(15);  // sleeps
}

void resets(int* device) {
  ints(4);
  cudaDeviceReset();
  set<<<1, 1>>>(device, 0);
}

void big_block() {
  idle<<<1, 2000>>>();  // big_block
  idle<<<1, 1>>>();
}
void empty_grid() {
  idle<<<0, 1>>>();  // empty_grid
}
void much_shared() {
  idle<<<1, 1, 60000>>>();  // much_shared
}

void kernel_overruns(int* device) {
  set<<<1, 1>>>(device, 4);  // kernel_overruns
}
void kernel_overruns_own() {
  set<<<1, 1>>>(ints(4), 4);  // kernel_overruns_own
}
void kernel_given_host(int* host) {
  set<<<1, 1>>>(host, 0);  // kernel_given_host
  if (cudaDeviceSynchronize()) exit(1);
}
void kernel_races() {
  all_set<<<1, 2>>>(ints(1));  // kernel_races
}
void kernel_uses_unset() {
  branch<<<1, 1>>>(ints(2));  // kernel_uses_unset
}
void returns_unset(int* out) {
  int* x = ints(4);
  add_one<<<1, 4>>>(x);
  cudaMemcpy(out, x, 16, cudaMemcpyDeviceToHost);  // returns_unset
}

__global__ void spin(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) continue;  // in spin
}
void kernel_spins() {
  spin<<<1, 1>>>(20'000'000'000);  // kernel_spins
  cudaDeviceSynchronize();
}
