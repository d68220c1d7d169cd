// The solver's L D L' for a system in each lane. It takes no decision: it keeps every column, and
// reports by how much the pivots clear a floor far above the solver's own.

constexpr int lane_triangle(int row) { return row * (row + 1) / 2 * kLanes; }

FASTREG_INLINE Twofold lane_entry(const LaneSystems& job, int i, int j) {
  const int at = lane_triangle(i) + j * kLanes;
  return load(job.sums + at) + load(job.more_sums + at);
}

// A column's share in the floor: more than its input's rounding, and so far above the error of the
// sums that a pivot which clears it has all its digits. It also bars sizes near over- or underflow.
FASTREG_INLINE Vec lane_floor(const LaneSystems& job, int j, Vec square) {
  const int at = j * kLanes;
  const Vec shift = load(job.shifts.hi + at), epsilon = load(job.epsilons + at);
  const Vec weight = load(job.sums.hi) + load(job.more_sums.hi);
  const Vec input = splat(8.0) * epsilon * epsilon * (square + shift * shift * weight);
  const Vec sums = (load(job.noise + at) + square * splat(0x1p-99)) * splat(0x1p44 * job.width);
  return input + sums + splat(0x1p-500) + square * splat(0x1p-500) * square;
}

void solve_lanes(const LaneSystems& job) {
  const int first = job.intercept ? 0 : 1, last = job.width - 1, row_size = job.width * kLanes;
  const DDSpan lower = job.work, inverse = lower + lane_triangle(job.width);
  const DDSpan reciprocals = inverse + lane_triangle(job.width), reduced = reciprocals + row_size;
  double* const floors = (reduced + row_size).hi;
  double* const variances = (reduced + 2 * row_size).hi;
  const Vec zero = splat(0.0);
  Vec margin = splat(1.0), poison = zero, explained = zero;
  Twofold pivot, constant;

  for (int j = first; j <= last; ++j) {
    const DDSpan row = lower + lane_triangle(j), combination = inverse + lane_triangle(j);
    pivot = lane_entry(job, j, j);
    Vec floor = lane_floor(job, j, pivot.hi);
    store(floors + j * kLanes, floor);
    explained = zero;
    for (int i = first; i < j; ++i) {
      Twofold entry = lane_entry(job, j, i);
      for (int m = first * kLanes; m < i * kLanes; m += kLanes) {
        entry = add_product(entry, load(lower + (lane_triangle(i) + m)), load(reduced + m));
      }
      const Twofold factor = -entry * load(reciprocals + i * kLanes);  // minus the entry of L
      store(reduced + i * kLanes, entry), store(row + i * kLanes, factor);
      pivot = add_product(pivot, factor, entry);
      if (i > 0) explained = explained - factor.hi * entry.hi;
    }
    if (j < last) store(reciprocals + j * kLanes, splat(DD{1}) / pivot);

    // The column less its fit on the earlier ones, and that combination's value at x = 0.
    constant = j == 0 ? splat(DD{1}) : -load(job.shifts + j * kLanes);
    for (int m = first; m < j; ++m) {
      Twofold entry = load(row + m * kLanes);
      for (int i = m + 1; i < j; ++i) {
        const Twofold earlier = load(inverse + (lane_triangle(i) + m * kLanes));
        entry = add_product(entry, load(row + i * kLanes), earlier);
      }
      store(combination + m * kLanes, entry);
      floor = floor + entry.hi * entry.hi * load(floors + m * kLanes);
      constant =
          m == 0 ? constant + entry : add_product(constant, -entry, load(job.shifts + m * kLanes));
    }
    margin = minimum(pivot.hi - floor, margin);
    poison = poison + (pivot.hi - floor) * zero;
    if (j == last) break;

    const Vec reciprocal = load(reciprocals.hi + j * kLanes);
    store(variances + j * kLanes, reciprocal);
    for (int m = first; m < j; ++m) {
      const Vec entry = m == 0 ? constant.hi : load(combination.hi + m * kLanes);
      store(variances + m * kLanes, load(variances + m * kLanes) + entry * entry * reciprocal);
    }
  }

  const Vec deviation = square_root(pivot.hi / load(job.df_residual));
  double* out = job.out + LaneSystems::kCoefficients * kLanes;
  for (int j = first; j < last; ++j, out += 2 * kLanes) {
    const Vec unit = load(job.units + j * kLanes);
    const Vec entry = j == 0 ? constant.hi : load(inverse.hi + lane_triangle(last) + j * kLanes);
    const Vec error = square_root(load(variances + j * kLanes)) * deviation * unit;
    store(out, zero - entry * unit), store(out + kLanes, error);
    poison = poison + error * zero;
  }
  store(job.out + LaneSystems::kMargin * kLanes, margin + poison);
  store(job.out + LaneSystems::kExplained * kLanes, explained);
  store(job.out + LaneSystems::kLeft * kLanes, pivot.hi);
  store(job.out + LaneSystems::kResidualSd * kLanes, deviation * load(job.units + last * kLanes));
}

void add_lane_row(int width, const double* row, ConstDDSpan from, DDSpan to) {
  const Vec weight = load(row), zero = splat(0.0);
  store(to, load(from) + Twofold{weight, zero});
  for (int i = 1, at = kLanes; i < width; ++i) {
    const Twofold weighted = two_product(weight, load(row + i * kLanes));
    store(to + at, load(from + at) + weighted);
    at += kLanes;
    for (int j = 1; j <= i; ++j, at += kLanes) {
      const Vec value = load(row + j * kLanes);
      const Twofold product = two_product(weighted.hi, value);
      store(to + at,
            load(from + at) + Twofold{product.hi, multiply_add(weighted.lo, value, product.lo)});
    }
  }
}

// Notes the range and fractions of a vector of values, and returns them about their shifts.
FASTREG_INLINE Twofold note_in_tally(Vec value, double* tally, int padded) {
  double *const least = tally + TallyShape::kMin * padded, *const most =
                                                               tally + TallyShape::kMax * padded;
  double* const fractions = tally + TallyShape::kFraction * padded;
  const Vec no_fractions = splat(0x1p52), size = minimum(maximum(value, -value), no_fractions);
  const Vec fraction = ((size + no_fractions) - no_fractions) - size;
  const Twofold shifted = two_sum(value, -load(tally + TallyShape::kShift * padded));
  store(least, minimum(value, load(least))), store(most, maximum(value, load(most)));
  store(fractions, maximum(maximum(fraction, -fraction), load(fractions)));
  return shifted;
}

// In two passes over a few rows, which keeps the chains of dependent operations short.
template <int kPadded>
void tally_rows(TallyShape shape, const double* rows, const std::int32_t* codes, int count,
                double* tallies) {
  constexpr int kAtOnce = 16;
  const int size = shape.size();
  double high[kAtOnce * kPadded], low[kAtOnce * kPadded];
  const DDSpan shifted{high, low};
  for (; count > 0; count -= kAtOnce, codes += kAtOnce, rows += kAtOnce * kPadded) {
    const int now = std::min(count, kAtOnce);
    for (int r = 0; r < now; ++r) {
      for (int j = 0; j < kPadded && codes[r] >= 0; j += kLanes) {
        const int at = r * kPadded + j;
        store(shifted + at, note_in_tally(load(rows + at), tallies + codes[r] * size + j, kPadded));
      }
    }
    for (int r = 0; r < now; ++r) {
      if (r + kAtOnce < count && codes[r + kAtOnce] >= 0) {
        for (int at = 0; at < size; at += 8)
          prefetch_line(tallies + codes[r + kAtOnce] * size + at);
      }
      for (int j = 0; j < kPadded && codes[r] >= 0; j += kLanes) {
        double* const start = tallies + codes[r] * size + TallyShape::kSums * kPadded + j;
        const Twofold values = load(shifted + (r * kPadded + j));
        DDSpan sums{start, start + kPadded};
        store(sums, load(sums) + values);
        for (int i = 0; i < shape.columns && i < j + kLanes; ++i) {
          sums = sums + 2 * kPadded;
          store(sums, add_product(load(sums), splat(shifted[r * kPadded + i]), values));
        }
      }
    }
  }
}

void tally(TallyShape shape, const double* rows, const std::int32_t* codes, int count,
           double* tallies) {
  constexpr int kNarrow = std::max(kLanes, 4);
  (shape.padded == kNarrow ? tally_rows<kNarrow> : tally_rows<8>)(shape, rows, codes, count,
                                                                  tallies);
}

constexpr LaneKernels kLaneKernels{solve_lanes, add_lane_row, tally};
