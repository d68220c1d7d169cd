// What absorbing effects needs of the rows, beside their cross-products: sums by level, and the
// combinations of levels that occur. Like `Moments`, these merge.
#pragma once

#include <span>

#include "core/column_view.hpp"
#include "effects/combinations.hpp"
#include "state/moments.hpp"

namespace fastreg {

// The shift and exponent of each column, as in `Moments`.
struct Frame {
  int width() const { return static_cast<int>(shifts.size()); }

  std::vector<DD> shifts;
  std::vector<int> exponents;
};

struct LevelSums {
  bool is_weighted() const { return !counts.empty(); }
  std::int64_t count(std::int64_t level) const {
    return is_weighted() ? counts[level] : static_cast<std::int64_t>(sums.at(level, 0).hi);
  }
  std::int64_t bytes() const;

  Levels levels;
  Frame frame;  // without weights, the constant's exponent is 0
  Table sums;   // of the weighted columns in the frame, so the first is the level's weight
  LargeArray<std::int64_t> counts;  // of observations; empty if they are the weights
  Combinations combinations;
};

// `codes` has each row's level of each effect, which may be negative only where a row does not
// count. `moments` are of the same rows, and `columns` has the matrix's column for each of theirs.
LevelSums sum_by_level(const MatrixView& matrix, const Moments& moments,
                       std::span<const int> columns, const Levels& levels,
                       std::span<const std::int32_t* const> codes, Team& team);

struct LevelPiece {
  const LevelSums* sums;
  std::vector<int> columns;                // its column for each of the whole's, or -1
  std::vector<const std::int32_t*> codes;  // by effect, the whole's level for each of its own
};

// `moments` are those of all the pieces.
LevelSums merge_levels(std::span<const LevelPiece> pieces, const Moments& moments,
                       const Levels& levels, Team& team);

}  // namespace fastreg
