// Rows dealt into folds, and each fold's sums.
#pragma once

#include <span>

#include "core/column_view.hpp"
#include "core/team.hpp"
#include "state/moments.hpp"

namespace fastreg {

// The folds of the rows from number `first` on. Each run of `folds` rows is dealt out in an order
// of its own, so the folds are of one size, have no period, and follow from the rows' numbers.
void deal_folds(std::int64_t first, int folds, std::span<std::int32_t> codes);

// A row whose code is not that of a fold is left out.
std::vector<Moments> sum_folds(const MatrixView& matrix, std::span<const std::int32_t> codes,
                               int folds, Team& team);

}  // namespace fastreg
