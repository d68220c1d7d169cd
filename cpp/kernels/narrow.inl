// Compensated products of a few columns, in tiles that are fixed at compile time.
//
// Bounds, anchors and totals all stay in their lanes, so a block has next to no upkeep.

// The lower triangle by rows, less its first entry. Column 0 is the constant.
struct NarrowPairs {
  int i[narrow_sums(kMostNarrowColumns)], j[narrow_sums(kMostNarrowColumns)];
};

constexpr NarrowPairs kNarrowPairs = [] {
  NarrowPairs pairs{};
  for (int i = 1, n = 0; i <= kMostNarrowColumns; ++i) {
    for (int j = 0; j <= i; ++j, ++n) pairs.i[n] = i, pairs.j[n] = j;
  }
  return pairs;
}();

// Each tile has two registers a sum, and enough sums to keep the arithmetic busy.
constexpr int narrow_tiles(int columns) {
  constexpr int kMost = kRegisters == 32 ? 12 : 5;
  return (narrow_sums(columns) + kMost - 1) / kMost;
}

// Of each value that is fetched ahead, so many come with the scan and the rest with the tiles.
constexpr int kBytesWhileScanning = 2;

enum class Placing { kInPlace, kMoved, kWithLow };

// Finds a column's extremes and, unless it can stay in place, copies it shifted and scaled.
template <Placing kPlacing>
FASTREG_INLINE void scan_narrow(const NarrowColumn& column, int rows, Vec& least, Vec& most) {
  constexpr int kChains = 4;
  const Vec scale = splat(column.scale), shift = splat(-column.shift * column.scale);
  const double* const values = column.values;
  double *const out = column.room, *const low = column.low;
  const std::uintptr_t ahead = column.ahead;
  Vec lows[kChains], highs[kChains];
  FASTREG_UNROLL
  for (int c = 0; c < kChains; ++c) lows[c] = highs[c] = load(values);
  for (int row = 0; row < rows; row += kChains * kLanes) {
    prefetch_near(ahead + kBytesWhileScanning * row);
    FASTREG_UNROLL
    for (int c = 0; c < kChains; ++c) {
      const int at = row + c * kLanes;
      const Vec value = load_once(values + at), moved = multiply_add(value, scale, shift);
      lows[c] = minimum(value, lows[c]), highs[c] = maximum(value, highs[c]);
      if constexpr (kPlacing == Placing::kMoved) store(out + at, moved);
      if constexpr (kPlacing == Placing::kWithLow) {
        store(DDSpan{out, low} + at, renormalise(moved, load(low + at) * scale));
      }
    }
  }
  least = minimum(minimum(lows[0], lows[1]), minimum(lows[2], lows[3]));
  most = maximum(maximum(highs[0], highs[1]), maximum(highs[2], highs[3]));
}

// Each array starts with the constant.
template <int kColumns>
struct NarrowOperands {
  const double* values[kColumns + 1];
  Vec bounds[kColumns + 1];
};

// The one tile of simple regression may also shift its values, and scan the rows that follow.
enum class Extra { kNone, kScan, kScanAndShift };

template <int kColumns, int kTile, Extra kExtra = Extra::kNone>
void multiply_narrow_tile(const NarrowRows& job, const NarrowOperands<kColumns>& operands) {
  constexpr int kTiles = narrow_tiles(kColumns), kFirst = kTile * narrow_sums(kColumns) / kTiles;
  constexpr int kCount = (kTile + 1) * narrow_sums(kColumns) / kTiles - kFirst;
  constexpr int kFirstFetched = kTile * kColumns / kTiles;
  constexpr int kFetched = (kTile + 1) * kColumns / kTiles - kFirstFetched;
  constexpr bool kScans = kExtra != Extra::kNone;
  constexpr std::ptrdiff_t kFetchedBefore = kScans ? 0 : kBytesWhileScanning;
  Vec anchors[kCount];
  FASTREG_UNROLL
  for (int n = 0; n < kCount; ++n) {
    const int i = kNarrowPairs.i[kFirst + n], j = kNarrowPairs.j[kFirst + n];
    anchors[n] = anchor_for(operands.bounds[i] * operands.bounds[j] * splat(kBlockRows / kLanes));
  }
  ConstDDSpan before = job.before + kFirst * kLanes;
  const DDSpan after = job.after + kFirst * kLanes;
  for (std::ptrdiff_t first = 0; first < job.rows; first += kBlockRows, before = after) {
    Vec sums[kCount], lost[kCount];
    FASTREG_UNROLL
    for (int n = 0; n < kCount; ++n) sums[n] = anchors[n], lost[n] = splat(0.0);
    // There are registers for the extremes of one column, so it scans twice as many rows of that.
    const std::ptrdiff_t scanned = first / kBlockRows % 2;
    const double* later =
        kScans ? job.columns[scanned].values + job.rows + first - scanned * kBlockRows : nullptr;
    double* const extremes = kScans ? job.next_extremes + 2 * kLanes * scanned : nullptr;
    Vec least = splat(HUGE_VAL), most = -least;
    if (kScans && first >= 2 * kBlockRows) least = load(extremes), most = load(extremes + kLanes);
    for (std::ptrdiff_t row = first; row < first + kBlockRows; row += kLanes) {
      FASTREG_UNROLL
      for (int f = 0; f < kFetched; ++f) {
        prefetch_near(job.columns[kFirstFetched + f].ahead + kFetchedBefore * job.rows +
                      (sizeof(double) - kFetchedBefore) * row);
      }
      if constexpr (kScans) {
        const Vec a = load_once(later), b = load_once(later + kLanes);
        least = minimum(b, minimum(a, least)), most = maximum(b, maximum(a, most));
        later += 2 * kLanes;
      }
      Vec values[kColumns + 1] = {splat(1.0)};
      FASTREG_UNROLL
      for (int j = 1; j <= kColumns; ++j) {
        values[j] = load(operands.values[j] + row);
        if (kExtra == Extra::kScanAndShift) values[j] = values[j] - splat(job.columns[j - 1].shift);
      }
      FASTREG_UNROLL
      for (int n = 0; n < kCount; ++n) {
        const int i = kNarrowPairs.i[kFirst + n], j = kNarrowPairs.j[kFirst + n];
        add_compensated(values[i], values[j], sums[n], lost[n]);
      }
    }
    if constexpr (kScans) store(extremes, least), store(extremes + kLanes, most);
    FASTREG_UNROLL
    for (int n = 0; n < kCount; ++n) {
      store(after + n * kLanes, load(before + n * kLanes) + Twofold{sums[n] - anchors[n], lost[n]});
    }
  }
  if constexpr (kTile + 1 < kTiles) multiply_narrow_tile<kColumns, kTile + 1>(job, operands);
}

// Where the totals hold the product of two columns.
constexpr int narrow_place(int i, int j) {
  return ((i > j ? i * (i + 1) / 2 + j : j * (j + 1) / 2 + i) - 1) * kLanes;
}

// Low parts are so small that plain products do for them.
template <int kColumns>
void add_narrow_low(const NarrowRows& job, const NarrowOperands<kColumns>& operands, int i) {
  const double* const low = job.columns[i - 1].low;
  Vec sums[kColumns + 1] = {};
  for (int row = 0; row < job.rows; row += kLanes) {
    const Vec value = load_once(low + row);
    sums[0] = sums[0] + value;
    FASTREG_UNROLL
    for (int j = 1; j <= kColumns; ++j) {
      sums[j] = multiply_add(value, load(operands.values[j] + row), sums[j]);
    }
  }
  FASTREG_UNROLL
  for (int j = 0; j <= kColumns; ++j) {
    double* const total = job.after.lo + narrow_place(i, j);
    store(total, load(total) + (i == j ? sums[j] + sums[j] : sums[j]));
  }
}

template <int kColumns>
bool multiply_narrow(const NarrowRows& job) {
  Vec least[kColumns], most[kColumns];
  NarrowOperands<kColumns> operands;
  operands.values[0] = nullptr, operands.bounds[0] = splat(1.0);
  unsigned outside = 0;
  for (int j = 0; j < kColumns; ++j) {
    const NarrowColumn& column = job.columns[j];
    const bool stays = !column.room || job.next_extremes;
    if (job.is_scanned) {
      least[j] = load(job.next_extremes + 2 * kLanes * j);
      most[j] = load(job.next_extremes + 2 * kLanes * j + kLanes);
    } else if (stays) {
      scan_narrow<Placing::kInPlace>(column, job.rows, least[j], most[j]);
    } else if (column.low) {
      scan_narrow<Placing::kWithLow>(column, job.rows, least[j], most[j]);
    } else {
      scan_narrow<Placing::kMoved>(column, job.rows, least[j], most[j]);
    }
    operands.values[j + 1] = stays ? column.values : column.room;
    outside |=
        not_positive(minimum(least[j] - splat(column.floor), splat(column.ceiling) - most[j]));
    Vec size = maximum(most[j] - splat(column.shift), splat(column.shift) - least[j]);
    if (column.low) size = size + splat(0x1p-52) * maximum(most[j], -least[j]);
    operands.bounds[j + 1] = size * splat(column.scale);
  }
  if (outside) return false;

  if (!job.next_extremes) {
    multiply_narrow_tile<kColumns, 0>(job, operands);
  } else if constexpr (kColumns == 2) {
    job.columns[0].room || job.columns[1].room
        ? multiply_narrow_tile<2, 0, Extra::kScanAndShift>(job, operands)
        : multiply_narrow_tile<2, 0, Extra::kScan>(job, operands);
  }
  Vec total = splat(0.0);
  for (int j = 1; j <= kColumns; ++j) {
    if (job.columns[j - 1].low) add_narrow_low<kColumns>(job, operands, j);
    total = total + load(job.after.hi + narrow_place(j, 0));
  }
  if (not_positive(multiply_add(total, splat(0.0), splat(1.0)))) return false;

  for (int j = 0; j < kColumns; ++j) {
    double* const extremes = job.extremes + 2 * kLanes * j;
    double* const squares = job.squares + kLanes * j;
    store(extremes, minimum(least[j], load(extremes)));
    store(extremes + kLanes, maximum(most[j], load(extremes + kLanes)));
    const Vec bound = operands.bounds[j + 1];
    store(squares, multiply_add(bound * bound, splat(job.rows), load(squares)));
  }
  return true;
}

template <int kColumns = 1>
bool narrow(const NarrowRows& job) {
  if constexpr (kColumns < kMostNarrowColumns) {
    if (job.count != kColumns) return narrow<kColumns + 1>(job);
  }
  return multiply_narrow<kColumns>(job);
}
