#include <cstdio>
#include <cstdlib>

#include "heat/solver.h"

int main(int count, char** words) {
  heat::Solver solver({0, 0, 100, 0, 0}, 1);
  solver.advance(count > 1 ? std::atof(words[1]) : 1);
  for (heat::real temperature : solver.temperatures()) std::printf("%.1f\n", temperature);
}
