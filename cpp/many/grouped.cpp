#include "many/grouped.hpp"

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

#include "many/tallies.hpp"
#include "sums/accumulate.hpp"
#include "sums/summer.hpp"

namespace fastreg {
namespace {

constexpr std::int64_t kRowsPerTask = 1 << 15;
// What a group costs besides its rows, in rows.
constexpr std::int64_t kGroupOverhead = 64;

}  // namespace

// A counting sort, in which each thread takes a stretch of the rows.
Partition::Partition(std::span<const std::int32_t> codes, int groups, std::int64_t* index,
                     Team& team)
    : starts(groups + std::size_t{1}), index(index) {
  const std::int64_t rows = std::ssize(codes);
  const int parts = team.workers(rows / (kRowsPerTask + 4 * std::int64_t{groups}));
  std::vector<std::vector<std::uint32_t>> next(parts, std::vector<std::uint32_t>(groups));
  const auto for_each_row = [&](auto visit) {
    team.run(parts, [&](std::int64_t part, int) {
      std::uint32_t* const counters = next[part].data();
      for (std::int64_t i = rows * part / parts, stop = rows * (part + 1) / parts; i < stop; ++i) {
        if (codes[i] >= 0) visit(counters[codes[i]], i);
      }
    });
  };
  for_each_row([](std::uint32_t& count, std::int64_t) { ++count; });
  std::uint32_t total = 0;
  for (int group = 0; group < groups; ++group) {
    for (auto& counters : next) total += std::exchange(counters[group], total);
    starts[group + 1] = total;
  }
  for_each_row([index](std::uint32_t& at, std::int64_t row) { index[at++] = row; });
}

namespace {

// Sums the groups that have no state yet.
void sum_sorted(const MatrixView& matrix, const Partition& sorted, GroupSums& result, Team& team) {
  const int groups = static_cast<int>(result.groups.size());
  const auto is_done = [&](int group) { return result.groups[group].width() > 0; };

  // A large group gets all the threads. The others are dealt out in runs of about equal work.
  const std::int64_t large = std::max(8 * kRowsPerTask, sorted.starts.back() / 16);
  std::vector<int> runs{0};
  std::int64_t work = 0;
  for (int group = 0; group < groups; ++group) {
    const RowSpan rows = sorted.rows_of(group);
    if (rows.count >= large && !is_done(group))
      result.groups[group] = accumulate(matrix, rows, team);
    work += kGroupOverhead + (is_done(group) ? 0 : rows.count);
    if (work >= kRowsPerTask || group + 1 == groups) runs.push_back(group + 1), work = 0;
  }
  const std::int64_t tasks = std::ssize(runs) - 1;
  std::vector<std::unique_ptr<Summer>> summers(team.workers(tasks));
  team.run(tasks, [&](std::int64_t task, int worker) {
    if (!summers[worker]) summers[worker] = std::make_unique<Summer>(matrix, team);
    for (int group = runs[task]; group < runs[task + 1]; ++group) {
      if (is_done(group)) continue;
      result.groups[group] = summers[worker]->sum(sorted.rows_of(group));
      convert_dates(matrix, result.groups[group]);
    }
  });
}

}  // namespace

GroupSums sum_groups(const MatrixView& matrix, std::span<const std::int32_t> codes, int groups,
                     Team& team) {
  GroupSums result{matrix.width(), std::vector<Moments>(groups, Moments(0))};
  tally_groups(matrix, codes, result.groups, team);
  if (std::ranges::any_of(result.groups, [](const Moments& each) { return each.width() == 0; })) {
    const std::unique_ptr<std::int64_t[]> index(new std::int64_t[codes.size()]);
    sum_sorted(matrix, Partition(codes, groups, index.get(), team), result, team);
  }
  return result;
}

void GroupSums::absorb(const GroupSums& other, std::span<const std::int64_t> places,
                       std::span<const int> columns, Team& team) {
  if (std::ssize(columns) > width) {
    std::vector<int> widened(columns.size(), -1);
    std::iota(widened.begin(), widened.begin() + width, 0);
    for (Moments& moments : groups) moments = moments.select(widened), team.checkpoint();
    width = static_cast<int>(columns.size());
  }
  const std::size_t needed = places.empty() ? 0 : std::ranges::max(places) + 1;
  if (needed > groups.size()) groups.resize(needed, Moments(width));

  const std::int64_t count = std::ssize(places), per_task = 1 + kRowsPerTask / (width * width);
  team.run((count + per_task - 1) / per_task, [&](std::int64_t task, int) {
    for (std::int64_t i = task * per_task; i < std::min(count, (task + 1) * per_task); ++i) {
      groups[places[i]].merge(other.groups[i].select(columns));
    }
  });
}

std::vector<bool> GroupSums::seen() const {
  std::vector<bool> result(width);
  int unseen = width;
  for (const Moments& moments : groups) {
    for (int j = 0; j < width; ++j) {
      if (!result[j] && moments.columns[j].seen()) result[j] = true, --unseen;
    }
    if (unseen == 0) break;
  }
  return result;
}

}  // namespace fastreg
