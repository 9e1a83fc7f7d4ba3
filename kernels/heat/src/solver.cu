#include <utility>

#include "heat/solver.h"

namespace heat {

Solver::Solver(const std::vector<real>& temperatures, real diffusivity)
    : n_(temperatures.size()), diffusivity_(diffusivity) {
  cudaMalloc(&now_, n_ * sizeof(real));
  cudaMalloc(&next_, n_ * sizeof(real));
  cudaMemcpy(now_, temperatures.data(), n_ * sizeof(real), cudaMemcpyHostToDevice);
}

Solver::~Solver() {
  cudaFree(now_);
  cudaFree(next_);
}

void Solver::advance(real seconds) {
  int steps = count_steps(diffusivity_, seconds);
  for (int i = 0; i < steps; i++) {
    diffuse(now_, next_, n_, diffusivity_ * seconds / steps);
    std::swap(now_, next_);
  }
}

std::vector<real> Solver::temperatures() const {
  std::vector<real> result(n_);
  cudaMemcpy(result.data(), now_, n_ * sizeof(real), cudaMemcpyDeviceToHost);
  return result;
}

}  // namespace heat
