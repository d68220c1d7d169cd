// Sums of products over one block.
//
// A compensated product costs four operations. Each lane's sum starts at an anchor, a constant
// large enough to keep it in one binade over the block. The step that an addition really made is
// then an exact subtraction, and a second fused multiply-add gives what that step left out.

// With weights the right factor has a low part, and with computed terms both have.
enum class Arithmetic { kPlain, kCompensated, kWeighted, kTwofold };

constexpr TileShape kCompensatedShape{3, kRegisters == 32 ? 4 : 2};
constexpr TileShape kPlainShape = kRegisters == 32 ? TileShape{6, 4} : TileShape{4, 3};

// For a sum that never exceeds `bound`. The margin also keeps the sum over lanes exact.
FASTREG_INLINE Vec anchor_for(Vec bound) {
  return binade(bound * splat(1 + 0x1p-20)) * splat(kLanes == 8 ? 12.0 : 6.0);
}

FASTREG_INLINE void add_compensated(Vec a, Vec b, Vec& sum, Vec& lost) {
  if constexpr (kHasFma) {
    const Vec next = multiply_add(a, b, sum);
    lost = lost + product_error(a, b, next - sum);
    sum = next;
  } else {
    const Twofold product = two_product(a, b);
    const Vec next = sum + product.hi;
    lost = lost + ((product.hi - (next - sum)) + product.lo);
    sum = next;
  }
}

constexpr int whole_vectors(int count) { return (count + kLanes - 1) / kLanes * kLanes; }

// Adds each accumulator's lanes to its own total.
template <int kCount, bool kCompensated>
FASTREG_INLINE void add_to_totals(const Vec* sums, const Vec* lost, DDSpan totals) {
  FASTREG_UNROLL
  for (int i = 0; i < kCount; i += kLanes) {
    if constexpr (kCompensated) {
      // The low part is of the anchor's rounding, which can be large beside a total.
      store(totals + i, load(totals + i) + two_sum(sum_each(sums + i), sum_each(lost + i)));
    } else {
      store(totals.hi + i, load(totals.hi + i) + sum_each(sums + i));
    }
  }
}

// A width of 0 stands for the triangle on the diagonal.
template <Arithmetic kArithmetic, int kHeight, int kWidth>
void multiply_tile(const Products& job, const Tile& tile, Streams& streams) {
  constexpr bool kCompensated = kArithmetic != Arithmetic::kPlain;
  constexpr bool kHasLow = kArithmetic >= Arithmetic::kWeighted;
  constexpr int kCount = kWidth ? kHeight * kWidth : kHeight * (kHeight + 1) / 2;
  constexpr int kColumns = kWidth ? kWidth : kHeight;
  const double* const left = job.panel + tile.i * kPanelStride;
  const double* const right = kHasLow  ? job.weighted + tile.j * kPanelStride
                              : kWidth ? job.panel + tile.j * kPanelStride
                                       : left;
  const double* const right_low = kHasLow ? job.weighted_low + tile.j * kPanelStride : nullptr;
  const int rows = job.padded_rows;

  Vec anchors[kCount], sums[whole_vectors(kCount)] = {}, lost[whole_vectors(kCount)] = {};
  if constexpr (kCompensated) {
    int n = 0;
    FASTREG_UNROLL
    for (int i = 0; i < kHeight; ++i) {
      const Vec row_bound = splat(job.bounds[tile.i + i] * (rows / kLanes));
      FASTREG_UNROLL
      for (int j = 0; j < kColumns; ++j) {
        if (!kWidth && j > i) continue;
        sums[n] = anchors[n] = anchor_for(row_bound * splat(job.bounds[tile.j + j]));
        ++n;
      }
    }
  }

  std::uintptr_t first_stream = streams.next(left), second_stream = streams.next(left);
  const std::uintptr_t step = streams.step();
  for (int row = 0; row < rows; row += kLanes, first_stream += step, second_stream += step) {
    prefetch_line(first_stream), prefetch_line(second_stream);
    Vec rights[kColumns];
    FASTREG_UNROLL
    for (int j = 0; j < kColumns; ++j) {
      rights[j] = load_once(right + j * kPanelStride + row);
    }
    int n = 0;
    FASTREG_UNROLL
    for (int i = 0; i < kHeight; ++i) {
      Vec a = !kWidth && !kCompensated ? rights[i] : load_once(left + i * kPanelStride + row);
      FASTREG_UNROLL
      for (int j = 0; j < kColumns; ++j) {
        if (!kWidth && j > i) continue;
        const Vec b = rights[j];
        if constexpr (kCompensated) {
          add_compensated(a, b, sums[n], lost[n]);
        } else {
          sums[n] = multiply_add(a, b, sums[n]);
        }
        if constexpr (kHasLow) {
          lost[n] = multiply_add(a, load(right_low + j * kPanelStride + row), lost[n]);
        }
        if constexpr (kArithmetic == Arithmetic::kTwofold) {
          lost[n] = multiply_add(load(job.low + (tile.i + i) * kPanelStride + row), b, lost[n]);
        }
        ++n;
      }
    }
  }

  if constexpr (kCompensated) {
    FASTREG_UNROLL
    for (int n = 0; n < kCount; ++n) sums[n] = sums[n] - anchors[n];
  }
  add_to_totals<kCount, kCompensated>(sums, lost, job.totals + tile.offset);
}

// Only the first triangle can be short, and only the last tiles of a row can be narrow.
template <Arithmetic kArithmetic, int kHeight, int kWidth>
FASTREG_INLINE void dispatch_tile(const Products& job, const Tile& tile, Streams& streams) {
  if constexpr (kWidth > 0) {
    if (tile.i == tile.j || tile.width != kWidth) {
      return dispatch_tile<kArithmetic, kHeight, kWidth - 1>(job, tile, streams);
    }
  } else if constexpr (kHeight > 1) {
    if (tile.height != kHeight) {
      return dispatch_tile<kArithmetic, kHeight - 1, 0>(job, tile, streams);
    }
  }
  multiply_tile<kArithmetic, kHeight, kWidth>(job, tile, streams);
}

template <Arithmetic kArithmetic>
void multiply_block(const Products& job) {
  constexpr TileShape kShape = kArithmetic == Arithmetic::kPlain ? kPlainShape : kCompensatedShape;
  Streams streams(job.ahead, static_cast<int>(job.tiles.size()), job.padded_rows / kLanes);
  for (const Tile& tile : job.tiles) {
    dispatch_tile<kArithmetic, kShape.height, kShape.width>(job, tile, streams);
  }
}

void multiply_compensated(const Products& job) {
  if (job.low) return multiply_block<Arithmetic::kTwofold>(job);
  job.weighted_low ? multiply_block<Arithmetic::kWeighted>(job)
                   : multiply_block<Arithmetic::kCompensated>(job);
}

void settle(double* sums, int count, DDSpan totals) {
  for (int i = 0; i < count; i += kLanes) {
    store(totals + i, load(totals + i) + Twofold{load(sums + i), splat(0.0)});
    store(sums + i, splat(0.0));
  }
}

double weigh(const double* x, const double* w, int padded_rows, double* high, double* low) {
  Vec largest = splat(0.0);
  for (int i = 0; i < padded_rows; i += kLanes) {
    const Vec value = load(x + i), weight = load(w + i), product = value * weight;
    store(high + i, product);
    if (!low) continue;
    store(low + i, product_error(value, weight, product));
    largest = maximum(product * value, largest);
  }
  return lane_max(largest);
}

// The next row often has the same cell. So for plain doubles, whose lost parts add up exactly as a
// rule, only one addition lies between a load and its store.
template <bool kFactors, bool kHasLow>
FASTREG_INLINE void add_to_cell(Twofold values, ConstDDSpan factor, DDSpan cell) {
  if constexpr (kFactors) {
    const Vec high = splat(*factor.hi);
    const Twofold product = two_product(high, values.hi);
    const Vec low = multiply_add(splat(*factor.lo), values.hi, product.lo);
    values = {product.hi, kHasLow ? multiply_add(high, values.lo, low) : low};
  }
  if constexpr (kFactors || kHasLow) return store(cell, load(cell) + values);
  const Twofold sum = two_sum(load(cell.hi), values.hi);
  store(cell, {sum.hi, load(cell.lo) + sum.lo});
}

template <bool kFactors, bool kHasLow>
void scatter_rows(ConstDDSpan panel, int padded_width, const int* codes, ConstDDSpan factors,
                  int padded_rows, DDSpan table) {
  constexpr std::ptrdiff_t kStride = kPanelStride * sizeof(double);
  for (int r = 0; r < padded_rows; r += 2) {
    const int cells[2] = {codes[r], codes[r + 1]};
    for (int j = 0; j < padded_width; j += kLanes) {
      Twofold rows[2];  // the panel's columns are the "rows" of these transposing loads
      const std::size_t at = j * kPanelStride + r;
      load_columns(reinterpret_cast<const char*>(panel.hi + at), kStride, rows[0].hi, rows[1].hi);
      if constexpr (kHasLow) {
        load_columns(reinterpret_cast<const char*>(panel.lo + at), kStride, rows[0].lo, rows[1].lo);
      }
      FASTREG_UNROLL
      for (int i = 0; i < 2; ++i) {
        if (cells[i] < 0) continue;
        add_to_cell<kFactors, kHasLow>(rows[i], kFactors ? factors + (r + i) : factors,
                                       table + (std::size_t(cells[i]) * padded_width + j));
      }
    }
  }
}

void scatter(ConstDDSpan panel, int padded_width, const int* codes, ConstDDSpan factors,
             int padded_rows, DDSpan table) {
  const auto rows = factors.hi
                        ? (panel.lo ? scatter_rows<true, true> : scatter_rows<true, false>)
                        : (panel.lo ? scatter_rows<false, true> : scatter_rows<false, false>);
  rows(panel, padded_width, codes, factors, padded_rows, table);
}

constexpr ProductKernels kProductKernels{kCompensatedShape,
                                         kPlainShape,
                                         multiply_compensated,
                                         multiply_block<Arithmetic::kPlain>,
                                         settle,
                                         weigh,
                                         scatter};
