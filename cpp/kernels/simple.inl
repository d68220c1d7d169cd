// The five sums of simple regression, with no panel.
//
// The same loop finds the ranges of the rows that come next, so that memory is never idle.

struct LaneRange {
  Vec low, high;
};

// There are registers for the extremes of one column only, so it scans twice as many rows of that.
template <bool kShifted>
FASTREG_INLINE void multiply_simple_block(const SimpleRows& job, int first, const double* later,
                                          LaneRange& next, DDSpan totals) {
  constexpr int kCount = 6;  // in a tile's order: 1, x, xx, y, xy, yy
  constexpr int kLeft[kCount] = {0, 1, 1, 2, 2, 2}, kRight[kCount] = {0, 0, 1, 0, 1, 2};
  constexpr std::uintptr_t kAhead = 2 * kSimpleRows * sizeof(double);
  const double bounds[] = {1, job.bounds[0], job.bounds[1]};
  Vec anchors[kCount], sums[whole_vectors(kCount)] = {}, lost[whole_vectors(kCount)] = {};
  FASTREG_UNROLL
  for (int n = 1; n < kCount; ++n) {
    const double bound = bounds[kLeft[n]] * bounds[kRight[n]] * (kBlockRows / kLanes);
    sums[n] = anchors[n] = anchor_for(splat(bound));
  }
  Vec low = next.low, high = next.high;
  for (int row = first; row < first + kBlockRows; row += kLanes, later += 2 * kLanes) {
    FASTREG_UNROLL
    for (int i = 0; i < 2 * kLanes; i += kLanes) {
      const Vec value = load_once(later + i);
      low = minimum(value, low), high = maximum(value, high);
    }
    Vec values[3] = {splat(1.0)};
    FASTREG_UNROLL
    for (int j = 0; j < 2; ++j) {
      prefetch_line(reinterpret_cast<std::uintptr_t>(job.columns[j] + row) + kAhead);
      values[j + 1] = load_once(job.columns[j] + row);
      if constexpr (kShifted) values[j + 1] = values[j + 1] - splat(job.shifts[j]);
    }
    FASTREG_UNROLL
    for (int n = 1; n < kCount; ++n) {
      add_compensated(values[kLeft[n]], values[kRight[n]], sums[n], lost[n]);
    }
  }
  next = {low, high};
  sums[0] = splat(kBlockRows / kLanes);
  FASTREG_UNROLL
  for (int n = 1; n < kCount; ++n) sums[n] = sums[n] - anchors[n];
  add_to_totals<kCount, true>(sums, lost, totals);
}

template <bool kShifted>
bool multiply_simple_rows(const SimpleRows& job, DDSpan totals, Range* next_ranges) {
  constexpr int kSize = whole_vectors(6);
  double high[kSize], low[kSize];
  std::copy_n(totals.hi, kSize, high), std::copy_n(totals.lo, kSize, low);
  LaneRange next[2] = {{splat(HUGE_VAL), splat(-HUGE_VAL)}, {splat(HUGE_VAL), splat(-HUGE_VAL)}};
  for (int block = 0; block < kSimpleRows / kBlockRows; ++block) {
    const int j = block % 2;
    const double* const later = job.columns[j] + job.next + (block - j) * kBlockRows;
    multiply_simple_block<kShifted>(job, block * kBlockRows, later, next[j], {high, low});
  }
  if (std::isnan(high[4])) return false;
  std::copy_n(high, kSize, totals.hi), std::copy_n(low, kSize, totals.lo);
  for (int j = 0; j < 2; ++j)
    next_ranges[j] = {lane_min(next[j].low), lane_max(next[j].high), true};
  return true;
}

bool multiply_simple(const SimpleRows& job, DDSpan totals, Range* next_ranges) {
  return job.shifts[0] != 0 || job.shifts[1] != 0
             ? multiply_simple_rows<true>(job, totals, next_ranges)
             : multiply_simple_rows<false>(job, totals, next_ranges);
}
