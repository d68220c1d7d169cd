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
  for (int r = 0; r < padded_rows; r += kLanes) store(out + r, load(a + r) * load(b + r));
}

void divide_terms(ConstDDSpan a, ConstDDSpan b, int padded_rows, DDSpan out) {
  for (int r = 0; r < padded_rows; r += kLanes) store(out + r, load(a + r) / load(b + r));
}

void shift_term(DDSpan values, int padded_rows, double shift, double scale) {
  for (int r = 0; r < padded_rows; r += kLanes) {
    const Twofold moved = two_sum(load(values.hi + r) - splat(shift), load(values.lo + r));
    store(values + r, scaled(moved, splat(scale)));
  }
}

constexpr TermKernels kTermKernels{add_terms<false>, add_terms<true>, multiply_terms, divide_terms,
                                   shift_term};
