// Presents a block of users' columns to a kernel: in place where they are doubles, and
// converted or computed where not. On the way it watches for each column's first fraction.
#pragma once

#include <algorithm>

#include "core/precision.hpp"
#include "sums/block.hpp"

namespace fastreg {

class Staging {
 public:
  // Converted columns go to `panel`, and the low parts of computed ones to `low` or nowhere. For a
  // kernel that reads no strided columns, the panel needs a column to spare.
  Staging(const MatrixView& matrix, int block_rows, const Panel& panel, bool reads_strided,
          const Panel* low = nullptr);

  // Starts a chunk.
  void restart();

  // Sets the sources of `columns`, with NaN in a short block's padding. Returns Packing's `spare`.
  // Contiguous doubles may come several blocks at once, if some row follows them.
  double* stage(RowSpan rows, PackedColumn* columns);

  // Completes the block, once it is known which of its rows do not count.
  void note_fractions(RowSpan rows, std::span<const int> unused);

  // A column as it came, with NaN in those rows. It lasts until the next call.
  const double* reload(int column, RowSpan rows, std::span<const int> unused);

  bool has_fractions(int column) const {
    return is_float(view(column).type) && !std::ranges::binary_search(whole_, column);
  }

  // Whether a computed column has low parts: in this block, and anywhere in the chunk.
  bool has_low(int column) const { return has_low_[column]; }
  bool was_rounded(int column) const { return rounded_[column]; }

  const ColumnView& view(int column) const { return matrix_.dense[column - 1]; }

 private:
  // Half a pair is a strided column read with the value beside it, which the next one overwrites.
  enum class Layout { kContiguous, kStrided, kPair, kConverted, kConvertedPair, kConvertedHalf };

  void choose_layouts();
  void convert(int column, RowSpan rows, double* out);

  const MatrixView& matrix_;
  const int block_rows_;
  const LoadKernels& kernels_;
  const Panel& panel_;
  const bool reads_strided_;
  const Panel* const low_;
  Panel scratch_;
  Calculator calculator_;
  std::vector<char> has_low_, rounded_;
  std::vector<Layout> layouts_;
  std::vector<int> whole_;       // the columns of floats that have had no fraction yet
  std::vector<int> fractional_;  // those of them with one in some row of this block
};

}  // namespace fastreg
