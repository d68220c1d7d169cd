// Predictions, their standard errors, and whether the fitted rows support them.
#pragma once

#include "rows/evaluator.hpp"

namespace fastreg {

struct Intervals {
  const Triangle& covariance;       // of the coefficients in the frame
  const std::vector<bool>& ranged;  // by column: whether leaving its range is extrapolation
  double* standard_errors;
  bool* extrapolated;
};

// Returns how many rows got NaN because they break the relation that made a column redundant,
// or join levels that no rows link: their prediction would depend on an arbitrary choice.
std::int64_t predict(const ModelRows& model, double* means, const Intervals* intervals, Team& team);

// Turns fitted values from the frame into the response's units.
class ResponseUnits {
 public:
  explicit ResponseUnits(const ModelRows& model)
      : difference(model.solution.response_exponent() - model.solution.frame[0].exponent),
        shift_(model.shift_of(model.predictors())) {}

  double level(DD value) const {
    return (shift_.hi + difference(value.hi)) + (shift_.lo + difference(value.lo));
  }

  void levels(ConstDDSpan values, int count, double* __restrict out) const {
    const ResponseUnits own = *this;  // which `out` cannot alias, so the loop vectorises
    for (int r = 0; r < count; ++r) out[r] = own.level(values[r]);
  }

  const PowerOfTwo difference;

 private:
  DD shift_;
};

}  // namespace fastreg
