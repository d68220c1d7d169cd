// The weighted sum of each column alone, without the products that a fit needs.
#pragma once

#include "core/column_view.hpp"
#include "core/double_double.hpp"
#include "core/team.hpp"

namespace fastreg {

// Over the rows that count, with dates in days. The constant's sum is that of the weights.
// Responses only help to decide which rows count, and get 0.
DDArray column_sums(const MatrixView& matrix, Team& team);

}  // namespace fastreg
