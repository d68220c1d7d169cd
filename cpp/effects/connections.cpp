#include "effects/connections.hpp"

namespace fastreg {
namespace {

// Union and find among the child's levels. Each of the parent's stands for the first that it met.
Connection connect(const LevelSums& sums, int parent, int child, Team& team) {
  const Levels& levels = sums.levels;
  const Combinations& pairs = sums.combinations;
  const bool swapped = child == levels.lead() || levels.size(child) > levels.size(parent);
  if (swapped) std::swap(parent, child);  // the smaller effect is quicker to search
  const auto has_rows = [&](int f, auto level) { return sums.count(levels.first(f) + level) > 0; };
  LargeArray<std::int32_t> partners(levels.size(parent), -1), roots(levels.size(child));
  std::iota(roots.begin(), roots.end(), 0);
  const auto root_of = [&](std::int32_t level) {
    while (roots[level] != level) level = roots[level] = roots[roots[level]];
    return level;
  };
  std::int64_t count = 0;  // of groups; the search ends as soon as there is one
  for (const std::int32_t level : roots) count += has_rows(child, level);
  for (std::int32_t lead = 0; lead < levels.leading() && count > 1; ++lead) {
    if (lead % (1 << 16) == 0) team.checkpoint();
    for (std::int64_t c = pairs.starts[lead]; c < pairs.starts[lead + 1]; ++c) {
      if (pairs.weight(c).hi == 0) continue;
      const auto level_of = [&](int f) {
        return f == levels.lead() ? lead : pairs.level_in(levels, c, f - (f > levels.lead()));
      };
      std::int32_t& partner = partners[level_of(parent)];
      if (partner < 0) partner = level_of(child);
      const std::int32_t first = root_of(partner), second = root_of(level_of(child));
      roots[std::max(first, second)] = std::min(first, second);
      count -= first != second;
    }
  }

  Connection result{parent, child, count, {}, {}, count > 1 ? levels.size(child) : 1};
  const auto group_of = [&](int f, std::int32_t level, std::int32_t member) {
    if (!has_rows(f, level)) return -1;
    return count > 1 && member >= 0 ? root_of(member) : 0;
  };
  for (std::int32_t level = 0; level < levels.size(child); ++level) {
    result.of_child.push_back(group_of(child, level, level));
  }
  for (std::int32_t level = 0; level < levels.size(parent); ++level) {
    partners[level] = group_of(parent, level, partners[level]);
  }
  result.of_parent = std::move(partners);
  if (swapped) std::swap(result.parent, result.child), std::swap(result.of_parent, result.of_child);
  return result;
}

}  // namespace

// Prim's spanning tree.
std::vector<Connection> connect_effects(const LevelSums& sums, Team& team) {
  std::vector<Connection> tree, waiting;
  for (int f = 1; f < sums.levels.effects(); ++f) waiting.push_back(connect(sums, 0, f, team));
  while (!waiting.empty()) {
    const auto best = std::ranges::max_element(waiting, {}, &Connection::count);
    const int joined = tree.emplace_back(std::move(*best)).child;
    waiting.erase(best);
    for (Connection& known : waiting) {
      Connection other = connect(sums, joined, known.child, team);
      if (other.count > known.count) known = std::move(other);
    }
  }
  return tree;
}

}  // namespace fastreg
