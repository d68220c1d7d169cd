// The one kernel body. Each instruction set's file includes it after defining:
//
//   Vec, with + - * / and negation; kLanes, kRegisters, kHasFma;
//   splat, load and store (of any alignment), multiply_add, product_error, square_root,
//   nearest_whole; load_once: for a value used several times, which the compiler must not load
//   again for each; minimum and maximum, which return their second argument where the first is NaN;
//   binade: the power of two at or below a value's size;
//   not_positive: a bit for each lane that is NaN or at most 0;
//   sum_each: lane i is the sum of the lanes of vector i;
//   load_columns: two neighbouring columns from kLanes rows.

using Real = Vec;
#include "core/twofold.inl"

FASTREG_INLINE Twofold splat(DD value) { return {splat(value.hi), splat(value.lo)}; }
FASTREG_INLINE Twofold load(ConstDDSpan from) { return {load(from.hi), load(from.lo)}; }
FASTREG_INLINE void store(DDSpan to, Twofold value) {
  store(to.hi, value.hi), store(to.lo, value.lo);
}

struct Lanes {
  double values[kLanes];
};

FASTREG_INLINE Lanes lanes_of(Vec vector) {
  Lanes lanes;
  store(lanes.values, vector);
  return lanes;
}

FASTREG_INLINE double lane_sum(Vec vector) {
  double sum = 0;
  for (const double value : lanes_of(vector).values) sum += value;
  return sum;
}

FASTREG_INLINE double lane_min(Vec vector) {
  double least = std::numeric_limits<double>::infinity();
  for (const double value : lanes_of(vector).values) least = value < least ? value : least;
  return least;
}

FASTREG_INLINE double lane_max(Vec vector) { return -lane_min(-vector); }

// clang-format off
#include "kernels/load.inl"
#include "kernels/terms.inl"
#include "kernels/products.inl"
#include "kernels/narrow.inl"
#include "kernels/pack.inl"
#include "kernels/algebra.inl"
#include "kernels/rows.inl"
#include "kernels/lanes.inl"
// clang-format on

constexpr Kernel named_kernel(const char* name) {
  return {name, kLanes,  kLoadKernels,    kTermKernels, kProductKernels, narrow<>,
          pack, combine, kAlgebraKernels, kRowKernels,  kLaneKernels};
}
