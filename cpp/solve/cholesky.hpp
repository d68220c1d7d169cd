// The one solver: a square-root-free Cholesky factorisation in double-double, in column order.
#pragma once

#include <functional>
#include <vector>

#include "core/team.hpp"
#include "solve/goodness.hpp"
#include "solve/rounding.hpp"

namespace fastreg {

// A symmetric matrix as L D L', over the columns that were kept.
struct Factorisation {
  // L^-1. Row j is 1 for column j, after minus its coefficients on the kept columns before it.
  Triangle inverse;
  // D: the square that those columns leave of column j, and its reciprocal, or 0 if not kept.
  std::vector<DD> pivots, reciprocals;
  // The last row of L: what each column adds to the fit of the last is pivot * effect^2.
  std::vector<DD> last_row;

  bool kept(int column) const { return reciprocals[column].hi != 0; }
};

// Decides on column j from its pivot and its row of L^-1. It is asked in column order.
using KeepColumn = std::function<bool(int j, DD pivot, ConstDDSpan inverse_row)>;

Factorisation factorise(Triangle matrix, int size, const KeepColumn& keep, Team& team);

// The fit of the last column on those before it. Coefficients are numbered without the constant
// if there is no intercept; `factors` and `frame` always have the constant, kept or not.
struct Solution {
  Factorisation factors;
  std::vector<ColumnState> frame;  // the shifts and exponents that `factors` is in
  std::vector<double> norms;       // each column's unshifted length in it, if any is redundant
  std::vector<double> roundings;   // a length that could be rounding, if the sums were not raw
  bool intercept = true;
  int rank = 0;
  std::int64_t count = 0, df_residual = 0;
  double log_weights = 0;
  bool exact = false;              // what is left of the response could be rounding
  bool constant_response = false;  // or, without an intercept, all zeros

  // The first column that is a power too high for the sums, or 0. The rest then means nothing.
  int too_high = 0;

  // For each predictor, its place among the coefficients. Empty if they are in the same order.
  std::vector<int> places;
  // In the user's units; NaN for a redundant column.
  std::vector<double> params, standard_errors;
  // In the units of the sums: multiply by 4^response_exponent(), which may overflow.
  double ss_regression = 0, ss_residual = 0;
  double raw_total = kNaN;  // the response's own square, if the sums were not raw
  bool has_effects = false;

  int width() const { return static_cast<int>(frame.size()); }
  int first_column() const { return intercept ? 0 : 1; }
  int place_of(int column) const {
    return places.empty() ? column - first_column() : places[column - first_column()];
  }
  int response_exponent() const { return frame.back().exponent; }
  double residual_variance() const { return df_residual > 0 ? ss_residual / df_residual : kNaN; }
  Goodness goodness() const {
    return {ss_regression,    ss_residual, response_exponent(), count,
            rank - intercept, df_residual, log_weights};
  }

  // Of the whole model, with its effects, on the response itself.
  Goodness overall() const;

  // NaN where there is no standard error, or it is 0.
  std::vector<double> t_values() const;

  // The intercept at x = 0 of a combination of the columns 0 to count - 1 about their shifts.
  DD unshifted_constant(ConstDDSpan combination, int count) const;

  // The diagonal of the inverse of X'X over the first `count` columns, in the units of the sums.
  std::vector<double> unit_variances(int count) const;

  // F, by rows, such that F'F is the classical covariance of `params`, with 0 where redundant.
  std::vector<double> covariance_factor() const;

  // A row for each redundant coefficient, in the user's units: a change to `params` that moves no
  // fitted value. It is 1 for that coefficient, and 0 for the other redundant ones.
  std::vector<double> redundancies() const;
};

// The first half of `solve`: the factors, rank and frame of normalised moments. The columns from
// `predictors` on are responses, each reduced against the predictors alone.
Solution factorise_sums(Moments moments, const RoundingFloor& floor, bool intercept, int predictors,
                        Team& team);

// Of columns that explain each other, the last is the redundant one. `places` lets them come in
// another order than the coefficients do.
Solution solve(Moments moments, bool intercept, Team& team, std::vector<int> places = {});

// Makes a solution that of a constant response, whose slopes would be made of rounding.
void fit_mean_only(Solution& solution);

}  // namespace fastreg
