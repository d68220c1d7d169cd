// A fit for the window that ends at each row.
#pragma once

#include "core/column_view.hpp"
#include "many/fit_table.hpp"

namespace fastreg {

struct Window {
  std::int64_t length;     // in input rows, complete or not
  std::int64_t first_row;  // the windows that end before it have not filled
  std::int64_t least_observations;
};

// The table has a row for each of the matrix. Throws BadValue.
void fit_windows(const MatrixView& matrix, const Window& window, FitTable& table, Team& team);

}  // namespace fastreg
