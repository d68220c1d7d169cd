// The inner loops of the passes that follow a fit.

constexpr int kRowChains = 4;

void place_column(const double* x, DD offset, double power_of_two, DD factor, int rows,
                  DDSpan out) {
  const Vec first = splat(power_of_two), second = splat(factor.hi), zero = splat(0.0);
  const bool is_exact = factor.lo == 0 && lane_min(binade(second)) == factor.hi;
  if (is_exact && offset.hi == 0) {
    for (int r = 0; r < rows; r += kLanes) store(out + r, {load(x + r) * first * second, zero});
    return;
  }
  for (int r = 0; r < rows; r += kLanes) {
    const Twofold moved = scaled(Twofold{load(x + r), zero} + splat(offset), first);
    store(out + r, is_exact ? scaled(moved, second) : moved * splat(factor));
  }
}

void combine_twofold(ConstDDSpan panel, ConstDDSpan coefficients, int columns, int rows, DDSpan out,
                     Ahead ahead) {
  Fetcher fetcher(ahead, rows / (kRowChains * kLanes) * columns);
  for (int r = 0; r < rows; r += kRowChains * kLanes) {
    Twofold sums[kRowChains] = {};
    for (int j = 0; j < columns; ++j) {
      fetcher.turn();
      const Twofold factor = splat(coefficients[j]);
      FASTREG_UNROLL
      for (int chain = 0; chain < kRowChains; ++chain) {
        const Twofold x = load(panel + (j * kPanelStride + r + chain * kLanes));
        const Twofold product = two_product(factor.hi, x.hi);
        const Twofold sum = two_sum(sums[chain].hi, product.hi);
        const Vec low = multiply_add(factor.hi, x.lo, multiply_add(factor.lo, x.hi, product.lo));
        sums[chain] = {sum.hi, sums[chain].lo + (sum.lo + low)};
      }
    }
    FASTREG_UNROLL
    for (int chain = 0; chain < kRowChains; ++chain) {
      store(out + (r + chain * kLanes), two_sum(sums[chain].hi, sums[chain].lo));
    }
  }
}

void multiply_rows(const double* factors, int rows, DDSpan values) {
  for (int r = 0; r < rows; r += kLanes) {
    store(values + r, load(values + r) * Twofold{load(factors + r), splat(0.0)});
  }
}

void add_row_products(ConstDDSpan a, ConstDDSpan b, int rows, DDSpan sum) {
  for (int r = 0; r < rows; r += kLanes) {
    store(sum + r, add_product(load(sum + r), load(a + r), load(b + r)));
  }
}

bool plain_form(const double* panel, const double* triangle, int columns, int rows, double* out) {
  Vec margin = splat(0.0);
  for (int r = 0; r < rows; r += kRowChains * kLanes) {
    Vec forms[kRowChains] = {}, diagonals[kRowChains] = {};
    const double* entry = triangle;
    for (int i = 0; i < columns; ++i, ++entry) {
      Vec inner[kRowChains] = {};
      for (int j = 0; j < i; ++j, ++entry) {
        FASTREG_UNROLL
        for (int chain = 0; chain < kRowChains; ++chain) {
          const Vec x = load(panel + j * kPanelStride + r + chain * kLanes);
          inner[chain] = multiply_add(splat(*entry), x, inner[chain]);
        }
      }
      FASTREG_UNROLL
      for (int chain = 0; chain < kRowChains; ++chain) {
        const Vec x = load(panel + i * kPanelStride + r + chain * kLanes), own = splat(*entry) * x;
        forms[chain] = multiply_add(inner[chain] + own, x, forms[chain]);
        diagonals[chain] = multiply_add(own, x, diagonals[chain]);
      }
    }
    FASTREG_UNROLL
    for (int chain = 0; chain < kRowChains; ++chain) {
      store(out + r + chain * kLanes, forms[chain]);
      margin = minimum(splat(256.0) * forms[chain] - diagonals[chain], margin);
    }
  }
  return lane_min(margin) >= 0;
}

constexpr RowKernels kRowKernels{place_column, combine_twofold, multiply_rows, add_row_products,
                                 plain_form};
