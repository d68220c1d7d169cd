#include "many/rolling.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "many/lane_windows.hpp"
#include "sums/accumulate.hpp"

namespace fastreg {
namespace {

// A core this short is cheaper to add row by row, as part of the tail.
constexpr int kShortCore = 16;

// One thread's share of the windows.
class Worker {
 public:
  Worker(const WindowRows& rows, const Moments& overall, FitTable& table, Team& team)
      : rows_(rows), timeline_(rows.timeline), table_(table), team_(team), summer_(rows, team) {
    if (LaneWindows::takes(table)) lanes_.emplace(rows, overall, table);
  }

  void fit(Stretch ends) {
    Team alone(1, [&] { team_.checkpoint(); });
    all_.clear();
    timeline_.list_windows(ends, all_);
    choose_windows();
    cut_segments();
    sum_cores();
    if (lanes_) fit_in_lanes(alone);
    for (Segment& segment : segments_) {
      if (!lanes_) segment.pending.assign(segment.windows.begin(), segment.windows.end());
      if (!segment.pending.empty()) fit_pending(segment, alone);
    }
    if (timeline_.rule.joins_ties) copy_to_ties();
  }

 private:
  // Records those that are not to be fitted.
  void choose_windows() {
    const WindowRule& rule = timeline_.rule;
    windows_.clear();
    for (const Stretch window : all_) {
      const std::int64_t observations = timeline_.observations(window);
      const bool is_full = window.size() > rule.first_row;
      if (is_full && observations >= rule.least_observations) {
        windows_.push_back(window);
        continue;
      }
      table_.leave_blank(timeline_.row_at(window.stop - 1), observations,
                         timeline_.dropped_in(window),
                         is_full ? Status::kTooFewRows : Status::kWindowNotFull);
    }
  }

  void cut_segments() {
    segments_.clear();
    for (std::size_t first = 0, stop = 0; first < windows_.size(); first = stop) {
      const std::int64_t head = windows_[first].start, end = windows_[first].stop - 1;
      const auto joins = [&](Stretch window) {
        return window.start <= end && window.start - head <= Segment::kLongest &&
               window.stop - end <= Segment::kLongest &&
               (!rows_.decay || rows_.decay->age(end, window.stop - 1) <= Decay::kEpoch);
      };
      for (++stop; stop < windows_.size() && joins(windows_[stop]);) ++stop;
      Stretch core{windows_[stop - 1].start, end};
      if (core.size() <= kShortCore) {
        while (windows_[stop - 1].stop - core.start > Segment::kLongest) --stop;
        core.stop = core.start;
      }
      segments_.push_back({{&windows_[first], stop - first}, core, {}, {}});
    }
  }

  void sum_cores() {
    std::vector<Segment*> owners;
    std::vector<Stretch> cores;
    for (Segment& segment : segments_) {
      if (segment.core.size() > 0) owners.push_back(&segment), cores.push_back(segment.core);
    }
    summer_.sweep(cores, [&](std::size_t i, StretchSums sums) {
      if (rows_.decay) rows_.move_to(sums, rows_.decay->epoch_at(owners[i]->tail().stop - 1).start);
      owners[i]->sums = std::move(sums);
    });
  }

  // Segments of like length go together, since a batch takes as long as its longest.
  void fit_in_lanes(Team& alone) {
    std::vector<Segment*> order;
    for (Segment& segment : segments_) order.push_back(&segment);
    std::ranges::stable_sort(order, std::greater(),
                             [](Segment* each) { return each->tail().size(); });
    const std::size_t lanes = kernel().lanes;
    for (std::size_t first = 0; first < order.size(); first += lanes) {
      lanes_->fit({&order[first], std::min(lanes, order.size() - first)}, alone);
      team_.checkpoint();
    }
  }

  // Takes any window, since merging states chooses shifts and scales for the window's rows alone.
  void fit_pending(Segment& segment, Team& alone) {
    const auto fit_one = [&](std::size_t i, StretchSums sums) {
      const std::int64_t row = timeline_.row_at(segment.pending[i].stop - 1);
      convert_dates(rows_.matrix, sums.rows);
      if (!rows_.decay) return table_.fit(row, sums.rows, alone);
      convert_dates(rows_.matrix, sums.squares);
      const Meat meat{sums.squares, sums.mass, sums.square_mass};
      table_.fit(row, sums.rows, alone, &meat);
    };
    summer_.sweep(segment.pending, segment.core, std::move(segment.sums), fit_one);
  }

  void copy_to_ties() {
    const auto& times = timeline_.times;
    for (const auto [start, stop] : all_) {
      for (std::int64_t tie = stop - 2; tie >= start && times[tie] == times[stop - 1]; --tie) {
        table_.copy_row(timeline_.row_at(stop - 1), timeline_.row_at(tie));
      }
    }
  }

  const WindowRows& rows_;
  const Timeline& timeline_;
  FitTable& table_;
  Team& team_;
  StretchSummer summer_;
  std::optional<LaneWindows> lanes_;
  std::vector<Stretch> all_, windows_;
  std::vector<Segment> segments_;
};

}  // namespace

void fit_windows(const MatrixView& matrix, const Timeline& timeline, FitTable& table, Team& team) {
  const std::int64_t count = timeline.starts.back();
  for (std::int64_t position = count; position < matrix.rows; ++position) {
    table.leave_blank(timeline.row_at(position), 0, 1, Status::kMissingKey);
  }
  if (count == 0) return;
  const Moments overall = accumulate(matrix, {0, count}, team);
  table.set_whole([&] { return overall; });
  const WindowRows rows(matrix, timeline, team);
  const std::int64_t per_task = LaneWindows::takes(table)
                                    ? Segment::kLongest * padded(1 + 512 / matrix.width())
                                    : 4 * Segment::kLongest;
  const std::int64_t tasks = (count + per_task - 1) / per_task;
  std::vector<std::unique_ptr<Worker>> workers(team.workers(tasks));
  team.run(tasks, [&](std::int64_t task, int worker) {
    if (!workers[worker]) workers[worker] = std::make_unique<Worker>(rows, overall, table, team);
    workers[worker]->fit({task * per_task, std::min(count, (task + 1) * per_task)});
  });
}

}  // namespace fastreg
