#ifdef WITH_TORCH
#include <ATen/core/TensorAccessor.h>
#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>
#include <c10/util/complex.h>
#else
#include "accessor.cuh"
#endif

using Matrix = at::PackedTensorAccessor32<float, 2>;
using Input = at::PackedTensorAccessor64<const float, 2, at::RestrictPtrTraits>;

__global__ void twice(Matrix out, const Input in) {
    out[blockIdx.x][threadIdx.x] = 2 * in[blockIdx.x][threadIdx.x];
}

__global__ void twice_if_contiguous(Matrix out, Input in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out.data()[i] = 2 * in.data()[i];
}

__global__ void add(Matrix x, Matrix y) {
    x[blockIdx.x][threadIdx.x] += y[blockIdx.x][threadIdx.x];
}

__global__ void axes(int *out, Matrix x) {
    out[threadIdx.x] = x.size(threadIdx.x);
    out[2 + threadIdx.x] = x.stride(threadIdx.x);
}

__global__ void collide(Matrix x) {
    x[0][0] = threadIdx.x;
}

__global__ void scribble(Input in) {
    *const_cast<float *>(in.data()) = 9;
}

template <class T>
__global__ void reverse(at::PackedTensorAccessor32<T, 1> out, at::PackedTensorAccessor32<T, 1> in) {
    out[threadIdx.x] = in[in.size(0) - 1 - threadIdx.x];
}
template __global__ void reverse(at::PackedTensorAccessor32<c10::Half, 1>,
                                 at::PackedTensorAccessor32<c10::Half, 1>);

struct Job {
    int row;
    Matrix x;
};
__global__ void clear_row(Job job) {
    job.x[job.row][threadIdx.x] = 0;
}

__device__ void copy_diagonal(Matrix out, const Input &in, int i) {
    out[0][i] = in[i][i];
}
