#include "effects/system.hpp"

#include <bit>

namespace fastreg {
namespace {

constexpr int kMostSteps = 2000;
// Factorising costs about as much as so many steps.
constexpr double kMostPlainSteps = 30;
// An effect with so few levels can add only few steps.
constexpr std::int64_t kFewLevels = 32;
// Of a squared residual in one run, beyond which rounding takes over.
constexpr double kMostReduction = 1e-27;

Quad dot(const EffectSystem::Vector& a, const EffectSystem::Vector& b) {
  Quad sum{};
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (int v = 0; v < kQuad; ++v) sum[v] += a[i][v] * b[i][v];
  }
  return sum;
}

void add(const Quad& more, Quad& sum) { add_multiple(1, more, sum); }

void add(const DDQuad& more, DDQuad& sum) {
  for (int v = 0; v < kQuad; ++v) sum.set(v, sum[v] + more[v]);
}

}  // namespace

EffectSystem::EffectSystem(const LevelSums& sums, Team& team)
    : sums_(sums), team_(team), size_(sums.levels.others()), totals_(sums.levels.total()) {
  for (std::int64_t level = 0; level < sums.levels.total(); ++level) {
    totals_[level] = sums.sums.at(level, 0);
  }
  // Each part has sums of its own, so their number depends on the shape alone.
  const Combinations& pairs = sums.combinations;
  const std::int64_t leading = sums.levels.leading(), work = std::max(pairs.size(), leading);
  const std::int64_t count =
      std::bit_floor(std::clamp<std::uint64_t>(work / (16 * size_ + (1 << 16)), 1, 32));
  const auto first_of = [&](std::int64_t part) -> std::int64_t {
    if (!pairs.width || part == count) return leading * part / count;
    return std::ranges::lower_bound(pairs.starts, pairs.size() * part / count) -
           pairs.starts.begin();
  };
  for (std::int64_t part = 0; part < count; ++part) {
    parts_.push_back({first_of(part), first_of(part + 1), pairs.starts.data(), pairs.width,
                      pairs.others.data(), pairs.counts.data(),
                      pairs.weights.empty() ? nullptr : pairs.weights.data(), totals_.data()});
  }
}

// Leaves the total in the first of `outs`.
template <class Entry, class Work>
void EffectSystem::sum_over_parts(std::vector<LargeArray<Entry>>& outs, Work work) {
  outs.resize(parts_.size());
  team_.run(std::ssize(parts_), [&](std::int64_t part, int) {
    outs[part].assign(size_, {});
    Links run = parts_[part];
    for (; run.first < parts_[part].stop; run.first = run.stop) {
      team_.checkpoint();
      run.stop = std::min(parts_[part].stop, run.first + (1 << 14));
      work(run, outs[part].data());
    }
  });
  for (std::size_t part = 1; part < outs.size(); ++part) {
    for (std::int64_t i = 0; i < size_; ++i) add(outs[part][i], outs[0][i]);
  }
}

void EffectSystem::find_residuals(const DDQuad* sums, DDQuad* effects, DDQuad* residuals) {
  const std::int64_t leading = sums_.levels.leading();
  std::vector<LargeArray<DDQuad>> fitted;
  sum_over_parts(fitted, [&](const Links& links, DDQuad* out) {
    level_kernels().fit_leading(links, sums, effects + leading, effects, out);
  });
  for (std::int64_t i = 0; i < size_; ++i) {
    for (int v = 0; v < kQuad; ++v) residuals[i].set(v, sums[leading + i][v] - fitted[0][i][v]);
  }
}

void EffectSystem::precondition(const Vector& residual, Vector& out) const {
  const Levels& levels = sums_.levels;
  out = residual;
  for (int k = 0; k + 1 < levels.effects(); ++k) {
    const std::int64_t first = levels.first(levels.other(k)), size = levels.size(levels.other(k));
    Quad* const own = out.data() + (first - levels.leading());
    if (!factors_.empty() && factors_[k]) {
      factors_[k]->solve(own);
      continue;
    }
    for (std::int64_t i = 0; i < size; ++i) {
      const double weight = totals_[first + i].hi;
      for (int v = 0; v < kQuad; ++v) own[i][v] = weight > 0 ? own[i][v] / weight : 0;
    }
  }
}

void EffectSystem::factorise() {
  const Levels& levels = sums_.levels;
  Links all = parts_[0];
  all.stop = levels.leading();
  factors_.resize(all.width);
  team_.run(all.width, [&](std::int64_t task, int) {
    const int k = static_cast<int>(task), f = levels.other(k);
    if (levels.size(f) <= kFewLevels) return;
    factors_[k].emplace(all, k, static_cast<std::int32_t>(levels.first(f) - levels.leading()),
                        static_cast<std::int32_t>(levels.size(f)), team_);
  });
}

EffectSystem::Vector EffectSystem::rounded(const DDQuad* values) const {
  Vector result(size_);
  for (std::int64_t i = 0; i < size_; ++i) result[i] = values[i].hi;
  return result;
}

Quad EffectSystem::errors(const DDQuad* residuals) {
  Vector residual = rounded(residuals), direction;
  precondition(residual, direction);
  Quad result{};
  add_multiple(gain_, dot(residual, direction), result);
  return result;
}

void EffectSystem::begin(const DDQuad* sums, Quad squares, double share, DDQuad* effects) {
  const std::int64_t leading = sums_.levels.leading();
  Vector residual = rounded(sums + leading);
  const Vector start = rounded(effects);
  sum_over_parts(products_, [&](const Links& links, Quad* out) {
    level_kernels().multiply(links, start.data(), sums, out);
  });
  for (std::int64_t i = 0; i < size_; ++i) add_multiple(-1, products_[0][i], residual[i]);
  Quad floors{};
  add_multiple(kMostReduction / 16, squares, floors);
  for (std::int64_t level = 0; level < leading; ++level) {
    const double inverse = totals_[level].hi > 0 ? 1 / totals_[level].hi : 0;
    for (int v = 0; v < kQuad; ++v) squares[v] -= sums[level].hi[v] * sums[level].hi[v] * inverse;
  }
  iterate(std::move(residual), squares, floors, share, effects);
}

void EffectSystem::improve(const DDQuad* residuals, Quad squares, double share, DDQuad* effects) {
  iterate(rounded(residuals), squares, {}, share, effects);
}

// Preconditioned conjugate gradients on four columns at once. `sizes` are r'M^-1 r, or 0 for a
// column that is done; `turns` and `lengths` are the textbook's beta and alpha. No column's squared
// residual is taken below its floor, where it would be rounding.
void EffectSystem::iterate(Vector residual, Quad squares, Quad floors, double share,
                           DDQuad* effects) {
  Vector solution(size_), direction(size_), scaled;
  Quad sizes{}, earlier{};
  double longest = 1;
  for (int step = 0; step < kMostSteps; ++step) {
    precondition(residual, scaled);
    const Quad now = dot(residual, scaled);
    // A long step shows a small eigenvalue, and a long run that there are many.
    gain_ = longest * (1 + step * step / 200.0);
    Quad turns{};
    bool is_active[kQuad], is_done = true, is_slow = false;
    for (int v = 0; v < kQuad; ++v) {
      if (step == 0) floors[v] = std::max(floors[v], kMostReduction * now[v]);
      const double goal = std::max(floors[v], step ? share * squares[v] / gain_ : 0);
      is_active[v] = now[v] > goal && (step == 0 || sizes[v] > 0);
      is_done &= !is_active[v];
      turns[v] = is_active[v] && step ? now[v] / sizes[v] : 0;
      // Whether, at the rate of the last two steps, the goal is over kMostPlainSteps away.
      is_slow |= is_active[v] && step > 3 &&
                 2 * std::log(now[v] / goal) > kMostPlainSteps * std::log(earlier[v] / now[v]);
      earlier[v] = sizes[v], sizes[v] = is_active[v] ? now[v] : 0;
    }
    if (is_done) break;
    if (is_slow && factors_.empty()) {
      factorise();
      step = -1, longest = 1;  // the steps start afresh, from the solution so far
      continue;
    }
    for (std::int64_t i = 0; i < size_; ++i) {
      for (int v = 0; v < kQuad; ++v) direction[i][v] = scaled[i][v] + turns[v] * direction[i][v];
    }
    sum_over_parts(products_, [&](const Links& links, Quad* out) {
      level_kernels().multiply(links, direction.data(), nullptr, out);
    });
    const Quad curvatures = dot(direction, products_[0]);
    Quad lengths{};
    for (int v = 0; v < kQuad; ++v) {
      if (!(curvatures[v] > 0)) sizes[v] = 0;
      lengths[v] = sizes[v] > 0 ? sizes[v] / curvatures[v] : 0;
      squares[v] -= lengths[v] * sizes[v], longest = std::max(longest, lengths[v]);
    }
    for (std::int64_t i = 0; i < size_; ++i) {
      for (int v = 0; v < kQuad; ++v) {
        solution[i][v] += lengths[v] * direction[i][v];
        residual[i][v] -= lengths[v] * products_[0][i][v];
      }
    }
  }
  for (std::int64_t i = 0; i < size_; ++i) add({solution[i], {}}, effects[i]);
}

}  // namespace fastreg
