#include "penalties/in_step.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "sums/plain/plain_summer.hpp"
#include "sums/summer.hpp"

namespace fastreg {
namespace {

constexpr std::int64_t kStretchRows = 4 * kBlockRows;  // of each fold
constexpr std::int64_t kMostBufferValues = 1 << 22;
constexpr int kTasks = 8;

using ByFold = std::vector<std::optional<PlainSums>>;

std::vector<ColumnView*> columns_of(MatrixView& matrix) {
  std::vector<ColumnView*> columns;
  for (ColumnView& column : matrix.dense) columns.push_back(&column);
  if (matrix.weights) columns.push_back(&*matrix.weights);
  if (matrix.counts) columns.push_back(&*matrix.counts);
  return columns;
}

bool suits(MatrixView matrix, std::int64_t folds) {
  const auto is_bare_run = [](const ColumnView* column) {
    return !column->program && !column->missing && column->item_size == 8 && column->stride == 8;
  };
  return matrix.cells.empty() && std::ranges::all_of(columns_of(matrix), is_bare_run) &&
         folds * kStretchRows * matrix.width() <= kMostBufferValues &&
         folds * kStretchRows * kTasks <= matrix.rows;
}

// One thread's buffer, and a plan whose columns lie in it.
class StretchSummer {
 public:
  StretchSummer(const PlainPlan& plan, const std::vector<RowSpan>& folds, Team& team)
      : plan_(plan), folds_(folds), height_(std::ssize(folds) * kStretchRows + 24) {
    const std::vector<ColumnView*> columns = columns_of(plan_.matrix);
    buffer_.resize(height_ * columns.size());
    for (ColumnView* column : columns) {
      const std::uint64_t* const copy = &buffer_[sources_.size() * height_];
      sources_.push_back(std::exchange(column->data, reinterpret_cast<const char*>(copy)));
    }
    summer_.emplace(plan_, plan_.matrix, team);
  }

  // False if the stretch has an unusual value.
  bool add(std::int64_t stretch, ByFold& sums) {
    for (std::size_t j = 0; j < sources_.size(); ++j) gather(stretch, j);
    for (std::int64_t fold = 0; fold < std::ssize(folds_); ++fold) {
      const std::int64_t count = rows_of(stretch, fold).count;
      if (count <= 0) continue;
      std::optional<PlainSums> more = summer_->sum({fold * kStretchRows, count});
      if (!more) return false;
      join(sums[fold], more);
    }
    return true;
  }

 private:
  RowSpan rows_of(std::int64_t stretch, std::size_t fold) const {
    return folds_[fold].part(stretch * kStretchRows, kStretchRows);
  }

  // Meanwhile each fold fetches its share of the next column, as if the folds were of one size.
  void gather(std::int64_t stretch, std::size_t column) {
    const char* const source = sources_[column];
    const bool is_last = column + 1 == sources_.size();
    std::uintptr_t ahead = reinterpret_cast<std::uintptr_t>(sources_[is_last ? 0 : column + 1]) +
                           8 * (stretch + is_last) * kStretchRows * folds_.size();
    for (std::size_t fold = 0; fold < folds_.size(); ++fold) {
      const auto [first, count, index] = rows_of(stretch, fold);
      std::uint64_t* const out = &buffer_[column * height_ + fold * kStretchRows];
      std::int64_t i = 0;
      for (; i + 8 <= count; ahead += 64) {
        prefetch_line(ahead);
        for (int k = 0; k < 8; ++k, ++i) std::memcpy(out + i, source + 8 * index[first + i], 8);
      }
      for (; i < count; ++i) std::memcpy(out + i, source + 8 * index[first + i], 8);
    }
  }

  PlainPlan plan_;
  const std::vector<RowSpan>& folds_;
  std::int64_t height_;  // a little off the cache's period
  std::vector<std::uint64_t> buffer_;
  std::vector<const char*> sources_;
  std::optional<PlainSummer> summer_;
};

}  // namespace

std::vector<std::optional<Moments>> sum_in_step(const MatrixView& matrix,
                                                const std::vector<RowSpan>& folds, Team& team) {
  std::vector<std::optional<Moments>> result(folds.size());
  if (!suits(matrix, std::ssize(folds))) return result;
  const std::optional<PlainPlan> plan = PlainPlan::of(matrix, {0, matrix.rows}, team);
  if (!plan) return result;

  const std::int64_t stretches =
      std::ranges::max(folds, {}, &RowSpan::count).count / kStretchRows + 1;
  std::vector<ByFold> parts(kTasks, ByFold(folds.size()));
  std::vector<std::optional<StretchSummer>> summers(team.workers(kTasks));
  std::atomic<bool> is_usual = true;
  team.run(kTasks, [&](std::int64_t task, int worker) {
    if (!summers[worker]) summers[worker].emplace(*plan, folds, team);
    const std::int64_t stop = stretches * (task + 1) / kTasks;
    for (std::int64_t stretch = stretches * task / kTasks; stretch < stop && is_usual; ++stretch) {
      if (!summers[worker]->add(stretch, parts[task])) is_usual = false;
      team.checkpoint();
    }
  });
  for (std::size_t fold = 0; fold < folds.size() && is_usual; ++fold) {
    std::optional<PlainSums> sums;
    for (ByFold& part : parts) join(sums, part[fold]);
    if (!sums || !sums->is_accurate()) continue;
    convert_dates(matrix, result[fold].emplace(std::move(*sums).restored(*plan, matrix)));
  }
  return result;
}

}  // namespace fastreg
