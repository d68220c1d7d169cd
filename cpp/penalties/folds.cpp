#include "penalties/folds.hpp"

#include "penalties/in_step.hpp"
#include "sums/accumulate.hpp"

namespace fastreg {
namespace {

// SplitMix64's output function.
std::uint64_t scrambled(std::uint64_t number) {
  std::uint64_t z = (number + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

}  // namespace

void deal_folds(std::int64_t first, int folds, std::span<std::int32_t> codes) {
  std::vector<std::int32_t> order(folds);
  for (std::int64_t run = -(first % folds); run < std::ssize(codes); run += folds) {
    for (int i = 0; i < folds; ++i) {
      const std::uint64_t place = (scrambled(first + run + i) >> 32) * (i + 1) >> 32;
      order[i] = order[place], order[place] = i;
    }
    for (int i = 0; i < folds; ++i) {
      if (run + i >= 0 && run + i < std::ssize(codes)) codes[run + i] = order[i];
    }
  }
}

std::vector<Moments> sum_folds(const MatrixView& matrix, std::span<const std::int32_t> codes,
                               int folds, Team& team) {
  std::vector<std::vector<std::int64_t>> members(folds);
  for (auto& rows : members) rows.reserve(codes.size() / folds + 1);
  for (std::int64_t row = 0; row < std::ssize(codes); ++row) {
    const std::int32_t fold = codes[row];
    if (fold >= 0 && fold < folds) members[fold].push_back(row);
  }
  std::vector<RowSpan> spans;
  for (const auto& rows : members) spans.push_back({0, std::ssize(rows), rows.data()});
  std::vector<std::optional<Moments>> quick = sum_in_step(matrix, spans, team);
  std::vector<Moments> sums(folds);
  const auto sum = [&](std::int64_t fold, Team& own) {
    sums[fold] = quick[fold] ? std::move(*quick[fold]) : accumulate(matrix, spans[fold], own);
  };
  // A short fold has too few chunks to share among threads.
  if (std::ssize(codes) / folds > 256 * std::max(matrix.width(), 256)) {
    for (int fold = 0; fold < folds; ++fold) sum(fold, team);
  } else {
    team.run(folds, [&](std::int64_t fold, int) {
      Team alone(1, [&] { team.checkpoint(); });
      sum(fold, alone);
    });
  }
  return sums;
}

}  // namespace fastreg
