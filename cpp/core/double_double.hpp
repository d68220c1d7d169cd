// Scalar double-double numbers, and arrays of them.
#pragma once

#include <cmath>
#include <cstddef>
#include <vector>

#if defined(_MSC_VER)
#define FASTREG_INLINE __forceinline
#else
#define FASTREG_INLINE inline __attribute__((always_inline))
#endif

namespace fastreg {

// a * b - product, exactly, without a fused multiply-add. Needs |a|, |b| < 2^995.
template <class T>
FASTREG_INLINE T dekker_product_error(T a, T b, T product, T splitter) {
  const T a_wide = a * splitter, a_hi = a_wide - (a_wide - a), a_lo = a - a_hi;
  const T b_wide = b * splitter, b_hi = b_wide - (b_wide - b), b_lo = b - b_hi;
  return ((a_hi * b_hi - product) + a_hi * b_lo + a_lo * b_hi) + a_lo * b_lo;
}
constexpr double kSplitter = 0x1p27 + 1;

namespace scalar {

using Real = double;

FASTREG_INLINE double product_error(double a, double b, double product) {
#if defined(FP_FAST_FMA)
  return std::fma(a, b, -product);
#else
  return dekker_product_error(a, b, product, kSplitter);
#endif
}

#include "core/twofold.inl"

inline bool operator<(Twofold a, Twofold b) { return a.hi < b.hi || (a.hi == b.hi && a.lo < b.lo); }

inline Twofold times_power_of_two(Twofold a, int exponent) {
  return {std::ldexp(a.hi, exponent), std::ldexp(a.lo, exponent)};
}

}  // namespace scalar

using DD = scalar::Twofold;

// High and low parts lie apart, so that vector code can load them.
template <class Double>
struct DDPointer {
  Double *hi, *lo;

  DD operator[](std::size_t i) const { return {hi[i], lo[i]}; }
  void set(std::size_t i, DD value) const { hi[i] = value.hi, lo[i] = value.lo; }
  DDPointer operator+(std::size_t i) const { return {hi + i, lo + i}; }
  operator DDPointer<const double>() const { return {hi, lo}; }
};
using DDSpan = DDPointer<double>;
using ConstDDSpan = DDPointer<const double>;

template <class Storage>
class DDStorage {
 public:
  explicit DDStorage(std::size_t size = 0) : parts_(2 * size) {}

  std::size_t size() const { return parts_.size() / 2; }
  DDSpan data() { return {parts_.data(), parts_.data() + size()}; }
  ConstDDSpan data() const { return {parts_.data(), parts_.data() + size()}; }
  void zero() { parts_.assign(parts_.size(), 0.0); }

 private:
  Storage parts_;
};
using DDArray = DDStorage<std::vector<double>>;

// A lower-triangular or symmetric matrix, packed by rows: row i has i + 1 entries.
class Triangle {
 public:
  explicit Triangle(int size = 0) : entries_(start(size)) {}

  DDSpan row(int i) { return entries_.data() + start(i); }
  ConstDDSpan row(int i) const { return entries_.data() + start(i); }
  DD symmetric(int i, int j) const { return i >= j ? row(i)[j] : row(j)[i]; }
  DDArray& entries() { return entries_; }
  const DDArray& entries() const { return entries_; }

 private:
  static std::size_t start(std::size_t i) { return i * (i + 1) / 2; }

  DDArray entries_;
};

}  // namespace fastreg
