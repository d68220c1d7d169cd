// Fits of several responses from one factorisation of the predictors.
#pragma once

#include <span>

#include "many/fit_table.hpp"

namespace fastreg {

// The last columns of `sums` are responses, one for each of these `rows` of the table.
struct ResponseSet {
  const Moments& sums;
  std::span<const std::int64_t> rows;
};

void fit_responses(std::span<const ResponseSet> sets, FitTable& table, Team& team);

}  // namespace fastreg
