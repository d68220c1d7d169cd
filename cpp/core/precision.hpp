// How much of a value could be rounding that it came with.
#pragma once

#include "core/column_view.hpp"

namespace fastreg {

struct Precision {
  double largest_whole;  // whole numbers up to here are taken to be exact
  double epsilon;        // for all others
};

inline bool is_float(Type type) { return type <= Type::kLongDouble; }
inline bool is_long_integer(Type type) { return type == Type::kInt64 || type == Type::kUInt64; }

// A few roundings of the type. Doubles get more, as they have often been through 15-digit text.
inline Precision precision_of(Type type) {
  switch (type) {
    case Type::kFloat16:
      return {0x1p11, 2 * 0x1p-11};
    case Type::kFloat32:
      return {0x1p24, 8 * 0x1p-24};
    default:
      return {0x1p53, 64 * 0x1p-53};
  }
}

// These two are stricter for float32, since real data can be nearly as narrow as its rounding:
// dates as yyyymmdd, or the longitudes of a town.

// The widest range, relative to their size, of values that differ only by rounding.
inline double widest_constant(double epsilon, double size) {
  const Precision single = precision_of(Type::kFloat32);
  return epsilon == single.epsilon && size > single.largest_whole ? epsilon : 2 * epsilon;
}

// The share of a standard deviation that is negligible, among columns with at most this rounding.
// `rounded_once` if what is left is no more than storing each of them could leave.
inline double negligible_share(double epsilon, bool rounded_once) {
  if (epsilon > precision_of(Type::kFloat32).epsilon) return 0x1p-5;
  if (epsilon > precision_of(Type::kFloat64).epsilon) return rounded_once ? 0x1p-9 : 0x1p-12;
  return 0x1p-10;
}

}  // namespace fastreg
