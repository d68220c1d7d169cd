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

// The low part gathers the errors, and is renormalised once at the end.
FASTREG_INLINE void add_term(Twofold& sum, Twofold factor, Twofold x) {
  const Twofold product = two_product(factor.hi, x.hi), total = two_sum(sum.hi, product.hi);
  const Vec low = multiply_add(factor.hi, x.lo, multiply_add(factor.lo, x.hi, product.lo));
  sum = {total.hi, sum.lo + (total.lo + low)};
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
        add_term(sums[chain], factor, load(panel + (j * kPanelStride + r + chain * kLanes)));
      }
    }
    FASTREG_UNROLL
    for (int chain = 0; chain < kRowChains; ++chain) {
      store(out + (r + chain * kLanes), two_sum(sums[chain].hi, sums[chain].lo));
    }
  }
}

FASTREG_INLINE void add_column(Twofold* sums, const ColumnTerm& term, const Vec* values) {
  const Twofold factor = splat(term.coefficient);
  if (term.offset.hi == 0) {
    FASTREG_UNROLL
    for (int chain = 0; chain < kRowChains; ++chain) {
      const Twofold product = two_product(factor.hi, values[chain]);
      const Twofold total = two_sum(sums[chain].hi, product.hi);
      const Vec low = multiply_add(factor.lo, values[chain], product.lo);
      sums[chain] = {total.hi, sums[chain].lo + (total.lo + low)};
    }
    return;
  }
  FASTREG_UNROLL
  for (int chain = 0; chain < kRowChains; ++chain) {
    Twofold x = two_sum(values[chain], splat(term.offset.hi));
    if (term.offset.lo != 0) x = renormalise(x.hi, x.lo + splat(term.offset.lo));
    add_term(sums[chain], factor, x);
  }
}

// The more columns are read at once, the further ahead, until the first cache would overflow.
FASTREG_INLINE void fetch_later_rows(const double* values, int columns) {
  const auto address = reinterpret_cast<std::uintptr_t>(values);
  FASTREG_UNROLL
  for (unsigned line = 0; line < kRowChains * kLanes * sizeof(double); line += 64) {
    if (columns > 24) {
      prefetch_line(address + line + 2048);
    } else {
      prefetch_near(address + line + (columns > 8 ? 1024 : 256));
    }
  }
}

void combine_in_place(std::span<const ColumnTerm> terms, std::ptrdiff_t stride, DD constant,
                      std::int64_t first, int rows, DDSpan out, Ahead ahead) {
  const int count = static_cast<int>(terms.size());
  const bool by_rows = stride != sizeof(double);
  Fetcher fetcher(ahead, rows / (kRowChains * kLanes) * ((count + 1) / 2));
  for (int r = 0; r < rows; r += kRowChains * kLanes) {
    const std::ptrdiff_t start = (first + r) * stride;
    Twofold sums[kRowChains];
    Vec left[kRowChains], right[kRowChains];
    FASTREG_UNROLL
    for (Twofold& sum : sums) sum = splat(constant);
    for (int j = 0; !by_rows && j < count; ++j) {
      const double* const values = reinterpret_cast<const double*>(terms[j].values + start);
      fetch_later_rows(values, count);
      FASTREG_UNROLL
      for (int chain = 0; chain < kRowChains; ++chain) left[chain] = load(values + chain * kLanes);
      add_column(sums, terms[j], left);
    }
    for (int j = 0; by_rows && j < count; j += 2) {
      fetcher.turn();
      const int pair = std::min(j, count - 2);  // an odd last column comes with the one before
      FASTREG_UNROLL
      for (int chain = 0; chain < kRowChains; ++chain) {
        const char* const row = terms[pair].values + start + chain * kLanes * stride;
        load_columns(row, stride, left[chain], right[chain]);
      }
      if (pair == j) add_column(sums, terms[j], left);
      add_column(sums, terms[pair + 1], right);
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

constexpr RowKernels kRowKernels{place_column,  combine_twofold,  combine_in_place,
                                 multiply_rows, add_row_products, plain_form};
