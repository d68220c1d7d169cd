// Linear combinations of the coefficients, whose weights are too exact for doubles.
//
// They are worked out in the solution's frame, so that an intercept and a slope on timestamps
// never have to cancel. `robust` is null for the classical covariance.
#pragma once

#include <span>

#include "solve/cholesky.hpp"

namespace fastreg {

// By the solution's column, in the user's units.
using Weights = std::vector<std::pair<int, DD>>;

struct Combined {
  DD estimate;  // with 0 for a redundant coefficient
  double std_error;
  int undetermined;  // a redundant column that could change the estimate, or 0
};

// The redundant columns in `fixed` are 0 by definition, so they change nothing.
std::vector<Combined> combine(const Solution& solution, const Triangle* robust,
                              std::span<const Weights> rows, std::span<const int> fixed,
                              Team& team);

// Wald's F for independent combinations that lie `gaps` from what a hypothesis says. NaN if their
// covariance is singular.
double joint_fvalue(const Solution& solution, const Triangle* robust, std::span<const Weights> rows,
                    std::span<const DD> gaps, Team& team);

}  // namespace fastreg
