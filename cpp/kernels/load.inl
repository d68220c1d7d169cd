// From users' columns into the panel.

struct RangeTracker {
  Vec low, high, sum;  // NaN and infinity carry into the sum
};

FASTREG_INLINE RangeTracker no_range() { return {splat(HUGE_VAL), splat(-HUGE_VAL), splat(0.0)}; }

FASTREG_INLINE void track(RangeTracker& range, Vec values) {
  range = {minimum(values, range.low), maximum(values, range.high), range.sum + values};
}

FASTREG_INLINE RangeTracker joined(RangeTracker a, RangeTracker b) {
  return {minimum(a.low, b.low), maximum(a.high, b.high), a.sum + b.sum};
}

// `values` from `start` on are those that no vector covered.
FASTREG_INLINE Range finish(RangeTracker tracker, const double* values, int start, int count) {
  for (int i = start; i < count; ++i) track(tracker, splat(values[i]));
  return {lane_min(tracker.low), lane_max(tracker.high), std::isfinite(lane_sum(tracker.sum))};
}

template <class T>
FASTREG_INLINE T read(const char* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <bool kCopy>
FASTREG_INLINE Range scan_doubles(const double* values, int count, double* out) {
  constexpr int kChains = 4;
  RangeTracker chains[kChains] = {no_range(), no_range(), no_range(), no_range()};
  int i = 0;
  for (; i + kChains * kLanes <= count; i += kChains * kLanes) {
    FASTREG_UNROLL
    for (int chain = 0; chain < kChains; ++chain) {
      const Vec loaded = load(values + i + chain * kLanes);
      track(chains[chain], loaded);
      if constexpr (kCopy) store(out + i + chain * kLanes, loaded);
    }
  }
  if (kCopy && i < count) std::memcpy(out + i, values + i, (count - i) * sizeof(double));
  const RangeTracker all = joined(joined(chains[0], chains[1]), joined(chains[2], chains[3]));
  return finish(all, kCopy ? out : values, i, count);
}

Range scan(const double* values, int count) { return scan_doubles<false>(values, count, nullptr); }

struct Half {
  std::uint16_t bits;
};
struct Flag {
  std::uint8_t byte;
};

template <class T>
FASTREG_INLINE double to_double(T value, double origin) {
  if constexpr (std::is_same_v<T, Flag>) {
    return value.byte != 0;
  } else if constexpr (std::is_same_v<T, Half>) {
    const std::uint64_t size = value.bits & 0x7fff;
    const double special = size == 0x7c00 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
    const double result = size >= 0x7c00 ? special : std::bit_cast<double>(size << 42) * 0x1p1008;
    return value.bits >> 15 ? -result : result;
  } else if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
    // Each half goes into the mantissa of a constant: exact, and it vectorises everywhere.
    constexpr std::uint64_t kSign = std::is_signed_v<T> ? 0x80000000 : 0;
    const auto bits = static_cast<std::uint64_t>(value);
    const double high = std::bit_cast<double>((bits >> 32) ^ (0x4530000000000000 | kSign));
    const double low = std::bit_cast<double>((bits & 0xffffffff) | 0x4330000000000000);
    return (high - (0x1p84 + kSign * 0x1p32 + 0x1p52 + origin)) + low;
  } else {
    return static_cast<double>(value);
  }
}

template <class T>
void convert(const ColumnView& column, RowSpan rows, double origin, double* __restrict out) {
  const std::ptrdiff_t stride = column.stride;
  const int count = static_cast<int>(rows.count);
  const char* const data = column.data;
  if (column.byte_swapped) {
    for (int i = 0; i < count; ++i) {
      char bytes[sizeof(T)];
      for (std::size_t b = 0; b < sizeof(T); ++b)
        bytes[sizeof(T) - 1 - b] = data[rows[i] * stride + b];
      out[i] = to_double(read<T>(bytes), origin);
    }
  } else if (rows.index) {
    const std::int64_t* const index = rows.index + rows.first;
    for (int i = 0; i < count; ++i) out[i] = to_double(read<T>(data + index[i] * stride), origin);
  } else if (const char* first = data + rows.first * stride; stride == sizeof(T)) {
    for (int i = 0; i < count; ++i) out[i] = to_double(read<T>(first + i * sizeof(T)), origin);
  } else {
    for (int i = 0; i < count; ++i) out[i] = to_double(read<T>(first + i * stride), origin);
  }
}

// In the order of Type.
constexpr decltype(&convert<double>) kConverters[] = {
    convert<double>,        convert<float>,         convert<Half>,          convert<long double>,
    convert<std::int64_t>,  convert<std::int32_t>,  convert<std::int16_t>,  convert<std::int8_t>,
    convert<std::uint64_t>, convert<std::uint32_t>, convert<std::uint16_t>, convert<std::uint8_t>,
    convert<Flag>};

void blank_missing(const ColumnView& column, RowSpan rows, double* out) {
  if (column.missing_stride == 1 && !rows.index) {
    char any = 0;
    for (int i = 0; i < rows.count; ++i) any |= column.missing[rows.first + i];
    if (!any) return;
  }
  for (int i = 0; i < rows.count; ++i) {
    if (column.missing[rows[i] * column.missing_stride]) {
      out[i] = std::numeric_limits<double>::quiet_NaN();
    }
  }
}

// Says whether all the codes were in range. If not, the result is of no use.
bool indicate_valid(const ColumnView& column, int count, double* codes) {
  const Vec level = splat(column.level), one = splat(1.0), zero = splat(0.0);
  const Vec last = splat(column.levels - 1);
  Vec beyond = zero;
  for (int i = 0; i < count; i += kLanes) {
    const Vec code = load(codes + i), gap = code - level;
    beyond = maximum(code * (code - last), beyond);
    store(codes + i, maximum(multiply_add(gap, -gap, one), zero));
  }
  return !not_positive(one - beyond);
}

FASTREG_INLINE void convert_about(const ColumnView& column, RowSpan rows, double origin,
                                  double* out) {
  kConverters[static_cast<int>(column.type)](column, rows, origin, out);
  if (const int count = static_cast<int>(rows.count);
      column.levels && (count % kLanes != 0 || !indicate_valid(column, count, out))) {
    kConverters[static_cast<int>(column.type)](column, rows, origin, out);
    for (double& code : std::span(out, count)) {
      code = code < 0 ? NAN : code >= column.levels ? HUGE_VAL : code == column.level;
    }
  }
  if (column.missing) blank_missing(column, rows, out);
}

void convert_column(const ColumnView& column, RowSpan rows, double* out) {
  convert_about(column, rows, 0, out);
}

Range load_column(const ColumnView& column, RowSpan rows, double origin, double* out) {
  const int count = static_cast<int>(rows.count);
  if (column.is_contiguous_double() && !rows.index) {
    return scan_doubles<true>(reinterpret_cast<const double*>(column.data) + rows.first, count,
                              out);
  }
  convert_about(column, rows, origin, out);
  return scan(out, count);
}

template <bool kScan>
void load_pair(const ColumnView& first, RowSpan rows, double* out, Range* ranges) {
  const std::ptrdiff_t stride = first.stride;
  const char* const data = first.data + rows.first * stride;
  const int count = static_cast<int>(rows.count), covered = count / kLanes * kLanes;
  double* const second = out + kPanelStride;
  RangeTracker left_range = no_range(), right_range = no_range();
  for (int i = 0; i < covered; i += kLanes) {
    Vec left, right;
    load_columns(data + i * stride, stride, left, right);
    store(out + i, left), store(second + i, right);
    if constexpr (kScan) track(left_range, left), track(right_range, right);
  }
  for (int i = covered; i < count; ++i) {
    out[i] = read<double>(data + i * stride);
    second[i] = read<double>(data + i * stride + sizeof(double));
  }
  if (!kScan) return;
  ranges[0] = finish(left_range, out, covered, count);
  ranges[1] = finish(right_range, second, covered, count);
}

void convert_pair(const ColumnView& first, RowSpan rows, double* out) {
  load_pair<false>(first, rows, out, nullptr);
}

int find_unused(const double* values, const double* weights, int padded_count, int* rows) {
  int count = 0;
  for (int i = 0; i < padded_count; i += kLanes) {
    // The weight, or NaN where the value is not finite.
    const Vec weight = multiply_add(load(values + i), splat(0.0), load(weights + i));
    for (unsigned lanes = not_positive(weight); lanes; lanes &= lanes - 1) {
      rows[count++] = i + std::countr_zero(lanes);
    }
  }
  return count;
}

// NaN counts as whole.
bool all_whole(const double* values, int padded_count) {
  constexpr unsigned kEveryLane = (1u << kLanes) - 1;
  Vec low = splat(0.0), high = low;
  for (int i = 0; i < padded_count; i += kLanes) {
    const Vec value = load(values + i), fraction = value - nearest_whole(value);
    low = minimum(fraction, low), high = maximum(fraction, high);
    if (i == 0 && not_positive(high - low) != kEveryLane) return false;  // as most columns do
  }
  return not_positive(high - low) == kEveryLane;
}

void shift_and_scale(double* values, int padded_count, double shift, double scale) {
  for (int i = 0; i < padded_count; i += kLanes) {
    store(values + i, (load(values + i) - splat(shift)) * splat(scale));
  }
}

// One logarithm a block: mantissas multiply and exponents add.
double sum_of_logs(const double* values, int padded_count) {
  constexpr std::uint64_t kMantissa = (std::uint64_t{1} << 52) - 1, kBias = 1023;
  double products[kPadding] = {1, 1, 1, 1, 1, 1, 1, 1};
  std::uint64_t exponents[kPadding] = {};
  for (int i = 0; i < padded_count; i += kPadding) {
    for (int lane = 0; lane < kPadding; ++lane) {
      const auto bits = std::bit_cast<std::uint64_t>(values[i + lane]);
      products[lane] *= std::bit_cast<double>((bits & kMantissa) | kBias << 52);
      exponents[lane] += bits >> 52;
    }
  }
  double product = 1, exponent = -static_cast<double>(kBias) * padded_count;
  for (int lane = 0; lane < kPadding; ++lane) {
    product *= products[lane], exponent += static_cast<double>(exponents[lane]);
  }
  return std::log(product) + exponent * std::log(2.0);
}

constexpr LoadKernels kLoadKernels{load_column,  load_pair<true>, convert_column,
                                   convert_pair, find_unused,     scan,
                                   all_whole,    shift_and_scale, sum_of_logs};
