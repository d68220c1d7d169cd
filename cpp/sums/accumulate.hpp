// The one pass over the rows.
#pragma once

#include "core/column_view.hpp"
#include "core/team.hpp"
#include "state/moments.hpp"

namespace fastreg {

// The result has the same bits for any number of threads. Throws BadValue for the first bad row.
// `every_digit` is for sums that will cancel in ways that their own columns do not show.
Moments accumulate(const MatrixView& matrix, RowSpan rows, Team& team, bool every_digit = false);

}  // namespace fastreg
