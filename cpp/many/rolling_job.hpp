// What both ways of fitting windows work on.
#pragma once

#include "many/rolling.hpp"
#include "many/segments.hpp"

namespace fastreg {

struct RollingJob {
  // Records a window that is not to be fitted.
  bool skips(std::int64_t row, std::int64_t observations) const {
    const bool filled = row >= window.first_row;
    if (filled && observations >= window.least_observations) return false;
    table.leave_blank(row, observations, filled ? Status::kTooFewRows : Status::kWindowNotFull);
    return true;
  }

  const MatrixView& matrix;
  const Window& window;
  const Segments& segments;
  const Moments& overall;
  FitTable& table;
};

// A segment, and those of its windows that are still to be fitted.
struct PendingWindows {
  std::int64_t segment;
  Moments core;
  std::vector<std::int64_t> rows;
};

}  // namespace fastreg
