// Summer's short cut for whole blocks of a few columns with no weights, gaps or bad values.
// It is as accurate as the general route, which takes every block that it refuses.
#pragma once

#include "state/moments.hpp"
#include "sums/cell_sums.hpp"
#include "sums/extremes.hpp"
#include "sums/shift_scale.hpp"
#include "sums/staging.hpp"

namespace fastreg {

class NarrowSums {
 public:
  static bool suits(const MatrixView& matrix);

  // It adds to `cells` too, which is null if the matrix has none.
  NarrowSums(const MatrixView& matrix, CellSums* cells);
  NarrowSums(const NarrowSums&) = delete;

  // Starts a chunk.
  void restart();

  // Whether it will try the next block, and so needs the frames.
  bool is_ready() const { return blocks_to_skip_ == 0; }

  // Only while it holds no rows may the frame change. `has_spread` says that the sums which these
  // will join hold a value off the shift, beside which one that underflows would not count.
  void set_frame(int column, const ShiftScale& frame, bool has_spread);

  // Takes some blocks from the start, or none. Returns how many rows.
  int add(RowSpan rows, std::span<const Prefetch> prefetches);

  // What it has seen of a column, in the rows that it holds.
  struct Seen {
    Range range;
    bool has_fractions;
    double squares;  // over the rows, of the bound on their values
  };
  Seen seen(int column) const;
  std::int64_t rows() const { return rows_; }

  // Adds to all the sums but the constant's own, and starts again from zero.
  void move_to(Triangle& sums);

 private:
  void clear();
  bool try_rows(RowSpan rows, const Ahead& ahead, bool scans_next);

  const Kernel& kernel_ = kernel();
  CellSums* const cells_;
  const int count_, most_blocks_;
  Panel panel_, low_, rooms_;
  Staging staging_;
  std::vector<PackedColumn> staged_;
  std::vector<NarrowColumn> columns_;
  AlignedDDArray totals_, next_totals_;
  Extremes extremes_, next_extremes_;
  std::int64_t scanned_row_ = -1;  // the first of the rows that have those next extremes
  AlignedArray squares_;
  std::int64_t rows_ = 0;
  int pause_ = 0, blocks_to_skip_ = 0, blocks_to_take_singly_ = 0;
};

}  // namespace fastreg
