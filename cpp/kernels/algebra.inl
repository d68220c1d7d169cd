// The inner loops of the solver.

DD dot(ConstDDSpan a, ConstDDSpan b, int count) {
  constexpr int kChains = kPadding / kLanes;
  Twofold sums[kChains] = {};
  for (int i = 0; i < count; i += kPadding) {
    FASTREG_UNROLL
    for (int chain = 0; chain < kChains; ++chain) {
      const int at = i + chain * kLanes;
      sums[chain] = add_product(sums[chain], load(a + at), load(b + at));
    }
  }
  for (int chain = 1; chain < kChains; ++chain) sums[0] = sums[0] + sums[chain];
  const Lanes high = lanes_of(sums[0].hi), low = lanes_of(sums[0].lo);
  DD total;
  for (int lane = 0; lane < kLanes; ++lane) total = total + DD{high.values[lane], low.values[lane]};
  return total;
}

void add_multiple(DD factor, ConstDDSpan x, DDSpan y, int count) {
  for (int i = 0; i < count; i += kLanes) {
    store(y + i, add_product(load(y + i), splat(factor), load(x + i)));
  }
}

double plain_dot(const double* a, const double* b, int count) {
  constexpr int kChains = kPadding / kLanes;
  Vec sums[kChains] = {};
  for (int i = 0; i < count; i += kPadding) {
    FASTREG_UNROLL
    for (int chain = 0; chain < kChains; ++chain) {
      const int at = i + chain * kLanes;
      sums[chain] = multiply_add(load(a + at), load(b + at), sums[chain]);
    }
  }
  for (int chain = 1; chain < kChains; ++chain) sums[0] = sums[0] + sums[chain];
  return lane_sum(sums[0]);
}

constexpr AlgebraKernels kAlgebraKernels{dot, add_multiple, plain_dot};
