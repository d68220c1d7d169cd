#include "kernels/target.hpp"

#if FASTREG_ARM64
#include <arm_neon.h>

namespace fastreg::neon {
namespace {

constexpr int kLanes = 2, kRegisters = 32;
constexpr bool kHasFma = true;

struct Vec {
  float64x2_t raw;
};

FASTREG_INLINE Vec splat(double value) { return {vdupq_n_f64(value)}; }
FASTREG_INLINE Vec load(const double* from) { return {vld1q_f64(from)}; }
FASTREG_INLINE Vec load_once(const double* from) { return load(from); }
FASTREG_INLINE void store(double* to, Vec a) { vst1q_f64(to, a.raw); }
FASTREG_INLINE Vec operator+(Vec a, Vec b) { return {vaddq_f64(a.raw, b.raw)}; }
FASTREG_INLINE Vec operator-(Vec a, Vec b) { return {vsubq_f64(a.raw, b.raw)}; }
FASTREG_INLINE Vec operator*(Vec a, Vec b) { return {vmulq_f64(a.raw, b.raw)}; }
FASTREG_INLINE Vec operator/(Vec a, Vec b) { return {vdivq_f64(a.raw, b.raw)}; }
FASTREG_INLINE Vec operator-(Vec a) { return {vnegq_f64(a.raw)}; }
FASTREG_INLINE Vec square_root(Vec a) { return {vsqrtq_f64(a.raw)}; }
FASTREG_INLINE Vec nearest_whole(Vec a) { return {vrndnq_f64(a.raw)}; }
FASTREG_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return {vfmaq_f64(c.raw, a.raw, b.raw)}; }
FASTREG_INLINE Vec product_error(Vec a, Vec b, Vec product) { return multiply_add(a, b, -product); }
FASTREG_INLINE Vec sum_each(const Vec* v) { return {vpaddq_f64(v[0].raw, v[1].raw)}; }

// Compare and select, since vminnmq lets a signalling NaN through, and R's NA is one.
FASTREG_INLINE Vec minimum(Vec a, Vec b) {
  return {vbslq_f64(vcltq_f64(a.raw, b.raw), a.raw, b.raw)};
}

FASTREG_INLINE Vec maximum(Vec a, Vec b) {
  return {vbslq_f64(vcgtq_f64(a.raw, b.raw), a.raw, b.raw)};
}

FASTREG_INLINE Vec binade(Vec a) {
  const uint64x2_t exponent_bits = vreinterpretq_u64_f64(splat(HUGE_VAL).raw);
  return {vreinterpretq_f64_u64(vandq_u64(vreinterpretq_u64_f64(a.raw), exponent_bits))};
}

FASTREG_INLINE unsigned not_positive(Vec a) {
  return !(vgetq_lane_f64(a.raw, 0) > 0) + 2 * !(vgetq_lane_f64(a.raw, 1) > 0);
}

FASTREG_INLINE void load_columns(const char* row, std::ptrdiff_t stride, Vec& left, Vec& right) {
  const Vec first = load(reinterpret_cast<const double*>(row));
  const Vec second = load(reinterpret_cast<const double*>(row + stride));
  left = {vzip1q_f64(first.raw, second.raw)}, right = {vzip2q_f64(first.raw, second.raw)};
}

#include "kernels/body.inl"
#include "kernels/levels.inl"

}  // namespace
}  // namespace fastreg::neon

constinit const fastreg::Kernel fastreg::kNeonKernel = neon::named_kernel("neon");
constinit const fastreg::LevelKernels fastreg::kVectorLevelKernels = neon::kLevelKernels;
#endif
