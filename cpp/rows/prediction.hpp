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

// For rows with a response. Both results are NaN in a row that lacks any value. Returns the same.
std::int64_t predict_with_residuals(const ModelRows& model, double* means, double* residuals,
                                    Team& team);

// In a fitted row, the columns times their coefficients, with the effects of the row's levels, sum
// to the residual of one column. All is in the user's units, and that column's coefficient is 1.
struct Equation {
  double slack, unit;  // a redundant column's residual may be `slack` times its `unit`
  std::vector<DD> coefficients;
  std::vector<DD> effects;  // in the formula's order
};

// One for each redundant column, and last the response's. `absorption` needs no codes.
std::vector<Equation> equations_of(const Solution& solution,
                                   const std::optional<Absorption>& absorption, Team& team);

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
