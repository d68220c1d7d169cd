// Plain C++ with no fused multiply-add: exact products come from Dekker's splitting.
#include "kernels/target.hpp"

namespace fastreg::portable {
namespace {

constexpr int kLanes = 2, kRegisters = 16;
constexpr bool kHasFma = false;

struct Vec {
  double first, second;
};

FASTREG_INLINE Vec splat(double value) { return {value, value}; }
FASTREG_INLINE Vec operator+(Vec a, Vec b) { return {a.first + b.first, a.second + b.second}; }
FASTREG_INLINE Vec operator-(Vec a, Vec b) { return {a.first - b.first, a.second - b.second}; }
FASTREG_INLINE Vec operator*(Vec a, Vec b) { return {a.first * b.first, a.second * b.second}; }
FASTREG_INLINE Vec operator/(Vec a, Vec b) { return {a.first / b.first, a.second / b.second}; }
FASTREG_INLINE Vec operator-(Vec a) { return {-a.first, -a.second}; }
FASTREG_INLINE Vec square_root(Vec a) { return {std::sqrt(a.first), std::sqrt(a.second)}; }
FASTREG_INLINE Vec nearest_whole(Vec a) { return {std::rint(a.first), std::rint(a.second)}; }
FASTREG_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return a * b + c; }
FASTREG_INLINE void store(double* to, Vec a) { std::memcpy(to, &a, sizeof a); }

FASTREG_INLINE Vec load(const double* from) {
  Vec a;
  std::memcpy(&a, reinterpret_cast<const char*>(from), sizeof a);
  return a;
}

FASTREG_INLINE Vec load_once(const double* from) { return load(from); }

FASTREG_INLINE Vec minimum(Vec a, Vec b) {
  return {a.first < b.first ? a.first : b.first, a.second < b.second ? a.second : b.second};
}

FASTREG_INLINE Vec maximum(Vec a, Vec b) {
  return {a.first > b.first ? a.first : b.first, a.second > b.second ? a.second : b.second};
}

FASTREG_INLINE double binade(double a) {
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(a) & std::uint64_t{0x7ff} << 52);
}

FASTREG_INLINE Vec binade(Vec a) { return {binade(a.first), binade(a.second)}; }

FASTREG_INLINE Vec product_error(Vec a, Vec b, Vec product) {
  return dekker_product_error(a, b, product, splat(kSplitter));
}

FASTREG_INLINE unsigned not_positive(Vec a) { return !(a.first > 0) + 2 * !(a.second > 0); }

FASTREG_INLINE Vec sum_each(const Vec* v) {
  return {v[0].first + v[0].second, v[1].first + v[1].second};
}

FASTREG_INLINE void load_columns(const char* row, std::ptrdiff_t stride, Vec& left, Vec& right) {
  const Vec upper = load(reinterpret_cast<const double*>(row));
  const Vec lower = load(reinterpret_cast<const double*>(row + stride));
  left = {upper.first, lower.first}, right = {upper.second, lower.second};
}

#include "kernels/body.inl"
#include "kernels/levels.inl"

}  // namespace
}  // namespace fastreg::portable

constinit const fastreg::Kernel fastreg::kPortableKernel = portable::named_kernel("portable");
constinit const fastreg::LevelKernels fastreg::kPortableLevelKernels = portable::kLevelKernels;
