// Sums of products over one block.
//
// A compensated product costs four operations. Each lane's sum starts at an anchor, a constant
// large enough to keep it in one binade over the block. The step that an addition really made is
// then an exact subtraction, and a second fused multiply-add gives what that step left out.

enum class Arithmetic { kPlain, kCompensated, kWeighted };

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
    const Twofold block{sum_each(sums + i), kCompensated ? sum_each(lost + i) : splat(0.0)};
    // The low part is of the anchor's rounding, which can be large beside a total.
    const Twofold exact = kCompensated ? two_sum(block.hi, block.lo) : block;
    store(totals + i, load(totals + i) + exact);
  }
}

constexpr int kRowsBetweenFetches = 32;

// A width of 0 stands for the triangle on the diagonal.
template <Arithmetic kArithmetic, int kHeight, int kWidth>
void multiply_tile(const Products& job, const Tile& tile, Fetcher& shared_fetcher) {
  constexpr bool kCompensated = kArithmetic != Arithmetic::kPlain;
  constexpr int kCount = kWidth ? kHeight * kWidth : kHeight * (kHeight + 1) / 2;
  constexpr int kColumns = kWidth ? kWidth : kHeight;
  const double* const left = job.panel + tile.i * kPanelStride;
  const double* const right = job.weighted + tile.j * kPanelStride;
  const double* const right_low =
      kArithmetic == Arithmetic::kWeighted ? job.weighted_low + tile.j * kPanelStride : nullptr;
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

  Fetcher fetcher = shared_fetcher;
  for (int row = 0; row < rows;) {
    fetcher.turn();
    const int stop = std::min(rows, row + kRowsBetweenFetches);
    for (; row < stop; row += kLanes) {
      int n = 0;
      FASTREG_UNROLL
      for (int i = 0; i < kHeight; ++i) {
        const Vec a = load(left + i * kPanelStride + row);
        FASTREG_UNROLL
        for (int j = 0; j < kColumns; ++j) {
          if (!kWidth && j > i) continue;
          const Vec b = load(right + j * kPanelStride + row);
          if constexpr (kCompensated) {
            add_compensated(a, b, sums[n], lost[n]);
          } else {
            sums[n] = multiply_add(a, b, sums[n]);
          }
          if constexpr (kArithmetic == Arithmetic::kWeighted) {
            lost[n] = multiply_add(a, load(right_low + j * kPanelStride + row), lost[n]);
          }
          ++n;
        }
      }
    }
  }
  shared_fetcher = fetcher;

  if constexpr (kCompensated) {
    FASTREG_UNROLL
    for (int n = 0; n < kCount; ++n) sums[n] = sums[n] - anchors[n];
  }
  add_to_totals<kCount, kCompensated>(sums, lost, job.totals + tile.offset);
}

// Only the first triangle can be short, and only the last tile of a row can be narrow.
template <Arithmetic kArithmetic, int kHeight, int kWidth>
FASTREG_INLINE void dispatch_tile(const Products& job, const Tile& tile, Fetcher& fetcher) {
  if constexpr (kWidth > 0) {
    if (tile.i == tile.j || tile.width != kWidth) {
      return dispatch_tile<kArithmetic, kHeight, kWidth - 1>(job, tile, fetcher);
    }
  } else if constexpr (kHeight > 1) {
    if (tile.height != kHeight) {
      return dispatch_tile<kArithmetic, kHeight - 1, 0>(job, tile, fetcher);
    }
  }
  multiply_tile<kArithmetic, kHeight, kWidth>(job, tile, fetcher);
}

template <Arithmetic kArithmetic>
void multiply_block(const Products& job) {
  constexpr TileShape kShape = kArithmetic == Arithmetic::kPlain ? kPlainShape : kCompensatedShape;
  const int turns_per_tile = (job.padded_rows - 1) / kRowsBetweenFetches + 1;
  Fetcher fetcher(job.ahead, static_cast<int>(job.tiles.size()) * turns_per_tile);
  for (const Tile& tile : job.tiles) {
    dispatch_tile<kArithmetic, kShape.height, kShape.width>(job, tile, fetcher);
  }
}

void multiply_compensated(const Products& job) {
  job.weighted_low ? multiply_block<Arithmetic::kWeighted>(job)
                   : multiply_block<Arithmetic::kCompensated>(job);
}

// The five sums of simple regression, with no panel.
template <bool kShifted>
FASTREG_INLINE void multiply_simple_block(const double* x, const double* y, const double* shifts,
                                          const double* bounds, DDSpan totals) {
  constexpr int kCount = 6;  // in a tile's order: 1, x, xx, y, xy, yy
  constexpr int kLeft[kCount] = {0, 1, 1, 2, 2, 2}, kRight[kCount] = {0, 0, 1, 0, 1, 2};
  constexpr std::uintptr_t kAhead = kSimpleRows * sizeof(double);
  Vec anchors[kCount], sums[whole_vectors(kCount)] = {}, lost[whole_vectors(kCount)] = {};
  FASTREG_UNROLL
  for (int n = 1; n < kCount; ++n) {
    const double bound = bounds[kLeft[n]] * bounds[kRight[n]] * (kBlockRows / kLanes);
    sums[n] = anchors[n] = anchor_for(splat(bound));
  }
  const Vec x_shift = splat(shifts[1]), y_shift = splat(shifts[2]);
  for (int line = 0; line < kBlockRows; line += kPadding) {
    prefetch_line(reinterpret_cast<std::uintptr_t>(x + line) + kAhead);
    prefetch_line(reinterpret_cast<std::uintptr_t>(y + line) + kAhead);
    FASTREG_UNROLL
    for (int row = 0; row < kPadding; row += kLanes) {
      Vec values[] = {splat(1.0), load(x + line + row), load(y + line + row)};
      if constexpr (kShifted) values[1] = values[1] - x_shift, values[2] = values[2] - y_shift;
      FASTREG_UNROLL
      for (int n = 1; n < kCount; ++n) {
        add_compensated(values[kLeft[n]], values[kRight[n]], sums[n], lost[n]);
      }
    }
  }
  sums[0] = splat(kBlockRows / kLanes);
  FASTREG_UNROLL
  for (int n = 1; n < kCount; ++n) sums[n] = sums[n] - anchors[n];
  add_to_totals<kCount, true>(sums, lost, totals);
}

void multiply_simple(const double* x, const double* y, const double* shifts, const double* bounds,
                     DDSpan totals) {
  for (int row = 0; row < kSimpleRows; row += kBlockRows) {
    if (shifts[1] != 0 || shifts[2] != 0) {
      multiply_simple_block<true>(x + row, y + row, shifts, bounds, totals);
    } else {
      multiply_simple_block<false>(x + row, y + row, shifts, bounds, totals);
    }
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

template <int kVectors>
FASTREG_INLINE void combine_rows(const double* panel, const double* coefficients, int columns,
                                 Vec anchor, double* out) {
  Vec sums[kVectors], lost[kVectors] = {};
  FASTREG_UNROLL
  for (int v = 0; v < kVectors; ++v) sums[v] = anchor;
  for (int j = 0; j < columns; ++j) {
    const Vec coefficient = splat(coefficients[j]);
    FASTREG_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      add_compensated(coefficient, load(panel + j * kPanelStride + v * kLanes), sums[v], lost[v]);
    }
  }
  FASTREG_UNROLL
  for (int v = 0; v < kVectors; ++v) store(out + v * kLanes, (sums[v] - anchor) + lost[v]);
}

void combine(const double* panel, const double* coefficients, int columns, int padded_rows,
             double bound, double* out, Ahead ahead) {
  const Vec anchor = anchor_for(splat(bound));
  Fetcher fetcher(ahead, padded_rows / (4 * kLanes));
  int i = 0;
  for (; i + 4 * kLanes <= padded_rows; i += 4 * kLanes) {
    fetcher.turn();
    combine_rows<4>(panel + i, coefficients, columns, anchor, out + i);
  }
  for (; i < padded_rows; i += kLanes) {
    combine_rows<1>(panel + i, coefficients, columns, anchor, out + i);
  }
}

FASTREG_INLINE void add_to_cell(Vec values, int row, int column, int padded_width, const int* codes,
                                ConstDDSpan factors, DDSpan table) {
  if (codes[row] < 0) return;
  const DDSpan at = table + (static_cast<std::size_t>(codes[row]) * padded_width + column);
  const Twofold sum = load(at);
  if (factors.hi) return store(at, add_product(sum, splat(factors[row]), {values, splat(0.0)}));
  const Twofold high = two_sum(sum.hi, values);
  store(at, renormalise(high.hi, high.lo + sum.lo));
}

void scatter(const double* panel, int padded_width, const int* codes, ConstDDSpan factors,
             int padded_rows, DDSpan table) {
  for (int r = 0; r < padded_rows; r += 2) {
    for (int j = 0; j < padded_width; j += kLanes) {
      Vec row, next_row;  // the panel's columns are the "rows" of this transposing load
      load_columns(reinterpret_cast<const char*>(panel + j * kPanelStride + r),
                   kPanelStride * sizeof(double), row, next_row);
      add_to_cell(row, r, j, padded_width, codes, factors, table);
      add_to_cell(next_row, r + 1, j, padded_width, codes, factors, table);
    }
  }
}

constexpr ProductKernels kProductKernels{kCompensatedShape,
                                         kPlainShape,
                                         multiply_compensated,
                                         multiply_block<Arithmetic::kPlain>,
                                         multiply_simple,
                                         weigh,
                                         combine,
                                         scatter};
