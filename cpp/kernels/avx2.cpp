#include "kernels/target.hpp"

#if FASTREG_X86
#include <immintrin.h>

FASTREG_BEGIN_TARGET("avx2,fma")
namespace fastreg::avx2 {
namespace {

constexpr int kLanes = 4, kRegisters = 16;
constexpr bool kHasFma = true;

struct Vec {
  __m256d raw;
};

FASTREG_INLINE Vec splat(double value) { return {_mm256_set1_pd(value)}; }
FASTREG_INLINE Vec load(const double* from) { return {_mm256_loadu_pd(from)}; }
FASTREG_INLINE Vec load_once(const double* from) {
  return {_mm256_castsi256_pd(_mm256_lddqu_si256(reinterpret_cast<const __m256i*>(from)))};
}
FASTREG_INLINE void store(double* to, Vec a) { _mm256_storeu_pd(to, a.raw); }
FASTREG_INLINE Vec operator+(Vec a, Vec b) { return {_mm256_add_pd(a.raw, b.raw)}; }
FASTREG_INLINE Vec operator-(Vec a, Vec b) { return {_mm256_sub_pd(a.raw, b.raw)}; }
FASTREG_INLINE Vec operator*(Vec a, Vec b) { return {_mm256_mul_pd(a.raw, b.raw)}; }
FASTREG_INLINE Vec operator/(Vec a, Vec b) { return {_mm256_div_pd(a.raw, b.raw)}; }
FASTREG_INLINE Vec operator-(Vec a) { return {_mm256_xor_pd(a.raw, splat(-0.0).raw)}; }
FASTREG_INLINE Vec square_root(Vec a) { return {_mm256_sqrt_pd(a.raw)}; }
FASTREG_INLINE Vec nearest_whole(Vec a) { return {_mm256_round_pd(a.raw, _MM_FROUND_NO_EXC)}; }
FASTREG_INLINE Vec minimum(Vec a, Vec b) { return {_mm256_min_pd(a.raw, b.raw)}; }
FASTREG_INLINE Vec maximum(Vec a, Vec b) { return {_mm256_max_pd(a.raw, b.raw)}; }
FASTREG_INLINE Vec binade(Vec a) { return {_mm256_and_pd(a.raw, splat(HUGE_VAL).raw)}; }

FASTREG_INLINE Vec multiply_add(Vec a, Vec b, Vec c) {
  return {_mm256_fmadd_pd(a.raw, b.raw, c.raw)};
}

FASTREG_INLINE Vec product_error(Vec a, Vec b, Vec product) {
  return {_mm256_fmsub_pd(a.raw, b.raw, product.raw)};
}

FASTREG_INLINE unsigned not_positive(Vec a) {
  return _mm256_movemask_pd(_mm256_cmp_pd(a.raw, splat(0.0).raw, _CMP_NGT_UQ));
}

FASTREG_INLINE __m256d fold_neighbours(Vec a, Vec b) {
  return _mm256_add_pd(_mm256_unpacklo_pd(a.raw, b.raw), _mm256_unpackhi_pd(a.raw, b.raw));
}

FASTREG_INLINE Vec sum_each(const Vec* v) {
  const __m256d a = fold_neighbours(v[0], v[1]), b = fold_neighbours(v[2], v[3]);
  return {_mm256_add_pd(_mm256_blend_pd(a, b, 0xc), _mm256_permute2f128_pd(a, b, 0x21))};
}

FASTREG_INLINE __m256d load_alternate_rows(const char* row, std::ptrdiff_t stride) {
  const __m128d low = _mm_loadu_pd(reinterpret_cast<const double*>(row));
  const __m128d high = _mm_loadu_pd(reinterpret_cast<const double*>(row + 2 * stride));
  return _mm256_insertf128_pd(_mm256_castpd128_pd256(low), high, 1);
}

FASTREG_INLINE void load_columns(const char* row, std::ptrdiff_t stride, Vec& left, Vec& right) {
  const __m256d even = load_alternate_rows(row, stride);
  const __m256d odd = load_alternate_rows(row + stride, stride);
  left = {_mm256_unpacklo_pd(even, odd)}, right = {_mm256_unpackhi_pd(even, odd)};
}

#include "kernels/body.inl"
#include "kernels/levels.inl"

}  // namespace
}  // namespace fastreg::avx2
FASTREG_END_TARGET

constinit const fastreg::Kernel fastreg::kAvx2Kernel = avx2::named_kernel("avx2");
constinit const fastreg::LevelKernels fastreg::kVectorLevelKernels = avx2::kLevelKernels;
#endif
