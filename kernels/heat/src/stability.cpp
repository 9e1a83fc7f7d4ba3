#include <cmath>

#include "heat/solver.h"

// A step at a rate above 1/2 is unstable, and one above 1/4 oscillates.
int heat::count_steps(real diffusivity, real seconds) {
  return static_cast<int>(std::ceil(4 * diffusivity * seconds));
}
