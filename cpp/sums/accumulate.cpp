#include "sums/accumulate.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>

#include "sums/plain/plain_summer.hpp"
#include "sums/summer.hpp"

namespace fastreg {
namespace {

// Up to here plain products would save a third of the time at most, and cost the sixteenth digit.
constexpr int kWidestAlwaysCompensated = 8, kWidestWeighted = 6;
constexpr std::int64_t kMemoryForStates = std::int64_t{4} << 30;

// Depends on the shape alone, never on the number of threads.
std::int64_t chunk_rows(const MatrixView& matrix, std::int64_t rows) {
  const std::int64_t width = matrix.width(), dense = matrix.dense_width();
  const std::int64_t cost_per_row =
      dense * std::min<std::int64_t>(dense / 2 + 8, matrix.paired_width() + 8) +
      64 * std::ssize(matrix.cells);
  // A chunk must repay its merge and, where there are few, the start of a thread.
  const std::int64_t merge_cost = 224 * dense * dense + 48 * width * width;
  const std::int64_t merge_rows = merge_cost / cost_per_row;
  const std::int64_t least = std::max(2'000'000 / cost_per_row, 4 * merge_rows);
  const std::int64_t ample = std::max(least, 64 * merge_rows);
  std::int64_t chunks =
      std::clamp<std::int64_t>(rows / ample, std::min<std::int64_t>(rows / least, 8), 256);
  for (const int even : {2, 8}) chunks = chunks > even ? chunks / even * even : chunks;
  const std::int64_t blocks = (rows + kBlockRows - 1) / kBlockRows;
  return (chunks > 1 ? (blocks + chunks - 1) / chunks : std::max<std::int64_t>(blocks, 1)) *
         kBlockRows;
}

// Merges chunks in a fixed binary tree. Whichever thread brings the second of a pair merges it.
class MergeTree {
 public:
  explicit MergeTree(std::int64_t leaves) : leaves_(leaves) {}

  void add(std::int64_t index, Moments moments) {
    for (int level = 0; (std::int64_t{1} << level) < leaves_; ++level, index /= 2) {
      const std::int64_t sibling = index ^ 1;
      if (sibling << level >= leaves_) continue;
      std::unique_lock lock(mutex_);
      auto node = waiting_.extract({level, sibling});
      if (!node) {
        waiting_.emplace(std::pair(level, index), std::move(moments));
        return;
      }
      lock.unlock();
      if (sibling < index) std::swap(moments, node.mapped());
      moments.merge(std::move(node.mapped()));
    }
    root_ = std::move(moments);
  }

  Moments take_root() { return std::move(root_); }

 private:
  std::int64_t leaves_;
  std::mutex mutex_;
  std::map<std::pair<int, std::int64_t>, Moments> waiting_;
  Moments root_;
};

// One thread's buffers, made when a chunk first needs them.
class Worker {
 public:
  Worker(const MatrixView& matrix, std::span<const Residual> guess, Team& team, bool prefetch)
      : matrix_(matrix), team_(team), prefetch_(prefetch) {
    if (!guess.empty()) plain_.emplace(matrix, guess, team);
  }

  Moments sum(RowSpan chunk) {
    if (std::optional<Moments> moments = plain_ ? plain_->sum(chunk) : std::nullopt) {
      return std::move(*moments);
    }
    if (!compensated_) compensated_.emplace(matrix_, team_, prefetch_);
    return compensated_->sum(chunk);
  }

 private:
  const MatrixView& matrix_;
  Team& team_;
  bool prefetch_;
  std::optional<PlainSummer> plain_;
  std::optional<Summer> compensated_;
};

Moments sum_chunks(const MatrixView& matrix, RowSpan rows, Team& team) {
  const std::int64_t width = matrix.width();
  const std::int64_t sample_rows = std::max<std::int64_t>(1024, 3 * width);
  std::vector<Residual> guess;
  const bool is_wide =
      width > (matrix.weights || matrix.counts ? kWidestWeighted : kWidestAlwaysCompensated);
  if (is_wide && rows.count >= 16 * sample_rows && matrix.paired_width() == width &&
      matrix.cells.empty()) {
    guess = guess_residuals(sum_chunks(matrix, rows.part(0, sample_rows), team), team);
  }

  const bool prefetch = rows.count > 16 * kBlockRows && !rows.index;
  const std::int64_t size = chunk_rows(matrix, rows.count);
  const std::int64_t chunks = (rows.count + size - 1) / size;
  if (chunks <= 1) return Worker(matrix, guess, team, prefetch).sum(rows);

  // A worker holds about four states, of 8 bytes per entry of the square.
  const std::int64_t affordable =
      std::max<std::int64_t>(kMemoryForStates / (48 * width * width), 1);
  const int workers = team.workers(std::min(chunks, affordable));
  std::vector<std::unique_ptr<Worker>> summers(workers);
  MergeTree tree(chunks);
  team.run(chunks, workers, [&](std::int64_t chunk, int worker) {
    if (!summers[worker]) summers[worker] = std::make_unique<Worker>(matrix, guess, team, prefetch);
    tree.add(chunk, summers[worker]->sum(rows.part(chunk * size, size)));
  });
  return tree.take_root();
}

}  // namespace

Moments accumulate(const MatrixView& matrix, RowSpan rows, Team& team) {
  Moments moments = sum_chunks(matrix, rows, team);
  convert_dates(matrix, moments);
  return moments;
}

}  // namespace fastreg
