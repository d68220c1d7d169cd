// Rows that are sorted by group and then by time, and the window that ends at each.
#pragma once

#include <span>
#include <vector>

#include "core/large_array.hpp"
#include "core/team.hpp"

namespace fastreg {

// Positions among the sorted rows.
struct Stretch {
  std::int64_t size() const { return stop - start; }

  std::int64_t start, stop;
};

struct WindowRule {
  std::int64_t length;  // in rows, complete or not, or in ticks
  bool is_timed;
  double halflife;  // 0 for no decay
  bool decays_in_time;
  bool joins_ties;         // whether rows of one time share a window
  std::int64_t first_row;  // in a group, the windows that end before it have not filled
  std::int64_t least_observations;
};

// The spans but the first may be empty. Rows after the last group are in none.
struct Timeline {
  std::int64_t row_at(std::int64_t position) const {
    return order.empty() ? position : order[position];
  }
  std::int64_t observations(Stretch rows) const {
    return observed.empty() ? rows.size() : observed[rows.stop] - observed[rows.start];
  }
  std::int64_t dropped_in(Stretch rows) const {
    return dropped.empty() ? 0 : dropped[rows.stop] - dropped[rows.start];
  }
  // Unsigned, since two times may be more than 2^63 apart.
  std::uint64_t ticks(std::int64_t from, std::int64_t to) const {
    return static_cast<std::uint64_t>(times[to]) - static_cast<std::uint64_t>(times[from]);
  }
  Stretch group_at(std::int64_t position) const;

  // Appends the windows that end in these positions. Their starts and stops never fall.
  void list_windows(Stretch ends, std::vector<Stretch>& windows) const;

  WindowRule rule;
  std::span<const std::int64_t> starts;  // of the groups, and the end of the last
  std::span<const std::int64_t> times, order;
  std::span<const std::int64_t> observed, dropped;  // before each position, and in all
};

// The weights of decay. They would leave the range of doubles, so each counts from the first row of
// its epoch, its anchor. A fit does not depend on a factor that all its weights share.
class Decay {
 public:
  static constexpr double kEpoch = 32;  // in half-lives

  Decay(const Timeline& timeline, Team& team);

  // In half-lives, between positions in one group.
  double age(std::int64_t from, std::int64_t to) const {
    const bool in_time = timeline_.rule.decays_in_time;
    const std::uint64_t steps = in_time ? timeline_.ticks(from, to) : to - from;
    return static_cast<double>(steps) / timeline_.rule.halflife;
  }
  Stretch epoch_at(std::int64_t position) const;
  const double* weights() const { return weights_.data(); }

 private:
  const Timeline& timeline_;
  std::vector<std::int64_t> anchors_;  // and the end
  LargeArray<double> weights_;
};

// Sorts each group's rows in `order` by time, with ties in row order, and writes their times.
void sort_by_time(std::span<const std::int64_t> starts, const std::int64_t* times,
                  std::int64_t* order, std::int64_t* sorted, Team& team);

}  // namespace fastreg
