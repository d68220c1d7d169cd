#include "rows/clusters.hpp"

#include <numeric>
#include <stdexcept>

#include "rows/outer_products.hpp"

namespace fastreg {

void ClusterScores::make_room(int predictors, const std::vector<int>& dense_columns,
                              std::int32_t clusters) {
  if (size == 0) size = predictors, dense = dense_columns;
  if (size != predictors || dense != dense_columns || clusters < std::ssize(seen)) {
    throw std::invalid_argument("the scores are of another model");
  }
  seen.resize(clusters), sums.resize(seen.size() * dense.size());
}

template <class Owns>
void ClusterScores::add_block(Evaluator& block, const ModelRows& model,
                              const std::int32_t* clusters, std::int64_t first, Owns owns) {
  block.make_scores(true);
  const double* const counts = block.counts();
  const int width = static_cast<int>(dense.size()), skipped = int(model.dense.size()) - width;
  for (int r = 0; r < block.rows(); ++r) {
    const std::int64_t cluster = clusters[first + r];
    if (!(counts[r] > 0) || !owns(cluster)) continue;
    if (cluster < 0 || cluster >= std::ssize(seen)) throw BadValue("unlabelled", 0, first + r);
    seen[cluster] = 1;
    DD* const sum = sums.data() + cluster * width;
    for (int i = 0; i < width; ++i) sum[i] = sum[i] + block.dense_values(skipped + i)[r];
    for (int term = 0; term < model.terms(); ++term) {
      const int column = block.cell_columns(term)[r];
      if (column == 0) continue;
      DD& cell = cells[cluster * size + column];
      cell = cell + block.cell_values(term)[r];
    }
  }
}

// Few clusters let each part of the rows have sums of its own. Many are shared out instead, and a
// thread then reads the blocks that have one of its clusters. Neither changes the order of a sum.
void ClusterScores::add(const ModelRows& model, const std::int32_t* clusters, std::int32_t count,
                        bool* used, Team& team) {
  const RowSpan all{0, model.matrix.rows};
  const std::vector<RowSpan> parts =
      parts_with_state(model, std::int64_t{count} * model.predictors(), all);
  const bool is_shared = parts.size() == 1 && model.terms() == 0;
  const int shares =
      is_shared ? team.workers(std::min<std::int64_t>(all.count / 50'000 + 1, 8)) : 1;
  const bool has_constant = model.solution.factors.kept(0);
  make_room(model.predictors(), {model.dense.begin() + !has_constant, model.dense.end()}, count);
  std::vector<ClusterScores> later(parts.size() - 1);
  std::vector<Fingerprint> fingerprints((all.count + kBlockRows - 1) / kBlockRows);
  team.run(std::ssize(parts) * shares, [&](std::int64_t task, int) {
    const std::int64_t part = task / shares, share = task % shares;
    const std::int64_t least = share ? count * share / shares : INT32_MIN;
    const std::int64_t most = share + 1 < shares ? count * (share + 1) / shares - 1 : INT32_MAX;
    const auto owns = [=](std::int64_t cluster) { return cluster >= least && cluster <= most; };
    ClusterScores& own = part ? later[part - 1] : *this;
    if (part) own.make_room(size, dense, count);
    const auto visit = [&](Evaluator& block, std::int64_t first, std::int64_t) {
      if (owns(clusters[first])) {
        fingerprints[first / kBlockRows] = block.fingerprint();
        for (int r = 0; r < block.rows(); ++r) used[first + r] = block.counts()[r] > 0;
      }
      own.add_block(block, model, clusters, first, owns);
    };
    for_each_block(model, parts[part], team, false, visit, [&](Evaluator&, RowSpan rows) {
      return std::none_of(clusters + rows.first, clusters + rows.first + rows.count, owns);
    });
  });
  for (const Fingerprint& more : fingerprints) fingerprint.merge(more);
  std::vector<std::int32_t> same(later.empty() ? 0 : count);
  std::iota(same.begin(), same.end(), 0);
  for (const ClusterScores& scores : later) team.checkpoint(), merge(scores, same.data(), count);
}

void ClusterScores::merge(const ClusterScores& other, const std::int32_t* numbers,
                          std::int32_t count) {
  if (other.size == 0) return;
  make_room(other.size, other.dense, count);
  fingerprint.merge(other.fingerprint);
  const std::size_t width = dense.size();
  for (std::size_t theirs = 0; theirs < other.seen.size(); ++theirs) {
    const std::int64_t mine = numbers[theirs];
    if (mine < 0 || mine >= count) throw std::invalid_argument("there is no such cluster");
    seen[mine] |= other.seen[theirs];
    for (std::size_t i = 0; i < width; ++i) {
      sums[mine * width + i] = sums[mine * width + i] + other.sums[theirs * width + i];
    }
  }
  for (const auto& [key, value] : other.cells) {
    DD& cell = cells[std::int64_t{numbers[key / size]} * size + key % size];
    cell = cell + value;
  }
}

Triangle ClusterScores::meat(Team& team) const {
  std::vector<std::pair<std::int64_t, DD>> sorted;
  std::uint16_t steps = 0;
  const auto step = [&] {
    if (++steps == 0) team.checkpoint();
  };
  for (const auto& cell : cells) step(), sorted.push_back(cell);
  std::sort(sorted.begin(), sorted.end(),
            [&](auto& a, auto& b) { return step(), a.first < b.first; });
  OuterProducts products(size, dense, team);
  std::vector<CellScore> own;
  auto next = sorted.begin();
  for (std::int64_t cluster = 0; cluster < std::ssize(seen); ++cluster) {
    for (own.clear(); next != sorted.end() && next->first / size == cluster; ++next) {
      own.push_back({static_cast<int>(next->first % size), next->second});
    }
    if (seen[cluster]) products.add({sums.data() + cluster * dense.size(), dense.size()}, own);
  }
  return std::move(products).total();
}

bool ClusterScores::is_sound() const {
  bool sound = size >= 0 && size <= kMaxWidth && (size > 0 || seen.empty()) &&
               sums.size() == seen.size() * dense.size();
  for (const int column : dense) sound &= column >= 0 && column < size;
  for (const auto& [key, _] : cells) sound = sound && key >= 0 && key < std::ssize(seen) * size;
  return sound;
}

}  // namespace fastreg
