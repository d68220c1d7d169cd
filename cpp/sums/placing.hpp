// A block's columns in a frame: as v_j = (x_j - shift_j) * 2^(exponent_0 - exponent_j).
#pragma once

#include <algorithm>
#include <bit>

#include "state/moments.hpp"
#include "sums/block.hpp"

namespace fastreg {

// In two factors, since one could overflow where the product does not.
struct PowerOfTwo {
  explicit PowerOfTwo(int exponent)
      : first(clamped(exponent / 2)), second(clamped(exponent - exponent / 2)) {}
  double operator()(double value) const { return value * first * second; }
  DD operator()(DD value) const { return {(*this)(value.hi), (*this)(value.lo)}; }

  double first, second;

 private:
  static double clamped(int exponent) {
    return std::bit_cast<double>(std::uint64_t(1023 + std::clamp(exponent, -990, 990)) << 52);
  }
};

// One of a matrix's columns. That of a cell is 0 in the rows of the term's other cells, and
// the column -1 is 0 throughout.
class Placement {
 public:
  Placement(const MatrixView& matrix, int column, DD shift, int exponent);

  // Rows that do not count get NaN, and so does the padding up to a whole group of rows.
  void place(const Block& block, DDSpan out) const;

 private:
  int column_, term_ = -1;  // for a cell: its code, and its term
  DD shift_;
  PowerOfTwo scale_;
};

constexpr int whole_groups(int rows) { return (rows + kRowGroup - 1) / kRowGroup * kRowGroup; }

}  // namespace fastreg
