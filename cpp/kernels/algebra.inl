// The inner loops of the solver. The last group of values overlaps the one before it, and a mask
// clears what that one has covered.

constexpr int kGroupVectors = kPadding / kLanes;
constexpr double kTailMasks[2 * kPadding] = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1};

// Calls step(vector, position, mask) on every vector of `count` values; a null mask keeps all.
template <class Step>
FASTREG_INLINE void for_each_vector(int count, Step& step) {
  for (int i = 0; i + kPadding <= count; i += kPadding) {
    FASTREG_UNROLL
    for (int v = 0; v < kGroupVectors; ++v) step(v, i + v * kLanes, nullptr);
  }
  if (count % kPadding == 0) return;
  FASTREG_UNROLL
  for (int v = 0; v < kGroupVectors; ++v) {
    step(v, count - kPadding + v * kLanes, kTailMasks + count % kPadding + v * kLanes);
  }
}

FASTREG_INLINE Twofold load_masked(ConstDDSpan from, const double* mask) {
  return mask ? scaled(load(from), load(mask)) : load(from);
}

struct DotStep {
  ConstDDSpan a, b;
  Twofold sums[kGroupVectors];

  FASTREG_INLINE void operator()(int v, int at, const double* mask) {
    sums[v] = add_product(sums[v], load_masked(a + at, mask), load(b + at));
  }
};

DD dot(ConstDDSpan a, ConstDDSpan b, int count) {
  DotStep step{a, b, {}};
  for_each_vector(count, step);
  for (int v = 1; v < kGroupVectors; ++v) step.sums[0] = step.sums[0] + step.sums[v];
  const Lanes high = lanes_of(step.sums[0].hi), low = lanes_of(step.sums[0].lo);
  DD total{high.values[0], low.values[0]};
  for (int lane = 1; lane < kLanes; ++lane) total = total + DD{high.values[lane], low.values[lane]};
  return total;
}

struct MultipleStep {
  Twofold factor;
  ConstDDSpan x;
  DDSpan y;

  FASTREG_INLINE void operator()(int, int at, const double* mask) const {
    store(y + at, add_product(load(y + at), factor, load_masked(x + at, mask)));
  }
};

void add_multiple(DD factor, ConstDDSpan x, DDSpan y, int count) {
  const MultipleStep step{splat(factor), x, y};
  for_each_vector(count, step);
}

struct PlainDotStep {
  const double *a, *b;
  Vec sums[kGroupVectors];

  FASTREG_INLINE void operator()(int v, int at, const double* mask) {
    sums[v] = multiply_add(mask ? load(a + at) * load(mask) : load(a + at), load(b + at), sums[v]);
  }
};

double plain_dot(const double* a, const double* b, int count) {
  // Long ones in several sums, so that none waits for its own last addition.
  constexpr int kChains = 4;
  Vec sums[kChains] = {};
  for (; count >= kChains * kLanes + kPadding; count -= kChains * kLanes) {
    FASTREG_UNROLL
    for (Vec& sum : sums) sum = multiply_add(load(a), load(b), sum), a += kLanes, b += kLanes;
  }
  PlainDotStep step{a, b, {(sums[0] + sums[1]) + (sums[2] + sums[3])}};
  for_each_vector(count, step);
  for (int v = 1; v < kGroupVectors; ++v) step.sums[0] = step.sums[0] + step.sums[v];
  return lane_sum(step.sums[0]);
}

constexpr AlgebraKernels kAlgebraKernels{dot, add_multiple, plain_dot};
