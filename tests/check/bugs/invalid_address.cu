// Pointers to what is not, or is no longer, device memory.

//// optional-argument-is-null kind=invalid-address
__device__ float weigh(float v, const float* weights) {
  return FIXED && !weights ? v : v * weights[threadIdx.x];  // HERE
}
__global__ void k(float* out, const float* in, int n) {
  out[threadIdx.x] = weigh(in[threadIdx.x], nullptr);
}

//// list-walked-past-its-end kind=invalid-address expect=x+3
struct Node {
  float value;
  Node* next;
};
__global__ void k(float* out, const float* in, int n) {
  Node last = {2, nullptr}, first = {1, &last};
  Node* at = &first;
  float sum = in[threadIdx.x];
  for (int i = 0; i < 3 - FIXED; i++, at = at->next) sum += at->value;  // HERE
  out[threadIdx.x] = sum;
}

//// read-after-free kind=invalid-address block=4
__global__ void k(float* out, const float* in, int n) {
  float* cell = (float*)malloc(sizeof(float));
  *cell = in[threadIdx.x];
  if (!FIXED) free(cell);
  out[threadIdx.x] = *cell;  // HERE
  if (FIXED) free(cell);
}

//// stale-pointer-after-growing kind=invalid-address block=1
__global__ void k(float* out, const float* in, int n) {
  float* items = new float[2]();
  float* first = items;
  delete[] items;
  items = new float[4]();
  if (FIXED) first = items;
  *first = *in;  // HERE
  *out = items[0];
  delete[] items;
}

//// pointer-to-a-returned-functions-local kind=invalid-address expect=2*x
__device__ __noinline__ void pair_of(float v, float* storage, float** result) {
  float own[2];
  float* pair = FIXED ? storage : own;
  pair[0] = pair[1] = v;
  *result = pair;
}
__global__ void k(float* out, const float* in, int n) {
  float storage[2], *pair;
  pair_of(in[threadIdx.x], storage, &pair);
  out[threadIdx.x] = pair[0] + pair[1];  // HERE
}

//// dead-local-read-from-a-later-call kind=invalid-address expect=2*x
__device__ __noinline__ void pair_of(float v, float* storage, float** result) {
  float own[2];
  float* pair = FIXED ? storage : own;
  pair[0] = pair[1] = v;
  *result = pair;
}
__device__ __noinline__ float total(const float* pair) {
  float copy[2];
  for (int i = 0; i < 2; i++) copy[i] = pair[i];  // HERE
  return copy[0] + copy[1];
}
__global__ void k(float* out, const float* in, int n) {
  float storage[2], *pair;
  pair_of(in[threadIdx.x], storage, &pair);
  out[threadIdx.x] = total(pair);
}

//// host-pointer-left-in-a-struct kind=invalid-address
struct View {
  const float* data;
};
__global__ void k(float* out, const float* in, int n) {
  View view = {FIXED ? in : reinterpret_cast<const float*>(0x7ffd12345670)};
  out[threadIdx.x] = view.data[threadIdx.x];  // HERE
}

//// pointer-kept-in-an-int kind=invalid-address
__global__ void k(float* out, const float* in, int n) {
  unsigned long long whole = reinterpret_cast<unsigned long long>(in);
  unsigned long long kept = FIXED ? whole : (unsigned)whole;
  out[threadIdx.x] = reinterpret_cast<const float*>(kept)[threadIdx.x];  // HERE
}

//// failed-malloc-not-checked kind=invalid-address block=1
__global__ void k(float* out, const float* in, int n) {
  float spare, *big = (float*)malloc(1ull << 30);
  float* scratch = FIXED && !big ? &spare : big;
  *out = *scratch = *in;  // HERE
  free(big);
}
