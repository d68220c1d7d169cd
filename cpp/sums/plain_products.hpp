// When plain products, at half the cost of compensated ones or less, keep all the digits.
//
// Their rounding is magnified by the conditioning of the columns, so each chunk is checked on its
// own sums and redone compensated if it fails. Adding rows only grows X'X, so an error that is
// small against a chunk's sums stays small against the total.
//
// A response is ill conditioned whenever the fit is good. So the last column is replaced by its
// residual under coefficients guessed from a sample, computed compensated, and the sums of the
// response are rebuilt from those of the residual in double-double. As in iterative refinement,
// rounding then touches only the small correction to the guess.
#pragma once

#include <vector>

#include "core/team.hpp"
#include "sums/moments.hpp"

namespace fastreg {

// The combination of all the columns that gives that residual: minus the coefficients, then 1.
// Empty if the sample shows that chunks would fail their check.
std::vector<double> guess_residual(Moments sample, Team& team);

// Near the mean if there is an offset, else 0. It has few digits, so whole numbers stay exact.
double rough_centre(const double* values, int count);

// Of the first `width` columns, scaled. Columns of zeros are exact and do no harm.
bool is_well_conditioned(const Triangle& sums, int width);

// Turns the last column from the residual under `guess` back into the response, about `centre`.
void restore_response(Moments& moments, std::span<const double> guess, double centre);

}  // namespace fastreg
