#include "effects/absorb.hpp"

#include "effects/connections.hpp"
#include "effects/singletons.hpp"
#include "effects/system.hpp"
#include "labels/encoder.hpp"
#include "sums/placing.hpp"

namespace fastreg {
namespace {

// The squared error of the effects, as a share of what they leave. The sums are second order in
// that error, but residuals and robust errors are first order.
constexpr double kTolerance = 1e-23;
constexpr int kMostRounds = 8;

// A number in [0, 1) with no pattern, and always the same.
double scattered(std::int64_t number) { return (hash_of(hash_of(number + 1)) >> 11) * 0x1p-53; }

// The least share of its parts' squares that a column keeps beside those before it.
double least_share(const Triangle& within, const Moments& moments, Team& team) {
  double least = 1;
  const auto keep = [&](int j, DD pivot, ConstDDSpan combination) {
    double noise = 0, parts = 0;
    for (int i = 1; i <= j; ++i) {
      noise += std::abs(combination.hi[i]) * std::sqrt(moments.columns[i].noise);
      parts += combination.hi[i] * combination.hi[i] * within.row(i).hi[i];
    }
    const bool kept = j > 0 && pivot.hi > noise * noise;
    if (kept) least = std::min(least, pivot.hi / parts);
    return kept;
  };
  factorise(within, moments.width(), keep, team);
  return least;
}

// Solves for the effects, and refines them until what they leave is right. The constant needs none,
// so its column is a probe: with its sums taken as 0, arbitrary effects become some that cancel in
// every fitted row. They do not cancel in a new combination that the rows leave undetermined.
std::optional<Moments> refine(const LevelSums& sums, const Moments& moments, bool is_probed,
                              Table& effects, Team& team) {
  const std::int64_t leading = sums.levels.leading(), others = sums.levels.others();
  EffectSystem system(sums, team);
  Table residuals(others, moments.width());
  LargeArray<DDQuad> first_sums(sums.sums.group(0), sums.sums.group(0) + sums.levels.total());
  for (DDQuad& level : first_sums) level.set(0, {});
  const auto sums_of = [&](int g) { return g ? sums.sums.group(g) : first_sums.data(); };
  for (std::int64_t level = leading; is_probed && level < leading + others; ++level) {
    if (sums.count(level)) effects.set(level, 0, {scattered(level)});
  }

  for (int g = 0; others && g < effects.groups(); ++g) {
    Quad squares{};
    for (int j = g * kQuad; j < std::min(moments.width(), (g + 1) * kQuad); ++j) {
      squares[j % kQuad] = moments.sums.row(j).hi[j];
    }
    system.begin(sums_of(g), squares, kTolerance / 64, effects.group(g) + leading);
  }

  std::vector<bool> is_settled(effects.groups());
  for (int round = 0; round < kMostRounds; ++round) {
    for (int g = 0; g < effects.groups(); ++g) {
      if (is_settled[g]) continue;
      system.find_residuals(sums_of(g), effects.group(g), residuals.group(g));
    }
    // G - A'B - B'A + A'D'DA = G - A'B - r'A, which is second order in the error of A.
    Moments within = moments;
    subtract_products(effects, sums.sums, 0, within.sums, team);
    subtract_products(residuals, effects, leading, within.sums, team);
    if (others == 0) return within;

    const double share = kTolerance * least_share(within.sums, moments, team);
    const double probe_square = moments.sums.row(0).hi[0] * kTolerance / share;
    bool is_done = true;
    for (int g = 0; g < effects.groups(); ++g) {
      const Quad errors = system.errors(residuals.group(g));
      Quad squares{};
      is_settled[g] = true;
      for (int v = 0, j = g * kQuad; v < kQuad && j < moments.width(); ++v, ++j) {
        const double noise = moments.columns[j].noise;
        squares[v] = j ? within.sums.row(j).hi[j] : probe_square;
        // A column that the effects explain is done once its error is no more than rounding.
        const double bound = squares[v] > noise ? share * squares[v] : noise;
        if (!(errors[v] <= std::max(bound, kTolerance * noise))) is_settled[g] = false;
        if (j) within.columns[j].noise += errors[v];
      }
      if (is_settled[g]) continue;
      system.improve(residuals.group(g), squares, share / 64, effects.group(g) + leading);
      is_done = false;
    }
    if (is_done) return within;
  }
  return std::nullopt;
}

// Errors are judged by weight, so the probe would not cancel in rows that weigh next to nothing.
bool has_light_rows(const Combinations& pairs) {
  double least = HUGE_VAL, most = 0;
  for (const DD weight : pairs.weights) {
    if (weight.hi > 0) least = std::min(least, weight.hi), most = std::max(most, weight.hi);
  }
  return least < 1e-7 * most;
}

// Finds the probe alone, with one row for each combination: what cancels does so under any weights.
bool probe_unweighted(const LevelSums& sums, Table& effects, Team& team) {
  const Levels& levels = sums.levels;
  const Combinations& pairs = sums.combinations;
  LevelSums plain{
      levels, {}, Table(levels.total(), 1), {}, {pairs.width, pairs.starts, pairs.others, {}, {}}};
  for (const DD weight : pairs.weights) plain.combinations.counts.push_back(weight.hi > 0);
  plain.combinations.for_each(levels, [&](const std::int32_t* own, DD count) {
    for (int f = 0; f < levels.effects(); ++f) plain.sums.add(levels.first(f) + own[f], 0, count);
  });
  Moments ones(1);
  ones.sums.row(0).set(0, {static_cast<double>(pairs.size())});
  Table probe(levels.total(), 1);
  if (!refine(plain, ones, true, probe, team)) return false;
  for (std::int64_t level = 0; level < levels.total(); ++level)
    effects.set(level, 0, probe.at(level, 0));
  return true;
}

// Gives each effect but the first a weighted mean of 0 in each group of linked levels; and in the
// first column, a mean that tells the group.
void normalise(const std::vector<Connection>& tree, Effects& effects) {
  const Levels& levels = effects.levels;
  for (auto link = tree.rbegin(); link != tree.rend(); ++link) {
    for (int g = 0; g < effects.table.groups(); ++g) {
      DDQuad* const table = effects.table.group(g);
      const auto each_level = [&](int f, const auto& groups, auto visit) {
        for (std::int64_t level = 0; level < levels.size(f); ++level) {
          if (groups[level] >= 0) visit(levels.first(f) + level, groups[level]);
        }
      };
      std::vector<Quad> means(link->bound);
      std::vector<double> weights(link->bound);
      each_level(link->child, link->of_child, [&](auto level, auto group) {
        add_multiple(effects.weights[level], table[level].hi, means[group]);
        weights[group] += effects.weights[level];
      });
      for (std::int64_t group = 0; group < link->bound; ++group) {
        for (double& mean : means[group].lanes) mean = weights[group] ? mean / weights[group] : 0;
        if (g == 0) means[group][0] -= scattered(group * kMaxEffects + link->child);
      }
      const auto add_means = [&](int f, const auto& groups, double sign) {
        each_level(f, groups, [&](auto level, auto group) {
          for (int v = 0; v < kQuad; ++v) {
            table[level].set(v, table[level][v] + DD{sign * means[group][v]});
          }
        });
      };
      add_means(link->child, link->of_child, -1);
      add_means(link->parent, link->of_parent, 1);
    }
  }
}

// A column that the effects explain keeps its noise for a square, and with that a scale.
void drop_constant(Moments& within) {
  for (int j = 1; j < within.width(); ++j) {
    const DDSpan row = within.sums.row(j);
    ColumnState& column = within.columns[j];
    row.set(0, {}), column.shift = {};
    if (row[j].hi < column.noise / 4) row.set(j, {column.noise / 4});
  }
}

// Adds to each column's noise that of its sums by level, and of dates' sums of ticks in days.
void add_noise_of_levels(Moments& moments) {
  const double weight = moments.sums.row(0).hi[0];
  for (int j = 1; j < moments.width(); ++j) {
    const double shift = moments.scaled_shift(j).hi, square = moments.sums.row(j).hi[j];
    const double offset = shift * shift * weight;
    moments.columns[j].noise += 0x1p-104 * (16 + std::sqrt(moments.count)) * square +
                                0x1p-104 * std::sqrt(square * offset) + 0x1p-200 * offset;
  }
}

Absorbed swamped_by_singletons(const LevelSums& rest, int column) {
  Effects effects{rest.levels, rest.frame, Table(rest.levels.total(), rest.frame.width()), {}};
  for (std::int64_t level = 0; level < rest.levels.total(); ++level) {
    effects.weights.push_back(rest.count(level) > 0);
  }
  return {std::move(effects), Moments(), column};
}

}  // namespace

std::optional<Absorbed> absorb(const LevelSums& given, Moments moments, bool keep_singletons,
                               double least_left, Team& team) {
  moments.rebase(given.frame.shifts, given.frame.exponents);
  add_noise_of_levels(moments);
  std::optional<LevelSums> fewer;
  if (has_singletons(given)) {  // even those that are kept leave the slopes to the other rows
    Moments rest = moments;
    drop_singletons(fewer.emplace(given), rest, team);
    if (const auto j = swamped_column(moments, rest, least_left)) {
      return swamped_by_singletons(*fewer, *j);
    }
    if (keep_singletons) {
      fewer.reset();
    } else {
      moments = std::move(rest);
    }
  }
  const LevelSums& sums = fewer ? *fewer : given;

  Effects effects{sums.levels, sums.frame, Table(sums.levels.total(), moments.width()), {}};
  if (moments.count <= 0) return Absorbed{std::move(effects), Moments(), {}};
  std::int64_t rank = 0;
  effects.weights.resize(sums.levels.total());
  for (std::int64_t level = 0; level < sums.levels.total(); ++level) {
    effects.weights[level] = sums.sums.at(level, 0).hi, rank += sums.count(level) > 0;
  }
  const bool is_probed = sums.levels.effects() > 2;  // else the connections tell all
  const bool probes_apart = is_probed && has_light_rows(sums.combinations);
  std::optional<Moments> within =
      refine(sums, moments, is_probed && !probes_apart, effects.table, team);
  if (!within || (probes_apart && !probe_unweighted(sums, effects.table, team)))
    return std::nullopt;
  const std::vector<Connection> tree = connect_effects(sums, team);
  for (const Connection& link : tree) rank -= link.count;
  normalise(tree, effects);

  drop_constant(*within);
  within->sums.row(0).set(0, moments.sums.row(0)[0]);
  within->spent_df = std::min(rank, moments.count);
  within->raw = std::make_shared<Moments>(std::move(moments));
  return Absorbed{std::move(effects), std::move(*within), {}};
}

std::vector<double> Effects::of_fit(const Solution& solution, std::span<const int> columns) const {
  const int last = solution.width() - 1;
  struct Part {
    int column;
    DD coefficient;
  };
  std::vector<Part> parts;
  DD constant;
  for (int j = 1; j <= last; ++j) {
    const DD own = solution.factors.inverse.row(last)[j];
    if (columns[j] < 0 || own.hi == 0) continue;
    parts.push_back({columns[j], times_power_of_two(own, exponent_for(solution, j, columns[j]))});
    const int exponent = solution.frame[0].exponent - solution.frame[j].exponent;
    constant = add_product(constant, own, times_power_of_two(frame.shifts[columns[j]], exponent));
  }
  const PowerOfTwo units(solution.response_exponent() - solution.frame[0].exponent);
  std::vector<double> result;
  for (int f = 0; f < levels.effects(); ++f) {
    for (auto level = levels.first(f); level < levels.first(f) + levels.size(f); ++level) {
      DD sum = f == 0 ? constant : DD{};
      for (const Part& part : parts) {
        sum = add_product(sum, part.coefficient, table.at(level, part.column));
      }
      result.push_back(weights[level] > 0 ? units(sum.hi) : kNaN);
    }
  }
  return result;
}

}  // namespace fastreg
