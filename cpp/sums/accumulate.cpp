#include "sums/accumulate.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>

#include "sums/level_summer.hpp"
#include "sums/plain/plain_summer.hpp"
#include "sums/summer.hpp"

namespace fastreg {
namespace {

constexpr std::int64_t kMemoryForStates = std::int64_t{4} << 30;

// Depends on the shape alone, never on the number of threads.
std::int64_t chunk_rows(const MatrixView& matrix, std::int64_t rows, int groups) {
  const std::int64_t width = matrix.width(), dense = matrix.dense_width();
  const std::int64_t cost_per_row =
      dense * std::min<std::int64_t>(dense / 2 + 8, matrix.paired_width() + 8) +
      (groups ? 64 : 64 * std::ssize(matrix.cells));
  // A chunk must repay its merge and, where there are few, the start of a thread.
  const std::int64_t merge_cost =
      224 * dense * dense + 48 * width * width + groups * (40'000 + 400 * dense * dense);
  const std::int64_t merge_rows = merge_cost / cost_per_row;
  const std::int64_t least = std::max(2'000'000 / cost_per_row, 4 * merge_rows);
  const std::int64_t ample = std::max(3 * least, 64 * merge_rows);
  std::int64_t chunks =
      std::clamp<std::int64_t>(rows / ample, std::min<std::int64_t>(rows / least, 8), 256);
  for (const int even : {2, 8}) chunks = chunks > even ? chunks / even * even : chunks;
  const std::int64_t blocks = (rows + kBlockRows - 1) / kBlockRows;
  return (chunks > 1 ? (blocks + chunks - 1) / chunks : std::max<std::int64_t>(blocks, 1)) *
         kBlockRows;
}

// The sums of some chunks, by how they were made.
struct Parts {
  std::optional<Moments> compensated;
  std::optional<PlainSums> plain;     // of chunks that are accurate by themselves
  std::optional<PlainSums> unproven;  // of the others, which sorted or trending rows often are
  std::vector<std::int64_t> unproven_chunks;

  void merge(Parts later) {
    join(compensated, later.compensated), join(plain, later.plain), join(unproven, later.unproven);
    unproven_chunks.insert(unproven_chunks.end(), later.unproven_chunks.begin(),
                           later.unproven_chunks.end());
  }
};

// Merges chunks in a fixed binary tree. Whichever thread brings the second of a pair merges it.
class MergeTree {
 public:
  explicit MergeTree(std::int64_t leaves) : leaves_(leaves) {}

  void add(std::int64_t index, Parts parts) {
    for (int level = 0; (std::int64_t{1} << level) < leaves_; ++level, index /= 2) {
      const std::int64_t sibling = index ^ 1;
      if (sibling << level >= leaves_) continue;
      std::unique_lock lock(mutex_);
      auto node = waiting_.extract({level, sibling});
      if (!node) {
        waiting_.emplace(std::pair(level, index), std::move(parts));
        return;
      }
      lock.unlock();
      if (sibling < index) std::swap(parts, node.mapped());
      parts.merge(std::move(node.mapped()));
    }
    root_ = std::move(parts);
  }

  Parts take_root() { return std::move(root_); }

 private:
  std::int64_t leaves_;
  std::mutex mutex_;
  std::map<std::pair<int, std::int64_t>, Parts> waiting_;
  Parts root_;
};

// The quicker ways to sum a matrix, where it has one.
struct Route {
  std::optional<PlainPlan> plain;
  std::optional<Grouping> grouping;
};

// One thread's buffers.
class Worker {
 public:
  Worker(const MatrixView& matrix, const Route& route, Team& team, bool prefetch)
      : matrix_(matrix), team_(team), prefetch_(prefetch) {
    if (route.plain) plain_.emplace(*route.plain, matrix, team);
    if (route.grouping) by_level_.emplace(matrix, *route.grouping, team);
  }

  Parts sum(RowSpan rows, std::int64_t chunk) {
    Parts parts;
    if (plain_ && (parts.plain = plain_->sum(rows))) {
      if (parts.plain->is_accurate()) return parts;
      std::swap(parts.plain, parts.unproven);
      parts.unproven_chunks = {chunk};
    } else if (!by_level_ || !(parts.compensated = by_level_->sum(rows))) {
      if (!general_) general_.emplace(matrix_, team_, prefetch_);
      parts.compensated = general_->sum(rows);
    }
    return parts;
  }

 private:
  const MatrixView& matrix_;
  Team& team_;
  bool prefetch_;
  std::optional<PlainSummer> plain_;
  std::optional<LevelSummer> by_level_;
  std::optional<Summer> general_;
};

// The listed chunks of `size` rows each.
Parts sum_chunks(const MatrixView& matrix, const Route& route, RowSpan rows, std::int64_t size,
                 std::span<const std::int64_t> chunks, Team& team) {
  const bool prefetch = rows.count > 16 * kBlockRows && !rows.index;
  // A worker holds about four states, of 8 bytes per entry of the square.
  const std::int64_t width = matrix.width();
  const std::int64_t affordable =
      std::max<std::int64_t>(kMemoryForStates / (48 * width * width), 1);
  std::vector<std::unique_ptr<Worker>> workers(
      team.workers(std::min<std::int64_t>(std::ssize(chunks), affordable)));
  MergeTree tree(std::ssize(chunks));
  team.run(std::ssize(chunks), static_cast<int>(workers.size()), [&](std::int64_t i, int number) {
    std::unique_ptr<Worker>& worker = workers[number];
    if (!worker) worker = std::make_unique<Worker>(matrix, route, team, prefetch);
    tree.add(i, worker->sum(rows.part(chunks[i] * size, size), chunks[i]));
  });
  return tree.take_root();
}

Moments sum_rows(const MatrixView& matrix, RowSpan rows, Team& team, bool every_digit) {
  if (rows.count <= 16 * kBlockRows && chunk_rows(matrix, rows.count, 0) >= rows.count) {
    return Summer(matrix, team).sum(rows);
  }
  Route route{every_digit ? std::nullopt : PlainPlan::of(matrix, rows, team), {}};
  if (!route.plain) route.grouping = Grouping::of(matrix, rows.count);
  const std::int64_t size = chunk_rows(route.plain ? route.plain->matrix : matrix, rows.count,
                                       route.grouping ? route.grouping->groups : 0);
  std::vector<std::int64_t> chunks((rows.count + size - 1) / size);
  std::iota(chunks.begin(), chunks.end(), 0);
  Parts parts = sum_chunks(matrix, route, rows, size, chunks, team);

  if (parts.unproven) {
    if (parts.plain) parts.unproven->merge(*parts.plain);
    if (parts.unproven->is_accurate()) {
      parts.plain = std::move(parts.unproven);
    } else {
      Parts again = sum_chunks(matrix, {}, rows, size, parts.unproven_chunks, team);
      join(parts.compensated, again.compensated);
    }
  }
  if (!parts.plain) return std::move(*parts.compensated);
  Moments moments = std::move(*parts.plain).restored(*route.plain, matrix);
  if (parts.compensated) moments.merge(std::move(*parts.compensated));
  return moments;
}

}  // namespace

Moments accumulate(const MatrixView& matrix, RowSpan rows, Team& team, bool every_digit) {
  Moments moments = sum_rows(matrix, rows, team, every_digit);
  convert_dates(matrix, moments);
  return moments;
}

}  // namespace fastreg
