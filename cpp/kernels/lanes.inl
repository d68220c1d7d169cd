// The solver's L D L' for a system in each lane. It takes no close decision: it drops a column only
// if nothing is left of it, and reports by how much the other pivots clear a floor far above the
// solver's own.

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

// Turns `variances` into the diagonal of A^-1 B A^-1, and returns the trace of A^-1 B. In the basis
// that makes A diagonal, B is well conditioned, so only the change of basis needs two doubles.
Vec sandwich_lanes(const LaneSystems& job, DDSpan middle, ConstDDSpan reciprocals, DDSpan scratch,
                   double* variances) {
  const int first = job.intercept ? 0 : 1, last = job.width - 1;
  for (int at = 0; at < lane_triangle(last); at += kLanes) {
    store(middle + at, load(job.squares + at) + load(job.more_squares + at));
  }
  const auto at = [](int i, int j) {
    return i >= j ? lane_triangle(i) + j * kLanes : lane_triangle(j) + i * kLanes;
  };
  Vec trace = splat(0.0);
  for (int i = last - 1; i >= first; --i) {  // a row of the result needs no later row of B
    for (int j = first; j <= i; ++j) {
      Twofold entry = load(middle + at(i, j));
      for (int m = first; m < i; ++m) {
        entry = add_product(entry, load(job.inverse + at(i, m)), load(middle + at(m, j)));
      }
      store(scratch + j * kLanes, entry);
    }
    for (int j = first; j <= i; ++j) {
      Twofold entry = load(scratch + j * kLanes);
      for (int m = first; m < j; ++m) {
        entry = add_product(entry, load(job.inverse + at(j, m)), load(scratch + m * kLanes));
      }
      const Vec half = entry.hi * load(reciprocals.hi + i * kLanes);
      if (j == i) trace = trace + half;
      store(middle.hi + at(i, j), half * load(reciprocals.hi + j * kLanes));
    }
  }
  for (int m = first; m < last; ++m) {
    const auto share = [&](int i) {
      if (i == m) return splat(1.0);
      return load(m == 0 ? job.constants + i * kLanes : job.inverse.hi + at(i, m));
    };
    Vec variance = splat(0.0);
    for (int i = m; i < last; ++i) {
      Vec sum = splat(0.0);
      for (int j = m; j < i; ++j) sum = multiply_add(load(middle.hi + at(i, j)), share(j), sum);
      sum = multiply_add(load(middle.hi + at(i, i)), share(i), sum + sum);
      variance = multiply_add(sum, share(i), variance);
    }
    store(variances + m * kLanes, variance);
  }
  return trace;
}

void solve_lanes(const LaneSystems& job) {
  const int first = job.intercept ? 0 : 1, last = job.width - 1, row_size = job.width * kLanes;
  const DDSpan lower = job.work, inverse = job.inverse;
  const DDSpan reciprocals = lower + lane_triangle(job.width), reduced = reciprocals + row_size;
  double* const floors = (reduced + row_size).hi;
  double* const variances = (reduced + 2 * row_size).hi;
  const Vec zero = splat(0.0), one = splat(1.0);
  Vec margin = one, poison = zero, explained = zero, rank = zero;
  Twofold pivot, constant;

  for (int j = first; j <= last; ++j) {
    const DDSpan row = lower + lane_triangle(j), combination = inverse + lane_triangle(j);
    pivot = lane_entry(job, j, j);
    const Vec square = pivot.hi;
    Vec floor = lane_floor(job, j, square);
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
    Vec kept = one;
    if (j < last) {
      const Vec size = maximum(pivot.hi, -pivot.hi);
      if (const unsigned gone = not_positive(size - square * load(job.negligible + j * kLanes))) {
        Lanes flags;
        for (int lane = 0; lane < kLanes; ++lane) flags.values[lane] = gone >> lane & 1 ? 0 : 1;
        kept = load(flags.values);
      }
      const Twofold divisor{multiply_add(pivot.hi, kept, one - kept), pivot.lo * kept};
      store(reciprocals + j * kLanes, Twofold{kept, zero} / divisor);
      store(job.kept + j * kLanes, kept);
      rank = rank + kept;
    }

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
    store(job.constants + j * kLanes, constant.hi);
    margin = minimum(multiply_add(pivot.hi - floor, kept, one - kept), margin);
    poison = poison + (pivot.hi - floor) * zero;
    if (j == last) break;

    const Vec reciprocal = load(reciprocals.hi + j * kLanes);
    store(variances + j * kLanes, reciprocal);
    for (int m = first; m < j; ++m) {
      const Vec entry = m == 0 ? constant.hi : load(combination.hi + m * kLanes);
      store(variances + m * kLanes, load(variances + m * kLanes) + entry * entry * reciprocal);
    }
  }

  Vec df = load(job.counts) - rank, divisor = df;
  margin = minimum(df, margin);
  if (job.masses) {
    const Vec mass = load(job.masses);
    divisor = mass - sandwich_lanes(job, lower, reciprocals, reduced, variances);
    df = mass * mass / load(job.masses + kLanes) - rank;
  }
  const Vec deviation = square_root(pivot.hi / divisor);
  const auto square_of = [&](int j) {
    const int at = lane_triangle(j) + j * kLanes;
    return load(job.sums.hi + at) + load(job.more_sums.hi + at);
  };
  Vec correction = zero, terms = zero;
  double* out = job.out + LaneSystems::kCoefficients * kLanes;
  for (int j = first; j < last; ++j, out += LaneSystems::kEach * kLanes) {
    const Vec unit = load(job.units + j * kLanes);
    const Twofold entry = j == 0 ? constant : load(inverse + (lane_triangle(last) + j * kLanes));
    const Twofold value = two_product(entry.hi, unit);
    const Vec error = square_root(load(variances + j * kLanes)) * deviation * unit;
    const Vec rest = zero - multiply_add(entry.lo, unit, value.lo);
    store(out + LaneSystems::kEstimate * kLanes, zero - value.hi);
    store(out + LaneSystems::kError * kLanes, error),
        store(out + LaneSystems::kRest * kLanes, rest);
    if (j > 0) terms = multiply_add(entry.hi * entry.hi, square_of(j), terms);
    const Vec centre = j == 0 ? one : load(job.shifts.hi + j * kLanes);
    correction = correction - (value.lo / unit + entry.lo) * centre;
    // Where decay leaves no degrees of freedom, the errors are not used.
    poison = poison + (job.masses ? value.hi : error) * zero;
  }
  store(job.out + LaneSystems::kMargin * kLanes, margin + poison);
  store(job.out + LaneSystems::kExplained * kLanes, explained);
  store(job.out + LaneSystems::kLeft * kLanes, pivot.hi);
  store(job.out + LaneSystems::kResidualSd * kLanes, deviation * load(job.units + last * kLanes));
  store(job.out + LaneSystems::kCorrection * kLanes, correction * load(job.units));
  store(job.out + LaneSystems::kRank * kLanes, rank);
  store(job.out + LaneSystems::kDf * kLanes, df);
  store(job.out + LaneSystems::kTerms * kLanes, terms);
  store(job.out + LaneSystems::kTotal * kLanes, square_of(last));
}

void add_lane_row(int width, const double* weights, const double* row, ConstDDSpan from,
                  DDSpan to) {
  const Vec weight = load(weights), zero = splat(0.0);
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
