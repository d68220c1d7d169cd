// What the bindings of many fits share.
#pragma once

#include "bindings/common.hpp"
#include "many/fit_table.hpp"

namespace fastreg::bindings {

// In a row of the array of summaries.
constexpr py::ssize_t kSummaryItems = sizeof(FitSummary) / sizeof(double);

template <class T>
std::span<const T> span_of(const Array<T>& array) {
  require(array.ndim() == 1 && array.size() <= INT32_MAX, "expected a vector of under 2^31 items");
  return {array.data(), static_cast<std::size_t>(array.size())};
}

template <class Values>
bool all_within(const Values& values, std::int64_t least, std::int64_t stop) {
  bool outside = false;
  for (const auto value : values) outside |= (value < least) | (value >= stop);
  return !outside;
}

// Of a Python `Coefficients`, for states of this width.
Arrangement arrangement_of(const py::object& coefficients, int width);

// Runs `fill(table, team)` on a new table for a Python `Coefficients`, and returns its arrays.
py::tuple filled_table(std::int64_t fits, const py::object& coefficients, int width, int threads,
                       const std::function<void(FitTable&, Team&)>& fill);

void bind_windows(py::module_& module);
void bind_second_pass(py::module_& module);

}  // namespace fastreg::bindings
