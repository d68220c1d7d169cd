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

// A width of 0 is the links' own.
template <int kWidth>
void multiply_links_of(const Links links, const Quad* x, const DDQuad* sums, Quad* out) {
  const int width = kWidth ? kWidth : links.width;
  for (std::int64_t level = links.first; level < links.stop; ++level) {
    const std::int64_t first = links.starts[level], stop = links.starts[level + 1];
    if ((stop - first < 2 && !sums) || links.totals[level].hi == 0) continue;
    for (int v = 0; v < kQuad; v += kLanes) {
      Vec mean = sums ? -load(sums[level].hi.lanes + v) : splat(0.0);
      for (std::int64_t c = first; c < stop; ++c) {
        const std::int32_t* const own = links.others + c * width;
        Vec sum = load(x[own[0]].lanes + v);
        for (int k = 1; k < width; ++k) sum = sum + load(x[own[k]].lanes + v);
        mean = multiply_add(splat(links.weight(c).hi), sum, mean);
      }
      mean = mean * splat(1 / links.totals[level].hi);
      for (std::int64_t c = first; c < stop; ++c) {
        const std::int32_t* const own = links.others + c * width;
        Vec left = -mean;
        for (int k = 0; k < width; ++k) left = left + load(x[own[k]].lanes + v);
        left = left * splat(links.weight(c).hi);
        for (int k = 0; k < width; ++k) {
          double* const sum = out[own[k]].lanes + v;
          store(sum, load(sum) + left);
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

FASTREG_INLINE Twofold weighted(Twofold value, DD weight) {
  return weight.hi == 1 && weight.lo == 0 ? value : value * splat(weight);
}

FASTREG_INLINE Twofold sum_of_others(const Links& links, std::int64_t c, const DDQuad* x, int v) {
  const std::int32_t* const own = links.others + c * links.width;
  Twofold sum = load(x[own[0]], v);
  for (int k = 1; k < links.width; ++k) sum = sum + load(x[own[k]], v);
  return sum;
}

void fit_leading(const Links& given, const DDQuad* sums, const DDQuad* x, DDQuad* leading,
                 DDQuad* out) {
  constexpr int kKept = 64, kAhead = 32;
  const Links links = given;
  const std::int64_t last = links.width ? links.starts[links.stop] * links.width - 1 : 0;
  Twofold kept[kKept];
  for (std::int64_t level = links.first; level < links.stop; ++level) {
    if (links.totals[level].hi == 0) continue;
    const std::int64_t first = links.width ? links.starts[level] : 0;
    const std::int64_t stop = links.width ? links.starts[level + 1] : 0;
    for (int v = 0; v < kQuad; v += kLanes) {
      Twofold mean = load(sums[level], v);
      for (std::int64_t c = first; c < stop; ++c) {
        for (int k = 0; k < links.width; ++k) {
          const std::int32_t later = links.others[std::min(c * links.width + k + kAhead, last)];
          prefetch_line(x + later), prefetch_line(out + later);
        }
        const Twofold own = kept[(c - first) % kKept] = sum_of_others(links, c, x, v);
        mean = mean - weighted(own, links.weight(c));
      }
      mean = mean / splat(links.totals[level]);
      store(leading[level], v, mean);
      for (std::int64_t c = first; c < stop; ++c) {
        const Twofold own = stop - first <= kKept ? kept[c - first] : sum_of_others(links, c, x, v);
        const Twofold all = weighted(mean + own, links.weight(c));
        for (int k = 0; k < links.width; ++k) {
          DDQuad& sum = out[links.others[c * links.width + k]];
          store(sum, v, load(sum, v) + all);
        }
      }
    }
  }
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
