// From raw columns to the panel that plain products read, in one sweep.
//
// The sweep goes across all the columns a few vectors of rows at a time. So the residual's sums
// stay in registers, and their arithmetic hides the wait for the input.

constexpr int kStripVectors = kRegisters / 4, kStripRows = kStripVectors * kLanes;

template <bool kStrided>
FASTREG_INLINE void load_strip(const PackedColumn& column, std::ptrdiff_t row, double* spare,
                               Vec* values) {
  const std::ptrdiff_t stride = kStrided ? column.stride : sizeof(double);
  const char* source = column.source + row * stride;
  if (kStrided && column.is_strided) {
    FASTREG_UNROLL
    for (int v = 0; v < kStripVectors; ++v, source += kLanes * stride) {
      Vec second;
      load_columns(source, stride, values[v], second);
      store(spare + v * kLanes, second);
    }
  } else {
    FASTREG_UNROLL
    for (int v = 0; v < kStripVectors; ++v) {
      values[v] = load(reinterpret_cast<const double*>(source) + v * kLanes);
    }
  }
}

FASTREG_INLINE Vec sizes_of(const double* extremes, std::size_t column) {
  const double* const lows = extremes + 2 * kLanes * column;
  return maximum(maximum(-load(lows), load(lows + kLanes)), splat(0.0));
}

// Adds the residuals to `total`, and keeps their largest size.
template <bool kWeighted, bool kStrided>
FASTREG_INLINE void pack_strip(const Packing& job, int row, Vec anchor, Twofold start, Vec& total,
                               Vec& largest) {
  constexpr int kRowsPerFetch = 8, kWidestAlternating = 24;
  double *const roots = job.panel + row, *const spare = job.spare;
  Vec sums[kStripVectors], lost[kStripVectors];
  FASTREG_UNROLL
  for (int v = 0; v < kStripVectors; ++v) {
    sums[v] = start.hi, lost[v] = start.lo;
    store(roots + v * kLanes,
          kWeighted ? square_root(load(job.weights + row + v * kLanes)) : splat(1.0));
  }
  // A subtraction in disguise goes to the multipliers, which have less to do here than the adders.
  const Vec one = splat(job.one);
  const double* const all_earlier = row == 0 ? job.earlier : job.extremes;
  const int last = static_cast<int>(job.columns.size()) - 1;
  // Even steps from column to column send the CPU's prefetcher past the last, which may cost a few
  // columns half their speed. So those are taken from both ends in turn.
  const bool alternates = !kStrided && last <= kWidestAlternating;
  for (int turn = 0; turn < last; ++turn) {
    const int j = !alternates ? 1 + turn : turn % 2 ? last - turn / 2 : 1 + turn / 2;
    const PackedColumn& column = job.columns[j];
    double *const out = roots + j * kPanelStride, *const extremes = job.extremes + 2 * kLanes * j;
    const double* const earlier = all_earlier + 2 * kLanes * j;
    for (int line = 0; line < kStripRows; line += kRowsPerFetch) {
      prefetch_near(column.ahead + (row + line) * sizeof(double));
    }
    Vec values[kStripVectors];
    load_strip<kStrided>(column, row, spare, values);
    Vec low = load(earlier), high = load(earlier + kLanes);
    for (const Vec value : values) low = minimum(value, low), high = maximum(value, high);
    store(extremes, low), store(extremes + kLanes, high);
    const Vec minus_centre = splat(-column.centre), coefficient = splat(column.coefficient);
    FASTREG_UNROLL
    for (int v = 0; v < kStripVectors; ++v) {
      const Vec centred = multiply_add(values[v], one, minus_centre);
      store(out + v * kLanes, kWeighted ? centred * load(roots + v * kLanes) : centred);
      add_compensated(coefficient, values[v], sums[v], lost[v]);
    }
  }
  FASTREG_UNROLL
  for (int v = 0; v < kStripVectors; ++v) {
    Vec residual = (sums[v] - anchor) + lost[v];
    if constexpr (kWeighted) residual = residual * load(roots + v * kLanes);
    store(roots + last * kPanelStride + v * kLanes, residual);
    total = total + residual, largest = maximum(maximum(residual, -residual), largest);
  }
}

template <bool kWeighted, bool kStrided>
Packed pack_block(const Packing& job) {
  const double constant = job.columns[0].coefficient;
  const Vec anchor = anchor_for(splat(job.bound));
  const Twofold start = two_sum(anchor, splat(constant));
  Vec total = splat(0.0), largest = total, bound = splat(std::abs(constant));
  for (int row = 0; row < job.rows; row += kStripRows) {
    pack_strip<kWeighted, kStrided>(job, row, anchor, start, total, largest);
  }
  for (std::size_t j = 1; j < job.columns.size(); ++j) {
    bound = bound + splat(std::abs(job.columns[j].coefficient)) * sizes_of(job.extremes, j);
  }
  return {lane_max(bound), lane_max(largest), std::isfinite(lane_sum(total))};
}

Packed pack(const Packing& job) {
  if (job.spare) return job.weights ? pack_block<true, true>(job) : pack_block<false, true>(job);
  return job.weights ? pack_block<true, false>(job) : pack_block<false, false>(job);
}

void combine(const Combination& job) {
  const auto terms = job.terms.subspan(1);
  const double constant = job.terms[0].coefficient;
  Vec bound = splat(std::abs(constant));
  for (const auto& [j, coefficient] : terms) {
    bound = multiply_add(splat(std::abs(coefficient)), sizes_of(job.extremes, j), bound);
  }
  const Vec anchor = anchor_for(splat(lane_max(bound)));
  const Twofold start = two_sum(anchor, splat(constant));
  for (int row = 0; row < job.rows; row += kStripRows) {
    Vec sums[kStripVectors], lost[kStripVectors];
    FASTREG_UNROLL
    for (int v = 0; v < kStripVectors; ++v) sums[v] = start.hi, lost[v] = start.lo;
    for (const auto& [j, coefficient] : terms) {
      const double* const values = reinterpret_cast<const double*>(job.columns[j].source) + row;
      FASTREG_UNROLL
      for (int v = 0; v < kStripVectors; ++v) {
        add_compensated(splat(coefficient), load_once(values + v * kLanes), sums[v], lost[v]);
      }
    }
    FASTREG_UNROLL
    for (int v = 0, at = row; v < kStripVectors; ++v, at += kLanes) {
      store(job.out + at, ((sums[v] - anchor) + lost[v]) * load(job.roots + at));
    }
  }
}
