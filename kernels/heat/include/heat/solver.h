// Heat flow along a rod with insulated ends.
#pragma once

#include <vector>

#include "heat/config.h"

namespace heat {

// The fewest explicit steps that are stable over this time, for cells of width 1.
int count_steps(real diffusivity, real seconds);

// One step. Both arrays are on the device.
void diffuse(const real* now, real* next, int n, real rate);

class Solver {
 public:
  Solver(const std::vector<real>& temperatures, real diffusivity);
  Solver(const Solver&) = delete;
  ~Solver();

  void advance(real seconds);
  std::vector<real> temperatures() const;

 private:
  int n_;
  real diffusivity_;
  real* now_ = nullptr;
  real* next_ = nullptr;
};

}  // namespace heat
