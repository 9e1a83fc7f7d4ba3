#include "../gemm/tiles.cuh"

// A leaky rectifier: it keeps what is positive, and scales what is negative.
template <class T>
__device__ T prelu(T value, Scale slope) {
  return value < 0 ? slope(typename Types<T>::Sum(value)) : value;
}

// One layer of a fully connected network: C = prelu((A B + X) * post). Launch it as gemm.
template <class T>
__global__ void fcn(T* C, const T* A, const T* B, const typename Types<T>::Bias* X, int m, int k,
                    int n, Scale post, Scale slope) {
  multiply(C, A, B, X, m, k, n,
           [=](typename Types<T>::Sum sum) { return prelu(post(sum), slope); });
}
