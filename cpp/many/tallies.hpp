// Sums many narrow groups without sorting the rows: each row goes straight to its group's tally.
#pragma once

#include <span>

#include "core/column_view.hpp"
#include "core/team.hpp"
#include "state/moments.hpp"

namespace fastreg {

// Fills those of `groups` that it can with all their digits, and leaves the others as they are.
// Rows and codes are as for sum_groups.
void tally_groups(const MatrixView& matrix, std::span<const std::int32_t> codes,
                  std::span<Moments> groups, Team& team);

}  // namespace fastreg
