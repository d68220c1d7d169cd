// Rows that are alone in a level, which their own effect fits exactly.
#pragma once

#include <optional>

#include "effects/level_sums.hpp"

namespace fastreg {

bool has_singletons(const LevelSums& sums);

// Takes them out of both kinds of sum, which must be in one frame, again and again until none is
// left. No row is needed: a level's sums are its one row.
void drop_singletons(LevelSums& sums, Moments& moments, Team& team);

// The first column of whose square the singletons leave less than the share `least_left`. Their
// rounding, which no subtraction takes away, costs the other rows digits. Column 0 is the weight.
std::optional<int> swamped_column(const Moments& before, const Moments& after, double least_left);

}  // namespace fastreg
