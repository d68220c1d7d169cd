#include "many/timeline.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace fastreg {
namespace {

constexpr std::int64_t kRowsPerTask = 1 << 16;

Stretch part_at(std::span<const std::int64_t> starts, std::int64_t position) {
  const auto next = std::ranges::upper_bound(starts, position);
  return {next[-1], *next};
}

}  // namespace

Stretch Timeline::group_at(std::int64_t position) const { return part_at(starts, position); }

void Timeline::list_windows(Stretch ends, std::vector<Stretch>& windows) const {
  for (std::int64_t end = ends.start; end < ends.stop;) {
    const Stretch group = group_at(end);
    const auto has_left = [&](std::int64_t row) {
      return ticks(row, end) >= static_cast<std::uint64_t>(rule.length);
    };
    std::int64_t start = group.start;
    for (std::int64_t stop = end; rule.is_timed && start < stop;) {
      const std::int64_t middle = start + (stop - start) / 2;
      has_left(middle) ? start = middle + 1 : stop = middle;
    }
    for (const std::int64_t stop = std::min(ends.stop, group.stop); end < stop; ++end) {
      if (rule.joins_ties && end + 1 < group.stop && times[end + 1] == times[end]) continue;
      if (rule.is_timed) {
        while (has_left(start)) ++start;
      } else {
        start = std::max(start, end + 1 - rule.length);
      }
      windows.push_back({start, end + 1});
    }
  }
}

Decay::Decay(const Timeline& timeline, Team& team)
    : timeline_(timeline), weights_(timeline.starts.back()) {
  const std::int64_t rows = timeline.starts.back();
  std::vector<std::vector<std::int64_t>> found((rows + kRowsPerTask - 1) / kRowsPerTask);
  team.run(std::ssize(found), [&](std::int64_t task, int) {
    const std::int64_t last = std::min(rows, (task + 1) * kRowsPerTask);
    for (std::int64_t row = task * kRowsPerTask; row < last;) {
      const std::int64_t anchor = found[task].emplace_back(row);
      for (const std::int64_t stop = std::min(last, timeline.group_at(row).stop); row < stop;
           ++row) {
        const double since = age(anchor, row);
        if (since > kEpoch) break;
        weights_[row] = std::exp2(since - kEpoch);
      }
    }
  });
  for (const auto& some : found) anchors_.insert(anchors_.end(), some.begin(), some.end());
  anchors_.push_back(rows);
}

Stretch Decay::epoch_at(std::int64_t position) const { return part_at(anchors_, position); }

void sort_by_time(std::span<const std::int64_t> starts, const std::int64_t* times,
                  std::int64_t* order, std::int64_t* sorted, Team& team) {
  const auto firsts = starts.first(starts.size() - 1);
  team.run((starts.back() + kRowsPerTask - 1) / kRowsPerTask, [&](std::int64_t task, int) {
    std::vector<std::pair<std::int64_t, std::int64_t>> pairs;
    auto group = std::ranges::lower_bound(firsts, task * kRowsPerTask) - firsts.begin();
    for (; group < std::ssize(firsts) && starts[group] < (task + 1) * kRowsPerTask; ++group) {
      const std::int64_t start = starts[group], stop = starts[group + 1];
      for (std::int64_t i = start; i < stop; ++i) sorted[i] = times[order[i]];
      if (std::is_sorted(sorted + start, sorted + stop)) continue;
      pairs.clear();
      for (std::int64_t i = start; i < stop; ++i) pairs.emplace_back(sorted[i], order[i]);
      // In pieces, so that one long group does not keep Ctrl-C waiting.
      const std::int64_t size = stop - start;
      const auto at = [&](std::int64_t i) { return pairs.begin() + std::min(i, size); };
      for (std::int64_t i = 0; i < size; i += kRowsPerTask, team.checkpoint()) {
        std::sort(at(i), at(i + kRowsPerTask));
      }
      for (std::int64_t step = kRowsPerTask; step < size; step *= 2) {
        for (std::int64_t i = 0; i + step < size; i += 2 * step, team.checkpoint()) {
          std::inplace_merge(at(i), at(i + step), at(i + 2 * step));
        }
      }
      for (std::int64_t i = start; i < stop; ++i) std::tie(sorted[i], order[i]) = pairs[i - start];
    }
  });
}

}  // namespace fastreg
