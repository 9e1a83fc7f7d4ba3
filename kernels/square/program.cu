// The classic first program. A name that starts with h_ points at the host's memory, and one that
// starts with d_ at the device's.
#include <cstdio>
#include <cstdlib>

#include "square.cu"

static void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  fprintf(stderr, "CUDA failed: %s\n", cudaGetErrorString(status));
  exit(EXIT_FAILURE);
}

void square_on_device(float* h_out, const float* h_in, int n) {
  if (n == 0) return;  // a grid cannot be empty
  size_t bytes = n * sizeof(float);
  float *d_in, *d_out;
  check(cudaMalloc(&d_in, bytes));
  check(cudaMalloc(&d_out, bytes));

  check(cudaMemcpy(d_in, h_in, bytes, cudaMemcpyHostToDevice));
  square<<<(n + 255) / 256, 256>>>(d_out, d_in, n);
  check(cudaGetLastError());
  check(cudaMemcpy(h_out, d_out, bytes, cudaMemcpyDeviceToHost));

  check(cudaFree(d_in));
  check(cudaFree(d_out));
}

int main() {
  const int n = 64;
  float h_in[n], h_out[n];
  for (int i = 0; i < n; i++) h_in[i] = i;
  square_on_device(h_out, h_in, n);
  for (int i = 0; i < n; i++) printf("%g%c", h_out[i], i % 8 == 7 ? '\n' : '\t');
}
