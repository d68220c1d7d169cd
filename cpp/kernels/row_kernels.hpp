// The inner loops of the passes that follow a fit. Panels have high and low parts.
#pragma once

#include <cstdint>

#include "core/double_double.hpp"
#include "kernels/prefetch.hpp"

namespace fastreg {

// Row counts are multiples of this: four of the widest vectors, to hide their latency.
constexpr int kRowGroup = 32;

// coefficient * (value + offset), with the values where the user has them.
struct ColumnTerm {
  const char* values;
  DD offset, coefficient;
};

struct RowKernels {
  // out = (x + offset) * power_of_two * factor
  void (*place)(const double* x, DD offset, double power_of_two, DD factor, int rows, DDSpan out);
  // out = sum of coefficient_j * column_j
  void (*combine)(ConstDDSpan panel, ConstDDSpan coefficients, int columns, int rows, DDSpan out,
                  Ahead ahead);
  // out = constant + the sum of the terms, with the bits that `place` and `combine` would give.
  // Unless `stride` is that of a double, they are two or more neighbours in a row-major array.
  void (*combine_in_place)(std::span<const ColumnTerm> terms, std::ptrdiff_t stride, DD constant,
                           std::int64_t first, int rows, DDSpan out, Ahead ahead);
  // values *= factors, row by row
  void (*multiply)(const double* factors, int rows, DDSpan values);
  // sum += a * b, row by row
  void (*add_products)(ConstDDSpan a, ConstDDSpan b, int rows, DDSpan sum);
  // out = sum over j <= i of triangle_ij * column_i * column_j, in plain doubles. False if, in
  // some row, cancellation cost more than eight bits.
  bool (*plain_form)(const double* panel, const double* triangle, int columns, int rows,
                     double* out);
};

}  // namespace fastreg
