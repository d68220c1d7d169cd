#include "effects/system.hpp"

#include <bit>
#include <optional>

namespace fastreg {
namespace {

constexpr int kMostSteps = 2000;
// Factorising costs about as much as so many steps.
constexpr double kMostPlainSteps = 30;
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

void EffectSystem::find_residuals(const DDQuad* sums, bool others_are_zero, DDQuad* effects,
                                  DDQuad* residuals) {
  const std::int64_t leading = sums_.levels.leading();
  std::vector<LargeArray<DDQuad>> fitted;
  sum_over_parts(fitted, [&](const Links& links, DDQuad* out) {
    level_kernels().fit_leading(links, sums, others_are_zero ? nullptr : effects + leading, effects,
                                out);
  });
  for (std::int64_t i = 0; i < size_; ++i) {
    for (int v = 0; v < kQuad; ++v) residuals[i].set(v, sums[leading + i][v] - fitted[0][i][v]);
  }
}

void EffectSystem::precondition(const Vector& residual, Vector& out) const {
  out = residual;
  for (const LaplacianFactor& factor : factors_) factor.solve(out.data());
  for (std::int64_t i = 0; factors_.empty() && i < size_; ++i) {
    const double weight = totals_[sums_.levels.leading() + i].hi;
    for (int v = 0; v < kQuad; ++v) out[i][v] = weight > 0 ? out[i][v] / weight : 0;
  }
}

void EffectSystem::factorise() {
  const Levels& levels = sums_.levels;
  Links all = parts_[0];
  all.stop = levels.leading();
  std::vector<std::optional<LaplacianFactor>> found(all.width);
  team_.run(all.width, [&](std::int64_t task, int) {
    const int k = static_cast<int>(task), f = levels.other(k);
    found[k].emplace(all, k, static_cast<std::int32_t>(levels.first(f) - levels.leading()),
                     static_cast<std::int32_t>(levels.size(f)), team_);
  });
  for (auto& factor : found) factors_.push_back(std::move(*factor));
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

void EffectSystem::improve(const DDQuad* residuals, Quad squares, double share, DDQuad* effects) {
  Vector residual = rounded(residuals), solution(size_), direction(size_), scaled;
  Quad sizes{}, floors{}, earlier{};
  double longest = 1;
  for (int step = 0; step < kMostSteps; ++step) {
    precondition(residual, scaled);
    const Quad now = dot(residual, scaled);
    // A long step shows a small eigenvalue, and a long run that there are many.
    gain_ = longest * (1 + step * step / 200.0);
    Quad turns{};
    bool is_active[kQuad], is_done = true, is_slow = false;
    for (int v = 0; v < kQuad; ++v) {
      if (step == 0) floors[v] = kMostReduction * now[v];
      const double goal = std::max(floors[v], step ? share * squares[v] / gain_ : 0);
      is_active[v] = now[v] > goal && (step == 0 || sizes[v] > 0);
      is_done &= !is_active[v];
      turns[v] = is_active[v] && step ? now[v] / sizes[v] : 0;
      is_slow |= is_active[v] && step > 3 &&
                 2 * std::log(now[v] / goal) > kMostPlainSteps * std::log(earlier[v] / now[v]);
      earlier[v] = sizes[v], sizes[v] = is_active[v] ? now[v] : 0;
    }
    if (is_done) break;
    if (is_slow && factors_.empty()) {
      factorise(), step = -1, longest = 1;
      continue;
    }
    for (std::int64_t i = 0; i < size_; ++i) {
      for (int v = 0; v < kQuad; ++v) direction[i][v] = scaled[i][v] + turns[v] * direction[i][v];
    }
    sum_over_parts(products_, [&](const Links& links, Quad* out) {
      level_kernels().multiply(links, direction.data(), out);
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
