// How a column's values are shifted and scaled before they are multiplied. Both steps are exact.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/kernel.hpp"

namespace fastreg {

struct ShiftScale {
  double origin = 0;  // the block's; ranges and the shift leave it out
  double shift = 0;
  int exponent = 0;
  double scale = 1;  // 2^-exponent

  // Most data needs no scaling: products of three such sizes stay far from over- and underflow.
  static constexpr double kLargest = 0x1p100;
  static bool is_ordinary(double size) {
    return size == 0 || (size > 1 / kLargest && size < kLargest);
  }

  static ShiftScale for_size(double size) {
    if (is_ordinary(size)) return {};
    const int exponent = std::max(std::ilogb(size), -1000) / 2 * 2;  // even, as weights need
    return {0, 0, exponent, std::ldexp(1.0, -exponent)};
  }

  // Shifts to the middle of a range whose width is at most `spread` of its distance from zero.
  static ShiftScale for_range(const Range& range, double origin, double spread) {
    const double width = range.max - range.min;
    const bool narrow = width <= spread * std::max(range.min, -range.max);
    ShiftScale shifted{origin, narrow ? range.min + width / 2 : 0};
    ShiftScale frame = for_size(shifted.size_of(range));
    frame.origin = origin, frame.shift = shifted.shift;
    return frame;
  }

  double size_of(const Range& range) const {
    return std::max(range.max - shift, shift - range.min) * scale;
  }

  // A subtraction is exact for values within a factor of two of the shift (Sterbenz).
  bool suits(const Range& range, double block_origin) const {
    const bool exact = shift == 0 || (range.min >= std::min(shift / 2, shift * 2) &&
                                      range.max <= std::max(shift / 2, shift * 2));
    const double size = size_of(range);
    const bool underflows = size == 0 && (range.min != shift || range.max != shift);
    return exact && block_origin == origin && is_ordinary(size) && !underflows;
  }

  bool changes_values() const { return shift != 0 || exponent != 0; }
};

}  // namespace fastreg
