// A fit for the window that ends at each row.
#pragma once

#include "core/column_view.hpp"
#include "many/fit_table.hpp"
#include "many/timeline.hpp"

namespace fastreg {

// The matrix has the sorted rows, and the table a row for each as they came. Throws BadValue.
void fit_windows(const MatrixView& matrix, const Timeline& timeline, FitTable& table, Team& team);

}  // namespace fastreg
