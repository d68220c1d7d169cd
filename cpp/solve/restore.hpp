// A stored fit's solution, on a CPU that may round otherwise than the one that made it.
#pragma once

#include "solve/cholesky.hpp"

namespace fastreg {

// What a fit reported, as `Solution` has it. It also tells the solver's verdicts: NaN marks a
// redundant column, and a residual of 0 an exact fit.
struct Estimates {
  std::vector<double> params, standard_errors;
  double ss_regression = 0, ss_residual = 0;
  std::vector<int> places;
};

// Solves again, keeping those numbers and verdicts. Throws std::invalid_argument if no solver
// could have drawn them from these sums.
Solution restore(const Moments& moments, bool intercept, Estimates estimates, Team& team);

}  // namespace fastreg
