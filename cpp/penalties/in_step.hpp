// A quicker way to the sums of interleaved folds of long columns.
//
// Summed one after another, each fold would fetch every cache line of the data. Here they go
// through the rows in step: a stretch is sorted by fold into a buffer, and summed from there.
#pragma once

#include <optional>

#include "core/column_view.hpp"
#include "core/team.hpp"
#include "state/moments.hpp"

namespace fastreg {

// Gives nothing for a fold that plain products do not suit, which `accumulate` must then sum.
std::vector<std::optional<Moments>> sum_in_step(const MatrixView& matrix,
                                                const std::vector<RowSpan>& folds, Team& team);

}  // namespace fastreg
