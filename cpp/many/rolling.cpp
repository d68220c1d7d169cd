#include "many/rolling.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "many/lane_windows.hpp"
#include "sums/accumulate.hpp"

namespace fastreg {
namespace {

// Takes any window, since merging states chooses shifts and scales for the window's rows alone.
void fit_pending(const RollingJob& job, PendingWindows& pending, Summer& summer, Team& team) {
  if (pending.rows.empty()) return;
  std::vector<Moments> suffixes;
  std::int64_t start = job.segments.core_start(pending.segment);
  for (auto row = pending.rows.rbegin(); row != pending.rows.rend(); ++row) {
    const std::int64_t stop = std::exchange(start, job.segments.window_start(*row));
    pending.core.merge(summer.sum(rows_between(start, stop)));
    suffixes.push_back(pending.core);
    team.checkpoint();
  }
  Moments prefix(job.matrix.width());
  start = job.segments.rows(pending.segment).first;
  for (const std::int64_t row : pending.rows) {
    prefix.merge(summer.sum(rows_between(std::exchange(start, row + 1), row + 1)));
    Moments sums = std::move(suffixes.back());
    suffixes.pop_back();
    sums.merge(prefix);
    team.checkpoint();
    if (job.skips(row, sums.count)) continue;
    convert_dates(job.matrix, sums);
    job.table.fit(row, sums, team);
  }
}

void fit_segments(const RollingJob& job, std::int64_t first, std::int64_t stop, LaneWindows* lanes,
                  Team& team) {
  Team alone(1, [&] { team.checkpoint(); });
  Summer summer(job.matrix, team);
  const std::int64_t at_once = lanes ? kernel().lanes : 1;
  std::vector<PendingWindows> batch;
  for (; first < stop; first += at_once) {
    batch.clear();
    for (std::int64_t segment = first; segment < std::min(stop, first + at_once); ++segment) {
      batch.push_back({segment, job.segments.core(segment, summer), {}});
    }
    if (lanes) {
      lanes->fit(batch);
    } else {
      const RowSpan rows = job.segments.rows(first);
      for (std::int64_t i = 0; i < rows.count; ++i) batch[0].rows.push_back(rows[i]);
    }
    for (PendingWindows& pending : batch) fit_pending(job, pending, summer, alone);
    team.checkpoint();
  }
}

}  // namespace

void fit_windows(const MatrixView& matrix, const Window& window, FitTable& table, Team& team) {
  if (matrix.rows == 0) return;
  const Moments overall = accumulate(matrix, {0, matrix.rows}, team);
  table.set_whole([&] { return overall; });
  const Segments segments(matrix, window.length, team);
  const RollingJob job{matrix, window, segments, overall, table};
  const bool in_lanes = LaneWindows::takes(job);
  const std::int64_t per_task = in_lanes ? padded((1 << 15) / matrix.width() / segments.length())
                                         : 1 + (1 << 11) / matrix.width() / segments.length();
  const std::int64_t tasks = (segments.count() + per_task - 1) / per_task;
  std::vector<std::unique_ptr<LaneWindows>> lanes(team.workers(tasks));
  team.run(tasks, [&](std::int64_t task, int worker) {
    if (in_lanes && !lanes[worker]) lanes[worker] = std::make_unique<LaneWindows>(job);
    const std::int64_t stop = std::min(segments.count(), (task + 1) * per_task);
    fit_segments(job, task * per_task, stop, lanes[worker].get(), team);
  });
}

}  // namespace fastreg
