// Rows under their own fit among many: predictions, residuals, leverages and clusters' scores.
// All throw BadValue.
#pragma once

#include "many/fit_table.hpp"
#include "many/grouped.hpp"

namespace fastreg {

struct FittedRows {
  static constexpr int kNoEffect = -1, kUnseen = -2, kResponse = -3;

  const MatrixView& matrix;
  std::span<const int> places;         // by the matrix's column: its coefficient, or one of those
  std::span<const std::int64_t> fits;  // by row; negative for none
};

// The residuals instead, if a column is the response. NaN where the fit does not determine a row.
// The `notes` are sorted by row.
void predict_rows(const FittedRows& rows, const FitArrays& fits, std::span<const double> notes,
                  double* out, Team& team);

struct GroupedRows {
  const MatrixView& matrix;
  std::span<const int> columns;         // by the matrix's column: that of the sums, or -1
  std::span<const std::int32_t> codes;  // by row; negative for none
  const GroupSums& sums;
};

// 1 less the leverage of each row with a code, given the rows' precision weights.
void find_rests(const GroupedRows& rows, const Arrangement& arrangement, const double* weights,
                double* out, Team& team);

// Adds each row, times its multiplier, to the score that `clusters` names. A score has the high and
// then the low parts of a value for each column of the sums, in the frame of the row's group.
void add_scores(const GroupedRows& rows, const std::int32_t* clusters, const double* multipliers,
                double* scores, Team& team);

// For each group, the products of the scores that it owns.
GroupSums multiply_scores(const GroupSums& sums, std::span<const std::int32_t> owners,
                          const double* scores, Team& team);

}  // namespace fastreg
