#include <string.h>

__global__ void insertion_sort(short* rows, int width) {
  short* row = rows + threadIdx.x * width;
  short sorted[24];
  for (int i = 0; i < width; ++i) {
    int at = i;
    for (; at > 0 && sorted[at - 1] > row[i]; --at) sorted[at] = sorted[at - 1];
    sorted[at] = row[i];
  }
  for (int i = 0; i < width; ++i) row[i] = sorted[i];
}

__device__ __noinline__ int sum_of_multiples(int factor, int count) {
  int* multiples = static_cast<int*>(alloca(count * sizeof(int)));
  for (int i = 0; i < count; ++i) multiples[i] = factor * i;
  int sum = 0;
  for (int i = 0; i < count; ++i) sum += multiples[(i + factor) % count];
  return sum;
}

// The calls together take more than the stack holds, so each must give its space back.
__global__ void stack_allocation(int* out) {
  int sum = 0;
  for (int factor = 0; factor < 50; ++factor) sum += sum_of_multiples(factor, threadIdx.x % 20 + 1);
  out[threadIdx.x] = sum;
}

__constant__ int primes[4] = {2, 3, 5, 7};
__device__ int squares[4] = {0, 1, 4, 9};

__device__ __noinline__ int load(const int* from) { return *from; }
__device__ __noinline__ void add_to(int* to, int n) { *to += n; }
__device__ __noinline__ void add_atomically(int* to, int n) { atomicAdd(to, n); }
__device__ __noinline__ int space_of(const void* p) {
  return !!__isGlobal(p) + 2 * !!__isShared(p) + 4 * !!__isLocal(p) + 8 * !!__isConstant(p);
}

__global__ void generic_loads(int* values, int* spaces, const int* in) {
  __shared__ int shared[64];
  int i = threadIdx.x, local = -i;
  shared[i] = 1000 + i;
  const int* choices[] = {in + i, shared + i, &local, primes + i % 4, squares + i % 4};
  values[i] = load(choices[i % 5]);
  spaces[i] = space_of(choices[i % 5]);
}

__global__ void generic_stores(int3* out) {
  __shared__ int shared[64];
  int i = threadIdx.x, local = 0;
  shared[i] = out[i].x = 0;
  add_to(i % 3 == 0 ? &out[i].x : i % 3 == 1 ? shared + i : &local, i);
  out[i].y = shared[i];
  out[i].z = local;
}

__global__ void generic_atomics(int* totals) {
  __shared__ int shared;
  if (threadIdx.x == 0) shared = 0;
  __syncthreads();
  add_atomically(threadIdx.x % 2 ? &shared : totals, threadIdx.x);
  __syncthreads();
  if (threadIdx.x == 0) totals[1] = shared;
}

__global__ void address_round_trips(int4* out, const int* in) {
  __shared__ int shared[64];
  int i = threadIdx.x, local = -i;
  shared[i] = 1000 + i;
  unsigned offset = __cvta_generic_to_shared(shared);
  out[i] = {load((int*)__cvta_global_to_generic(__cvta_generic_to_global(in) + 4 * i)),
            load((int*)__cvta_shared_to_generic(offset + 4 * i)),
            load((int*)__cvta_local_to_generic(__cvta_generic_to_local(&local))),
            load((int*)__cvta_constant_to_generic(__cvta_generic_to_constant(primes) + i % 4 * 4))};
}

struct Entry {
  char letter;
  const int* number;
  double weight;
  const char* word;
  const Entry* next;
};

__device__ Entry last_entry = {'c', &primes[3], -0.5, "three", nullptr};
__constant__ Entry middle_entry = {'b', squares + 2, 1e100, "two", &last_entry};
__device__ Entry first_entry = {'a', primes, 0.25, "one", &middle_entry};

__global__ void walk_entries(char* text, int* numbers, double* weights) {
  for (const Entry* entry = &first_entry; entry; entry = entry->next) {
    *text++ = entry->letter;
    for (const char* c = entry->word; *c; ++c) *text++ = *c;
    *numbers++ = *entry->number;
    *weights++ = entry->weight;
  }
}

__managed__ int tallies[4] = {10, 20};
__device__ short grid_of_shorts[3][3] = {{1}, {-2, 3}};

__global__ void tally() {
  atomicAdd(&tallies[threadIdx.x % 4], grid_of_shorts[threadIdx.x % 4 / 2][threadIdx.x % 2] + 5);
}

__global__ void next_ticket(int* out) {
  static int next = 41;
  *out = next++;
}

struct Table {
  int cells[40];
};

__global__ void index_parameters(int* out, Table copied, const __grid_constant__ Table in_place) {
  int i = threadIdx.x;
  copied.cells[i] += 1000;
  out[i] = copied.cells[i] + copied.cells[(i + 1) % 40] + load(&in_place.cells[39 - i]);
}

__global__ void transpose(float* out, const float* in, int rows, int columns) {
  __shared__ float tile[16][17];
  int row = blockIdx.y * 16, column = blockIdx.x * 16, x = threadIdx.x, y = threadIdx.y;
  if (row + y < rows && column + x < columns) tile[y][x] = in[(row + y) * columns + column + x];
  __syncthreads();
  if (row + x < rows && column + y < columns) out[(column + y) * rows + row + x] = tile[x][y];
}

__device__ __noinline__ unsigned char* dynamic_bytes() {
  extern __shared__ unsigned char bytes[];
  return bytes;
}

// Every extern __shared__ array starts at the same place, apart from the static ones.
__global__ void static_and_dynamic(double* out, const double* in) {
  extern __shared__ double doubles[];
  __shared__ char small[3];
  int i = threadIdx.x, n = blockDim.x;
  if (i < 3) small[i] = i + 1;
  doubles[i] = in[blockIdx.x * n + i];
  dynamic_bytes()[n * sizeof(double) + i] = i;
  __syncthreads();
  int mirror = reinterpret_cast<unsigned char*>(doubles + n)[n - 1 - i];
  out[blockIdx.x * n + i] = doubles[mirror] + small[i % 3];
}

__global__ void copy_and_fill(unsigned char* out, const unsigned char* in) {
  __shared__ unsigned char shared[40][48];
  unsigned char local[48];
  int i = threadIdx.x;
  memset(local, i, sizeof local);
  memcpy(local + i % 7, in + i, i);
  memcpy(shared[i], local, sizeof local);
  memset(shared[i] + 47 - i % 5, 255, i % 5);
  memcpy(out + 48 * i, shared[i], 48);
}

union Pun {
  uint4 vector;
  unsigned long long wide[2];
  unsigned char bytes[16];
};

__global__ void mixed_widths(uint4* data) {
  Pun pun;
  pun.vector = __ldg(data + blockDim.x + threadIdx.x);
  pun.bytes[threadIdx.x % 16] = 0;
  pun.wide[threadIdx.x % 2] += 1;
  data[threadIdx.x] = pun.vector;
}
