// How much of a value could be rounding that it came with.
#pragma once

#include "core/column_view.hpp"

namespace fastreg {

struct Precision {
  double largest_whole;  // whole numbers up to here are taken to be exact
  double epsilon;        // for all others
};

inline bool is_float(Type type) { return type <= Type::kLongDouble; }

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

}  // namespace fastreg
