// Which levels are linked by rows. Within each group of linked levels, a constant can move from one
// effect to another, which costs the dummies a rank and calls for a normalisation.
#pragma once

#include "effects/level_sums.hpp"

namespace fastreg {

// The groups that the levels of two effects form.
struct Connection {
  int parent, child;
  std::int64_t count = 0;
  // By level of the two: a number below `bound`, or -1 for a level with no rows.
  LargeArray<std::int32_t> of_parent, of_child;
  std::int64_t bound = 0;
};

// Joins each effect but the first to an earlier one in this list, so as to make the most groups.
// Their total is the dummies' lack of rank for two effects, and at most that for more.
std::vector<Connection> connect_effects(const LevelSums& sums, Team& team);

}  // namespace fastreg
