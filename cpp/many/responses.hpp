// Fits of several responses from one factorisation of the predictors.
#pragma once

#include <span>

#include "many/fit_table.hpp"

namespace fastreg {

// The last columns of `moments` are responses, one for each of these `rows` of the table.
void fit_responses(Moments moments, std::span<const std::int64_t> rows, FitTable& table,
                   Team& team);

}  // namespace fastreg
