// The sums of a sparse matrix, at the cost of its nonzeros.
#pragma once

#include <optional>

#include "core/team.hpp"
#include "state/moments.hpp"

namespace fastreg {

// Compressed rows, each with rising column numbers.
struct SparseRows {
  std::span<const std::int64_t> starts;
  std::span<const std::int32_t> columns;
  std::span<const double> values, weights;  // no weights, or one for each row
  std::vector<bool> is_float32;             // for each column

  std::int64_t rows() const { return std::ssize(starts) - 1; }
  double weight(std::int64_t row) const { return weights.empty() ? 1 : weights[row]; }
};

// Of the constant and all the columns. Nothing if a value is not finite or is of extreme size.
std::optional<Moments> sum_sparse(const SparseRows& matrix, Team& team);

}  // namespace fastreg
