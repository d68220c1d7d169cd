// How to sum long, wide data with plain products, at half the cost of compensated ones or less.
//
// Their rounding is in proportion to the squares of what is multiplied, and what matters is its
// size against the sums of all the rows, in every direction. So a sample chooses columns that keep
// it small, and plain_sums.hpp checks the outcome:
//
// - The response is replaced by its residual under guessed coefficients, and so is any predictor
//   that earlier ones nearly explain. Residuals are computed compensated, and the sums are rebuilt
//   from theirs in double-double. As in iterative refinement, rounding touches only a correction.
// - Columns that wander, such as prices, are centred anew every few hundred rows.
// - A block with a row that the guess misses by far, as in a heavy tail, is left to the general
//   path. Even rounding that residual to a double would cost digits.
#pragma once

#include <optional>
#include <vector>

#include "core/team.hpp"
#include "kernels/kernel.hpp"
#include "state/moments.hpp"

namespace fastreg {

// A column plus multiples of earlier ones and of the constant, all as they came.
struct Residual {
  std::vector<Multiple> terms;  // the constant first, and the column itself last

  int column() const { return terms.back().column; }
};

struct PlainPlan {
  // Nothing where compensated products are as quick, or the sample shows that they are needed.
  static std::optional<PlainPlan> of(const MatrixView& matrix, RowSpan rows, Team& team);

  std::span<const Residual> replaced() const { return {residuals.data(), residuals.size() - 1}; }

  // The matrix with no cells. A column of 0 and 1 for each level but one comes before the others.
  MatrixView matrix;
  int indicators = 0;
  std::vector<int> omitted_levels;  // for each factor

  std::vector<double> centres;      // for each column
  std::vector<Residual> residuals;  // in column order, ending with the response
  bool follows_drift = false;
  double largest_residual = 0;  // of the response, times the root of its weight
};

}  // namespace fastreg
