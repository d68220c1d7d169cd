// Vector operations of any length, on the running kernel.
#pragma once

#include "kernels/kernel.hpp"

namespace fastreg {

inline DD dot(ConstDDSpan a, ConstDDSpan b, int count) {
  if (count >= kPadding) return kernel().algebra.dot(a, b, count);
  DD sum;
  for (int i = 0; i < count; ++i) sum = add_product(sum, a[i], b[i]);
  return sum;
}

// y += factor * x
inline void add_multiple(DD factor, ConstDDSpan x, DDSpan y, int count) {
  if (count >= kPadding) return kernel().algebra.add_multiple(factor, x, y, count);
  for (int i = 0; i < count; ++i) y.set(i, add_product(y[i], factor, x[i]));
}

inline double plain_dot(const double* a, const double* b, int count) {
  if (count >= kPadding) return kernel().algebra.plain_dot(a, b, count);
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

}  // namespace fastreg
