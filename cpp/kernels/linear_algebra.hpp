// Vector operations of any length, on the running kernel.
#pragma once

#include "kernels/kernel.hpp"

namespace fastreg {

inline DD dot(ConstDDSpan a, ConstDDSpan b, int count) {
  const int covered = count / kPadding * kPadding;
  DD sum = covered ? kernel().algebra.dot(a, b, covered) : DD{};
  for (int i = covered; i < count; ++i) sum = add_product(sum, a[i], b[i]);
  return sum;
}

// y += factor * x
inline void add_multiple(DD factor, ConstDDSpan x, DDSpan y, int count) {
  const int covered = count / kPadding * kPadding;
  if (covered) kernel().algebra.add_multiple(factor, x, y, covered);
  for (int i = covered; i < count; ++i) y.set(i, add_product(y[i], factor, x[i]));
}

inline double plain_dot(const double* a, const double* b, int count) {
  const int covered = count / kPadding * kPadding;
  double sum = covered ? kernel().algebra.plain_dot(a, b, covered) : 0;
  for (int i = covered; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

}  // namespace fastreg
