#include "effects/singletons.hpp"

#include <numbers>

namespace fastreg {
namespace {

// Where only rounding is left of a column with a smaller range, it is taken to be constant in the
// other rows, as is the dummy of a level that only singletons have.
constexpr double kOrdinaryRange = 1e6;

double centred_square(const Moments& moments, int j) {
  const ConstDDSpan row = moments.sums.row(j);
  return (row[j] - row[0] * row[0] / moments.sums.row(0)[0]).hi;
}

// Calls visit(level) on each level of combination c, whose leading level is `lead`.
template <class Visit>
void for_each_level(const LevelSums& sums, std::int64_t lead, std::int64_t c, Visit visit) {
  const Combinations& pairs = sums.combinations;
  visit(lead);
  for (int k = 0; k < pairs.width; ++k)
    visit(sums.levels.leading() + pairs.others[c * pairs.width + k]);
}

// Subtracts the cross-products of rows, which come as their weighted values.
class Subtractor {
 public:
  Subtractor(Moments& moments, Team& team)
      : moments_(moments),
        team_(team),
        plain_(kRows, moments.width()),
        weighted_(kRows, moments.width()) {}

  void add(const Table& sums, std::int64_t level) {
    const DD weight = sums.at(level, 0);
    for (int j = 0; j < sums.width(); ++j) {
      weighted_.set(waiting_, j, sums.at(level, j));
      plain_.set(waiting_, j, sums.at(level, j) / weight);
    }
    const double unit = 2 * moments_.columns[0].exponent * std::numbers::ln2;
    moments_.log_weight_sum = moments_.log_weight_sum - DD{std::log(weight.hi) + unit};
    --moments_.count;
    if (++waiting_ == kRows) flush();
  }

  void flush() {
    subtract_products(plain_, weighted_, 0, moments_.sums, team_);
    weighted_ = Table(kRows, moments_.width()), waiting_ = 0;
  }

 private:
  static constexpr int kRows = 256;

  Moments& moments_;
  Team& team_;
  Table plain_, weighted_;
  int waiting_ = 0;
};

}  // namespace

bool has_singletons(const LevelSums& sums) {
  for (std::int64_t level = 0; level < sums.levels.total(); ++level) {
    if (sums.count(level) == 1) return true;
  }
  return false;
}

void drop_singletons(LevelSums& sums, Moments& moments, Team& team) {
  Combinations& pairs = sums.combinations;
  const std::int64_t total = sums.levels.total();
  // By level, the exclusive or of its combinations' numbers: with one left, that is its number.
  LargeArray<std::int64_t> combination(pairs.width ? total : 0);
  for (std::int64_t lead = 0; pairs.width && lead < sums.levels.leading(); ++lead) {
    for (std::int64_t c = pairs.starts[lead]; c < pairs.starts[lead + 1]; ++c) {
      for_each_level(sums, lead, c, [&](std::int64_t level) { combination[level] ^= c; });
    }
  }

  Subtractor subtractor(moments, team);
  std::vector<std::int64_t> alone;
  // Takes the one row of the level `single` out of a level that has it.
  const auto take_from = [&](std::int64_t level, std::int64_t single) {
    const std::int64_t left = sums.count(level) - 1;
    for (int j = 0; j < sums.sums.width(); ++j) {
      sums.sums.set(level, j, left > 0 ? sums.sums.at(level, j) - sums.sums.at(single, j) : DD{});
    }
    if (sums.is_weighted()) sums.counts[level] = left;
    if (left == 1) alone.push_back(level);
  };
  const auto take_from_other_effects = [&](std::int64_t single) {
    const std::int64_t c = combination[single];
    if (c >= pairs.size()) return;  // only in a damaged file
    const auto lead = std::ranges::upper_bound(pairs.starts, c) - pairs.starts.begin() - 1;
    for_each_level(sums, lead, c, [&](std::int64_t level) {
      if (level == single) return;
      combination[level] ^= c;
      take_from(level, single);
    });
    pairs.clear(c);
  };
  for (std::int64_t first = 0; first < total; ++first) {
    for (alone = {first}; !alone.empty();) {
      const std::int64_t single = alone.back();
      alone.pop_back();
      if (sums.count(single) != 1) continue;
      subtractor.add(sums.sums, single);
      if (pairs.width) take_from_other_effects(single);
      take_from(single, single);
    }
  }
  subtractor.flush();
}

std::optional<int> swamped_column(const Moments& before, const Moments& after, double least_left) {
  if (after.count <= 0) return std::nullopt;
  if (after.sums.row(0).hi[0] < least_left * before.sums.row(0).hi[0]) return 0;
  for (int j = 1; j < before.width(); ++j) {
    const ColumnState& column = before.columns[j];
    const double whole = centred_square(before, j), left = centred_square(after, j);
    const double rounding = 4 * column.noise;
    if (whole <= rounding || left >= least_left * whole) continue;
    if (left > rounding || column.max.hi - column.min.hi > kOrdinaryRange) return j;
  }
  return std::nullopt;
}

}  // namespace fastreg
