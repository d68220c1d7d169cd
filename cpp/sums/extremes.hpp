// Each column's least and greatest value so far, lane by lane, as the kernel keeps them.
#pragma once

#include <algorithm>
#include <cstring>

#include "sums/panel.hpp"

namespace fastreg {

class Extremes {
 public:
  explicit Extremes(int width) : lanes_(kernel().lanes), values_(2 * lanes_ * width) {}

  double* data() { return values_.data(); }

  Range range(int column) const {
    const double* const lows = of(column);
    const double* const highs = lows + lanes_;
    return {*std::min_element(lows, highs), *std::max_element(highs, highs + lanes_), true};
  }

  double size(int column) const { return std::max(magnitude(range(column)), 0.0); }

  void set(int column, double min, double max) {
    std::fill_n(std::fill_n(&values_[2 * lanes_ * column], lanes_, min), lanes_, max);
  }

  bool agrees(const Extremes& other, int column) const {
    return std::memcmp(of(column), other.of(column), 2 * lanes_ * sizeof(double)) == 0;
  }

 private:
  const double* of(int column) const { return &values_[2 * lanes_ * column]; }

  int lanes_;
  AlignedArray values_;
};

}  // namespace fastreg
