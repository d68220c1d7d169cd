// The sums that neighbouring windows share.
//
// No row is ever subtracted, since an outlier would leave its rounding behind. The rows are cut
// into short segments. The windows that end in one share a core, to which each adds a suffix of the
// rows before the core (the head) and a prefix of the segment. Cores are made in the same way from
// the sums of whole segments, so the work per row does not depend on the window.
#pragma once

#include <algorithm>
#include <vector>

#include "sums/summer.hpp"

namespace fastreg {

// Rows before the first do not exist.
inline RowSpan rows_between(std::int64_t start, std::int64_t stop) {
  start = std::max<std::int64_t>(start, 0);
  return {start, std::max<std::int64_t>(stop - start, 0)};
}

class Segments {
 public:
  Segments(const MatrixView& matrix, std::int64_t window, Team& team);

  int length() const { return length_; }
  std::int64_t count() const { return (rows_ + length_ - 1) / length_; }
  RowSpan rows(std::int64_t segment) const {
    return RowSpan{0, rows_}.part(segment * length_, length_);
  }
  std::int64_t window_start(std::int64_t row) const { return row + 1 - window_; }
  std::int64_t core_start(std::int64_t segment) const { return (segment + 1) * length_ - window_; }
  RowSpan head(std::int64_t segment) const {
    return rows_between(window_start(segment * length_), core_start(segment));
  }

  Moments core(std::int64_t segment, Summer& summer) const;

 private:
  void sum_runs(const MatrixView& matrix, Team& team);

  std::int64_t rows_, window_;
  int length_;
  std::int64_t in_core_;  // whole segments
  std::vector<Moments> prefixes_, suffixes_;
};

}  // namespace fastreg
