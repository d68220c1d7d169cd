// The inner loops of fixed effects, for vectors of at most four lanes. `v` is the first lane.

FASTREG_INLINE Twofold load(const DDQuad& from, int v) {
  return {load(from.hi.lanes + v), load(from.lo.lanes + v)};
}

FASTREG_INLINE void store(DDQuad& to, int v, Twofold value) {
  store(to.hi.lanes + v, value.hi), store(to.lo.lanes + v, value.lo);
}

void transpose_quads(ConstDDSpan panel, const DD* weights, int rows, DDQuad* out) {
  for (int lane = 0; lane < kQuad; ++lane) {
    for (int r = 0; r < rows; ++r) out[r].set(lane, panel[lane * kPanelStride + r]);
  }
  for (int r = 0; weights && r < rows; ++r) {
    for (int v = 0; v < kQuad; v += kLanes) store(out[r], v, load(out[r], v) * splat(weights[r]));
  }
}

void add_quads(const DDQuad* values, const int* listed, int count, const std::int32_t* levels,
               DDQuad* table) {
  for (int i = 0; i < count; ++i) {
    DDQuad& sum = table[levels[listed[i]]];
    for (int v = 0; v < kQuad; v += kLanes)
      store(sum, v, load(sum, v) + load(values[listed[i]], v));
  }
}

void gather_quads(const DDQuad* table, const std::int32_t* levels, int rows, DDQuad* values) {
  for (int r = 0; r < rows; ++r) {
    for (int v = 0; v < kQuad && levels[r] >= 0; v += kLanes) {
      store(values[r], v, load(values[r], v) + load(table[levels[r]], v));
    }
  }
}

// So many combinations of a leading level keep their sums between its two sweeps.
constexpr int kKept = 64;

// Fetches the entries of the levels a little after those at `own`, which lie anywhere.
template <class Entry>
FASTREG_INLINE void fetch_ahead(const std::int32_t* own, const std::int32_t* end, int width,
                                const Entry* x, const Entry* out) {
  constexpr int kAhead = 32;
  if (end - own < kAhead + width) return;
  for (int k = kAhead; k < kAhead + width; ++k)
    prefetch_line(x + own[k]), prefetch_line(out + own[k]);
}

// A width of 0 is the links' own.
template <int kWidth>
void multiply_links_of(const Links links, const Quad* x, const DDQuad* sums, Quad* out) {
  const int width = kWidth ? kWidth : links.width;
  const std::int32_t* const end = links.others + links.starts[links.stop] * width;
  Vec kept[kKept];
  for (std::int64_t level = links.first; level < links.stop; ++level) {
    const std::int64_t first = links.starts[level], stop = links.starts[level + 1];
    if ((stop - first < 2 && !sums) || links.totals[level].hi == 0) continue;
    for (int v = 0; v < kQuad; v += kLanes) {
      const auto sum_of = [&](const std::int32_t* own) {
        Vec sum = load(x[own[0]].lanes + v);
        for (int k = 1; k < width; ++k) sum = sum + load(x[own[k]].lanes + v);
        return sum;
      };
      Vec mean = sums ? -load(sums[level].hi.lanes + v) : splat(0.0);
      for (std::int64_t c = first; c < stop; ++c) {
        const std::int32_t* const own = links.others + c * width;
        fetch_ahead(own, end, width, x, out);
        const Vec sum = kept[(c - first) & (kKept - 1)] = sum_of(own);
        mean = multiply_add(splat(links.weight(c).hi), sum, mean);
      }
      mean = mean * splat(1 / links.totals[level].hi);
      for (std::int64_t c = first; c < stop; ++c) {
        const std::int32_t* const own = links.others + c * width;
        const Vec sum = stop - first <= kKept ? kept[c - first] : sum_of(own);
        const Vec left = (sum - mean) * splat(links.weight(c).hi);
        for (int k = 0; k < width; ++k) {
          double* const total = out[own[k]].lanes + v;
          store(total, load(total) + left);
        }
      }
    }
  }
}

void multiply_links(const Links& links, const Quad* x, const DDQuad* sums, Quad* out) {
  if (links.width == 1) return multiply_links_of<1>(links, x, sums, out);
  if (links.width == 2) return multiply_links_of<2>(links, x, sums, out);
  multiply_links_of<0>(links, x, sums, out);
}

FASTREG_INLINE Twofold weighted(Twofold value, const Links& links, std::int64_t c) {
  return !links.weights && links.counts[c] == 1 ? value : value * splat(links.weight(c));
}

// Left to the sum that it goes into to renormalise.
FASTREG_INLINE Twofold loose_sum(Twofold a, Twofold b) {
  const Twofold sum = two_sum(a.hi, b.hi);
  return {sum.hi, sum.lo + (a.lo + b.lo)};
}

template <int kWidth>
void fit_leading_of(const Links links, const DDQuad* sums, const DDQuad* x, DDQuad* leading,
                    DDQuad* out) {
  const int width = kWidth ? kWidth : links.width;
  const std::int32_t* const end = links.others + (width ? links.starts[links.stop] * width : 0);
  Twofold kept[kKept];
  for (std::int64_t level = links.first; level < links.stop; ++level) {
    if (links.totals[level].hi == 0) continue;
    const std::int64_t first = width ? links.starts[level] : 0;
    const std::int64_t stop = width ? links.starts[level + 1] : 0;
    for (int v = 0; v < kQuad; v += kLanes) {
      const auto sum_of = [&](const std::int32_t* own) {
        Twofold sum = load(x[own[0]], v);
        for (int k = 1; k < width; ++k) sum = loose_sum(sum, load(x[own[k]], v));
        return sum;
      };
      Twofold mean = load(sums[level], v);
      for (std::int64_t c = first; c < stop; ++c) {
        const std::int32_t* const own = links.others + c * width;
        fetch_ahead(own, end, width, x, out);
        mean = mean - weighted(kept[(c - first) & (kKept - 1)] = sum_of(own), links, c);
      }
      mean = mean / splat(links.totals[level]);
      store(leading[level], v, mean);
      for (std::int64_t c = first; c < stop; ++c) {
        const std::int32_t* const own = links.others + c * width;
        const Twofold sum = stop - first <= kKept ? kept[c - first] : sum_of(own);
        const Twofold all = weighted(loose_sum(mean, sum), links, c);
        for (int k = 0; k < width; ++k) store(out[own[k]], v, load(out[own[k]], v) + all);
      }
    }
  }
}

void fit_leading(const Links& links, const DDQuad* sums, const DDQuad* x, DDQuad* leading,
                 DDQuad* out) {
  if (links.width == 1) return fit_leading_of<1>(links, sums, x, leading, out);
  if (links.width == 2) return fit_leading_of<2>(links, sums, x, leading, out);
  fit_leading_of<0>(links, sums, x, leading, out);
}

void multiply_quads(const DDQuad* a, const DDQuad* b, std::int64_t rows, DDQuad* out) {
  for (int v = 0; v < kQuad; v += kLanes) {
    Twofold sums[kQuad] = {};
    for (std::int64_t r = 0; r < rows; ++r) {
      FASTREG_UNROLL
      for (int i = 0; i < kQuad; ++i) sums[i] = add_product(sums[i], splat(a[r][i]), load(b[r], v));
    }
    for (int i = 0; i < kQuad; ++i) store(out[i], v, load(out[i], v) + sums[i]);
  }
}

constexpr LevelKernels kLevelKernels{transpose_quads, add_quads,      multiply_links,
                                     fit_leading,     multiply_quads, gather_quads};
