// The arithmetic of a formula's terms, row by row in double-double.

// The terms of a sum are good to about 2^-104, as dates in days are. What is left of two that
// cancel so far is a 0, which a root or a logarithm must not take for a small number.
template <bool kSubtract>
void add_terms(ConstDDSpan a, ConstDDSpan b, int padded_rows, DDSpan out) {
  for (int r = 0; r < padded_rows; r += kLanes) {
    const Twofold x = load(a + r), y = kSubtract ? -load(b + r) : load(b + r);
    const Twofold high = two_sum(x.hi, y.hi), sum = two_sum(high.hi, high.lo + (x.lo + y.lo));
    const Vec gap = maximum(sum.hi, -sum.hi) - splat(0x1p-100) * maximum(x.hi, -x.hi);
    store(out + r, sum);
    for (unsigned lanes = not_positive(gap); lanes; lanes &= lanes - 1) {
      const int row = r + std::countr_zero(lanes);
      out.hi[row] *= 0, out.lo[row] = 0;  // NaN stays
    }
  }
}

void multiply_terms(ConstDDSpan a, ConstDDSpan b, int padded_rows, DDSpan out) {
  for (int r = 0; r < padded_rows; r += kLanes) {
    const Twofold product =
        a.lo ? load(a + r) * load(b + r) : two_product(load(a.hi + r), load(b.hi + r));
    // Dekker's splitting can overflow in the low part alone, which must then show in the high one.
    store(out + r, kHasFma ? product : renormalise(product.hi, product.lo));
  }
}

void divide_terms(ConstDDSpan a, ConstDDSpan b, int padded_rows, DDSpan out) {
  for (int r = 0; r < padded_rows; r += kLanes) store(out + r, load(a + r) / load(b + r));
}

// To under one unit in the last place, for normal values above 0. Plain arithmetic that compilers
// vectorise: x = 2^k (1 + f), with 1 + f near 1, whose logarithm is 2 atanh(f / (2 + f)).
template <bool kHasLow>
void log_rows(ConstDDSpan x, int padded_rows, double* __restrict out) {
  constexpr std::uint64_t kRootOfHalf = 0x3fe6a09e667f3bcd, kOne = 0x3ff0000000000000;
  constexpr double kLog2 = 0x1.62e42fefa38p-1, kRestOfLog2 = 0x1.ef35793c7673p-45;
  for (int r = 0; r < padded_rows; ++r) {
    const auto bits = std::bit_cast<std::uint64_t>(x.hi[r]);
    const std::uint64_t biased = (bits + (kOne - kRootOfHalf)) >> 52;
    const double k = std::bit_cast<double>(biased | 0x4330000000000000) - (0x1p52 + 1023);
    const double f = std::bit_cast<double>(bits - (biased << 52) + kOne) - 1;
    const double s = f / (2 + f), half_square = f * f / 2;
    double series = 0;
    FASTREG_UNROLL
    for (int n = 21; n > 1; n -= 2) series = (series + 2.0 / n) * (s * s);
    double small = s * (half_square + series) + k * kRestOfLog2;
    if constexpr (kHasLow) small += x.lo[r] / x.hi[r];
    out[r] = k * kLog2 + (f - (half_square - small));
  }
}

void log_terms(ConstDDSpan x, int padded_rows, double* out) {
  (x.lo ? log_rows<true> : log_rows<false>)(x, padded_rows, out);
}

void root_terms(const double* x, int padded_rows, double* out) {
  for (int r = 0; r < padded_rows; r += kLanes) store(out + r, square_root(load(x + r)));
}

void shift_term(DDSpan values, int padded_rows, double shift, double scale) {
  for (int r = 0; r < padded_rows; r += kLanes) {
    const Twofold moved = two_sum(load(values.hi + r) - splat(shift), load(values.lo + r));
    store(values + r, scaled(moved, splat(scale)));
  }
}

constexpr TermKernels kTermKernels{add_terms<false>, add_terms<true>, divide_terms, multiply_terms,
                                   log_terms,        root_terms,      shift_term};
