#include "many/segments.hpp"

namespace fastreg {
namespace {

// A segment and its head fit in one block.
constexpr int kLongestSegment = kBlockRows / 2;

}  // namespace

Segments::Segments(const MatrixView& matrix, std::int64_t window, Team& team)
    : rows_(matrix.rows),
      window_(std::min(window, rows_)),
      length_(static_cast<int>(std::min<std::int64_t>(window_, kLongestSegment))),
      in_core_(window_ / length_ - 1) {
  if (in_core_ > 0) sum_runs(matrix, team);
}

Moments Segments::core(std::int64_t segment, Summer& summer) const {
  const std::int64_t first = segment - in_core_;
  Moments sums = summer.sum(rows_between(core_start(segment), first * length_));
  if (in_core_ == 0 || segment == 0) return sums;
  if (first > 0 && first % in_core_ != 0) sums.merge(suffixes_[first]);
  sums.merge(prefixes_[segment - 1]);
  return sums;
}

// Within runs of as many segments as a core has, the sums up to and from each segment.
void Segments::sum_runs(const MatrixView& matrix, Team& team) {
  constexpr std::int64_t kPerTask = 256;
  const std::int64_t used = count() - 1;
  prefixes_.resize(used, Moments(0));
  team.run((used + kPerTask - 1) / kPerTask, [&](std::int64_t task, int) {
    Summer summer(matrix, team);
    for (std::int64_t i = task * kPerTask; i < std::min(used, (task + 1) * kPerTask); ++i) {
      prefixes_[i] = summer.sum(rows(i));
      team.checkpoint();
    }
  });
  const std::int64_t runs = (used + in_core_ - 1) / in_core_;
  const std::int64_t with_suffixes = used > in_core_ ? used / in_core_ * in_core_ : 0;
  suffixes_.assign(prefixes_.begin(), prefixes_.begin() + with_suffixes);
  team.run(runs, team.workers(std::min(runs, used / kPerTask)), [&](std::int64_t run, int) {
    const std::int64_t first = run * in_core_, last = std::min(used, first + in_core_) - 1;
    for (std::int64_t i = 1; i <= last - first; ++i) {
      prefixes_[first + i].merge(prefixes_[first + i - 1]);
      if (last < with_suffixes) suffixes_[last - i].merge(suffixes_[last - i + 1]);
      team.checkpoint();
    }
  });
}

}  // namespace fastreg
