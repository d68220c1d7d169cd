#include "kernels/target.hpp"

#if FASTREG_X86
#if FASTREG_EMULATE_AVX512
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#undef _mm512_shuffle_f64x2  // SIMDe 0.7 has this one under its own name alone
#define _mm512_shuffle_f64x2 simde_mm512_shuffle_f64x2
FASTREG_BEGIN_TARGET("avx2,fma")
#else
// GCC 12 warns about the undefined vectors inside its own AVX-512 header.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
FASTREG_BEGIN_TARGET("avx512f,avx2,fma")
#endif

namespace fastreg::avx512 {
namespace {

constexpr int kLanes = 8, kRegisters = 32;
constexpr bool kHasFma = true;

struct Vec {
  __m512d raw;
};

FASTREG_INLINE __m512i bits(Vec a) { return _mm512_castpd_si512(a.raw); }
FASTREG_INLINE Vec from_bits(__m512i a) { return {_mm512_castsi512_pd(a)}; }

FASTREG_INLINE Vec splat(double value) { return {_mm512_set1_pd(value)}; }
FASTREG_INLINE Vec load(const double* from) { return {_mm512_loadu_pd(from)}; }
FASTREG_INLINE void store(double* to, Vec a) { _mm512_storeu_pd(to, a.raw); }
FASTREG_INLINE Vec operator+(Vec a, Vec b) { return {_mm512_add_pd(a.raw, b.raw)}; }
FASTREG_INLINE Vec operator-(Vec a, Vec b) { return {_mm512_sub_pd(a.raw, b.raw)}; }
FASTREG_INLINE Vec operator*(Vec a, Vec b) { return {_mm512_mul_pd(a.raw, b.raw)}; }
FASTREG_INLINE Vec operator/(Vec a, Vec b) { return {_mm512_div_pd(a.raw, b.raw)}; }
FASTREG_INLINE Vec square_root(Vec a) { return {_mm512_sqrt_pd(a.raw)}; }
FASTREG_INLINE Vec nearest_whole(Vec a) { return {_mm512_roundscale_pd(a.raw, 0)}; }
FASTREG_INLINE Vec minimum(Vec a, Vec b) { return {_mm512_min_pd(a.raw, b.raw)}; }
FASTREG_INLINE Vec maximum(Vec a, Vec b) { return {_mm512_max_pd(a.raw, b.raw)}; }

FASTREG_INLINE Vec operator-(Vec a) {
  return from_bits(_mm512_xor_si512(bits(a), bits(splat(-0.0))));
}

FASTREG_INLINE Vec binade(Vec a) {
  return from_bits(_mm512_and_si512(bits(a), bits(splat(HUGE_VAL))));
}

FASTREG_INLINE Vec load_once(const double* from) {
  __m512d loaded = _mm512_loadu_pd(from);
#if defined(__GNUC__) && !FASTREG_EMULATE_AVX512
  __asm__("" : "+v"(loaded));
#endif
  return {loaded};
}

FASTREG_INLINE Vec multiply_add(Vec a, Vec b, Vec c) {
  return {_mm512_fmadd_pd(a.raw, b.raw, c.raw)};
}

FASTREG_INLINE Vec product_error(Vec a, Vec b, Vec product) {
  return {_mm512_fmsub_pd(a.raw, b.raw, product.raw)};
}

FASTREG_INLINE unsigned not_positive(Vec a) {
  return _mm512_cmp_pd_mask(a.raw, splat(0.0).raw, _CMP_NGT_UQ);
}

FASTREG_INLINE __m512d fold_neighbours(Vec a, Vec b) {
  return _mm512_add_pd(_mm512_unpacklo_pd(a.raw, b.raw), _mm512_unpackhi_pd(a.raw, b.raw));
}

FASTREG_INLINE __m512d fold_quarters(__m512d a, __m512d b) {
  return _mm512_add_pd(_mm512_shuffle_f64x2(a, b, 0x88), _mm512_shuffle_f64x2(a, b, 0xdd));
}

FASTREG_INLINE Vec sum_each(const Vec* v) {
  return {fold_quarters(fold_quarters(fold_neighbours(v[0], v[1]), fold_neighbours(v[2], v[3])),
                        fold_quarters(fold_neighbours(v[4], v[5]), fold_neighbours(v[6], v[7])))};
}

FASTREG_INLINE __m256d load_two_rows(const char* row, std::ptrdiff_t stride) {
  const __m128d low = _mm_loadu_pd(reinterpret_cast<const double*>(row));
  const __m128d high = _mm_loadu_pd(reinterpret_cast<const double*>(row + stride));
  return _mm256_insertf128_pd(_mm256_castpd128_pd256(low), high, 1);
}

FASTREG_INLINE __m512d load_alternate_rows(const char* row, std::ptrdiff_t stride) {
  return _mm512_insertf64x4(_mm512_castpd256_pd512(load_two_rows(row, 2 * stride)),
                            load_two_rows(row + 4 * stride, 2 * stride), 1);
}

FASTREG_INLINE void load_columns(const char* row, std::ptrdiff_t stride, Vec& left, Vec& right) {
  const __m512d even = load_alternate_rows(row, stride);
  const __m512d odd = load_alternate_rows(row + stride, stride);
  left = {_mm512_unpacklo_pd(even, odd)}, right = {_mm512_unpackhi_pd(even, odd)};
}

#include "kernels/body.inl"

}  // namespace
}  // namespace fastreg::avx512
FASTREG_END_TARGET

constinit const fastreg::Kernel fastreg::kAvx512Kernel = avx512::named_kernel("avx512");
#endif
