// Rows that are alone in a level, which their own effect fits exactly.
#pragma once

#include "effects/level_sums.hpp"

namespace fastreg {

bool has_singletons(const LevelSums& sums);

// Takes them out of both kinds of sum, which must be in one frame, again and again until none is
// left. No row is needed: a level's sums are its one row.
void drop_singletons(LevelSums& sums, Moments& moments, Team& team);

}  // namespace fastreg
