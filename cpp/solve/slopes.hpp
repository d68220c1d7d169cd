// Models that are given as bare slopes, whatever estimator found them.
//
// Slopes are in the user's units, one for each column between the constant and the response. An
// intercept is not given: it makes the mean residual of the fitted rows 0.
#pragma once

#include "solve/cholesky.hpp"

namespace fastreg {

using Slopes = std::vector<DD>;

// With 0 for a redundant column.
Slopes slopes_of(const Solution& solution);

// A solution that predicts with these slopes. It has no standard errors and no redundant column.
Solution with_slopes(Moments moments, bool intercept, const Slopes& slopes,
                     std::vector<int> places = {});

// The error, on the rows of `test`, of models that were fitted to the rows of `training`.
class TestError {
 public:
  TestError(const Moments& training, Moments test, bool intercept);

  // The root of the weighted mean square, which survives units that the square would not.
  double of(const Slopes& slopes) const;
  // Of the point at which the test's sums have their shifts.
  DD residual_at_shifts(const Slopes& slopes) const;

 private:
  Moments test_;
  std::vector<DD> offsets_;  // the test's shifts less the training means
};

}  // namespace fastreg
