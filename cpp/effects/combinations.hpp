// The combinations of levels that occur, with their weights: the cross-products of the dummies.
#pragma once

#include "effects/table.hpp"

namespace fastreg {

// Sorted by the level of the leading effect. With one effect it is empty.
struct Combinations {
  // Calls visit(levels, weight) on each, with its level of each effect, numbered from 0.
  template <class Visit>
  void for_each(const Levels& levels, Visit visit) const {
    std::int32_t own[kMaxEffects];
    for (std::int64_t level = 0; level + 1 < std::ssize(starts); ++level) {
      own[levels.lead()] = static_cast<std::int32_t>(level);
      for (std::int64_t c = starts[level]; c < starts[level + 1]; ++c) {
        for (int k = 0; k < width; ++k) own[levels.other(k)] = level_in(levels, c, k);
        visit(own, weight(c));
      }
    }
  }

  // Those of `source(first, stop, visit)`, which visits those of the leading levels [first, stop)
  // as `for_each` does. It is called twice for each of so many shares. Repeats are added up.
  template <class Source>
  static Combinations of(const Levels& levels, bool is_weighted, Source source, int shares,
                         Team& team);

  std::int64_t size() const { return starts.empty() ? 0 : starts.back(); }
  DD weight(std::int64_t c) const { return weights.empty() ? DD{double(counts[c])} : weights[c]; }
  // Leaves it no rows.
  void clear(std::int64_t c) {
    if (weights.empty()) {
      counts[c] = 0;
    } else {
      weights[c] = {};
    }
  }
  // Its level of the k-th other effect, numbered from 0.
  std::int32_t level_in(const Levels& levels, std::int64_t c, int k) const {
    const std::int64_t first = levels.first(levels.other(k)) - levels.leading();
    return others[c * width + k] - static_cast<std::int32_t>(first);
  }

  int width = 0;                     // the number of effects that do not lead
  LargeArray<std::int64_t> starts;   // each leading level's first combination, and then the end
  LargeArray<std::int32_t> others;   // `width` levels each, numbered through all those effects
  LargeArray<std::uint32_t> counts;  // of rows, if those have no weights
  LargeArray<DD> weights;            // if they have

 private:
  void add_up_repeats(Team& team);
  std::int64_t add_up_repeats(std::int64_t first, std::int64_t stop, std::int64_t end, Team& team);
};

template <class Source>
Combinations Combinations::of(const Levels& levels, bool is_weighted, Source source, int shares,
                              Team& team) {
  Combinations result;
  const int width = result.width = levels.effects() - 1, lead = levels.lead();
  if (width == 0) return result;
  // A counting sort. `next` has each level's next free place, which ends as the next one's start.
  result.starts.resize(levels.leading() + 2);
  std::int64_t* const next = result.starts.data() + 1;
  const auto visit_all = [&](auto visit) {
    team.run(shares, [&](std::int64_t share, int) {
      source(levels.leading() * share / shares, levels.leading() * (share + 1) / shares, visit);
    });
  };
  visit_all([next, lead](const std::int32_t* own, DD) { ++next[own[lead] + 1]; });
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  result.others.resize(result.size() * width);
  result.weights.resize(is_weighted ? result.size() : 0);
  result.counts.resize(is_weighted ? 0 : result.size(), 1);

  std::int32_t firsts[kMaxEffects];
  for (int k = 0; k < width; ++k) {
    firsts[k] = static_cast<std::int32_t>(levels.first(levels.other(k)) - levels.leading());
  }
  visit_all([&, next, width, lead](const std::int32_t* own, DD weight) {
    const std::int64_t c = next[own[lead]]++;
    if (c % (1 << 20) == 0) team.checkpoint();
    for (int k = 0; k < width; ++k) result.others[c * width + k] = firsts[k] + own[k + (k >= lead)];
    if (is_weighted) {
      result.weights[c] = weight;
    } else if (weight.hi != 1) {  // which spares single rows a cache miss
      result.counts[c] = static_cast<std::uint32_t>(weight.hi);
    }
  });
  result.starts.pop_back();
  result.add_up_repeats(team);
  return result;
}

}  // namespace fastreg
