// Ways to mix up the host's memory and the device's. Each compiles without a warning.
#include "square.cu"

void launch_on_host_memory(float* h_out, const float* h_in, int n) {
  square<<<1, n>>>(h_out, h_in, n);
  cudaDeviceSynchronize();
}

void swap_the_ends_of_a_copy(float* d_in, float* h_in, int n) {
  cudaMemcpy(h_in, d_in, n * sizeof(float), cudaMemcpyHostToDevice);
}

float read_without_copying(const float* d_out) { return d_out[0]; }

// Some systems let a GPU reach all of the host's memory. There the first mistake goes unnoticed.
bool device_reaches_host_memory() {
  int device, reaches;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&reaches, cudaDevAttrPageableMemoryAccess, device);
  return reaches;
}
