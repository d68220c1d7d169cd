#include "effects/singletons.hpp"

#include <numbers>

namespace fastreg {
namespace {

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
  const std::int64_t total = sums.levels.total(), leading = sums.levels.leading();
  // By level, the exclusive or of its combinations' numbers: with one left, that is its number.
  LargeArray<std::int64_t> combination(pairs.width ? total : 0);
  for (std::int64_t level = 0; pairs.width && level < leading; ++level) {
    for (std::int64_t c = pairs.starts[level]; c < pairs.starts[level + 1]; ++c) {
      combination[level] ^= c;
      for (int k = 0; k < pairs.width; ++k) {
        combination[leading + pairs.others[c * pairs.width + k]] ^= c;
      }
    }
  }

  Subtractor subtractor(moments, team);
  std::vector<std::int64_t> alone;
  const auto take_from = [&](std::int64_t level, std::int64_t single) {
    const std::int64_t left = sums.count(level) - 1;
    for (int j = 0; j < sums.sums.width(); ++j) {
      sums.sums.set(level, j, left > 0 ? sums.sums.at(level, j) - sums.sums.at(single, j) : DD{});
    }
    if (sums.is_weighted()) sums.counts[level] = left;
    if (left == 1) alone.push_back(level);
  };
  for (std::int64_t first = 0; first < total; ++first) {
    for (alone = {first}; !alone.empty();) {
      const std::int64_t single = alone.back();
      alone.pop_back();
      if (sums.count(single) != 1) continue;
      subtractor.add(sums.sums, single);
      if (const std::int64_t c = pairs.width ? combination[single] : -1;
          c >= 0 && c < pairs.size()) {
        for (int k = -1; k < pairs.width; ++k) {
          const std::int64_t level =
              k >= 0 ? leading + pairs.others[c * pairs.width + k]
                     : std::ranges::upper_bound(pairs.starts, c) - pairs.starts.begin() - 1;
          if (level != single) combination[level] ^= c, take_from(level, single);
        }
        pairs.weights.empty() ? void(pairs.counts[c] = 0) : void(pairs.weights[c] = {});
      }
      take_from(single, single);
    }
  }
  subtractor.flush();
}

}  // namespace fastreg
