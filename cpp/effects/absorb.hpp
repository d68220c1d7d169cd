// Takes fixed effects out of the sums of products. docs/fixed-effects.md has the method.
#pragma once

#include <optional>

#include "effects/level_sums.hpp"
#include "solve/cholesky.hpp"

namespace fastreg {

// Each column's own effects: the coefficients of its regression on the dummies.
struct Effects {
  // The effects of a fit's response, in the user's units; NaN for a level with no rows. `columns`
  // has the table's column for each of the solution's, or -1.
  std::vector<double> of_fit(const Solution& solution, std::span<const int> columns) const;

  // What turns an entry of the table's `column` into the units of the solution's column `j`.
  int exponent_for(const Solution& solution, int j, int column) const {
    return solution.frame[0].exponent - solution.frame[j].exponent - frame.exponents[0] +
           frame.exponents[column];
  }

  Levels levels;
  Frame frame;
  // In the frame. The first column has effects that change no fitted row. Their sum is far from 0
  // in a new combination of levels if the fit cannot determine it.
  Table table;
  LargeArray<double> weights;  // of each level, in the frame; 0 if it has no rows
};

struct Absorbed {
  Effects effects;
  // What the effects leave, with no constant. If every row was a singleton, its count is 0.
  Moments within;
  // See `swamped_column`. Nothing is then solved, and `effects` only tell which levels have rows.
  std::optional<int> swamped;
};

// Nothing if the equations could not be solved to the digits that the fit needs. `least_left` is
// for `swamped_column`.
std::optional<Absorbed> absorb(const LevelSums& sums, Moments moments, bool keep_singletons,
                               double least_left, Team& team);

}  // namespace fastreg
