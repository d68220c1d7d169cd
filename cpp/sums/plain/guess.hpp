// When plain products, at half the cost of compensated ones or less, keep all the digits.
//
// Their rounding is magnified by the conditioning of the columns, so each chunk is checked on its
// own sums and redone compensated if it fails. Adding rows only grows X'X, so an error that is
// small against a chunk's sums stays small against the total.
//
// The response is ill conditioned whenever the fit is good, and so is a predictor that earlier
// ones nearly explain. Each such column is replaced by its residual under coefficients guessed
// from a sample, computed compensated, and its sums are rebuilt from the residual's in
// double-double. As in iterative refinement, rounding then touches only a small correction.
#pragma once

#include <vector>

#include "core/team.hpp"
#include "state/moments.hpp"

namespace fastreg {

struct Residual {
  // Of the columns up to the one replaced: minus the guessed coefficients, then 1.
  std::vector<double> combination;

  int column() const { return static_cast<int>(combination.size()) - 1; }
};

// In column order, ending with the response. Empty if the sample shows that chunks would fail.
std::vector<Residual> guess_residuals(Moments sample, Team& team);

// Near the mean if there is an offset, else 0. It has few digits, so whole numbers stay exact.
double rough_centre(const double* values, int count);

// Of the first `width` columns, scaled. Columns of zeros are exact and do no harm.
bool is_well_conditioned(const Triangle& sums, int width);

// Turns a residual back into its column, about its shift. Earlier ones must have been restored.
void restore_column(Moments& moments, const Residual& residual);

}  // namespace fastreg
