#include "tiles.cuh"

// C = (A B + X) * post. Launch a block of TILE x TILE threads for each tile of C, in a 1-D grid.
template <class T>
__global__ void gemm(T* C, const T* A, const T* B, const typename Types<T>::Bias* X, int m, int k,
                     int n, Scale post) {
  multiply(C, A, B, X, m, k, n, post);
}
