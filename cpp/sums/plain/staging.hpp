// Presents a block of users' columns to the packing kernel: in place where they are doubles, and
// converted or computed where not. On the way it watches for each column's first fraction.
#pragma once

#include <algorithm>

#include "core/precision.hpp"
#include "sums/block.hpp"

namespace fastreg {

class Staging {
 public:
  // Converted columns go to `panel`.
  Staging(const MatrixView& matrix, const Panel& panel);

  // Starts a chunk.
  void restart();

  // Sets the sources of `columns`, with NaN in a short block's padding. Returns Packing's `spare`.
  double* stage(RowSpan rows, PackedColumn* columns);

  // Completes the block, once it is known which of its rows do not count.
  void note_fractions(RowSpan rows, std::span<const int> unused);

  // A column as it came, with NaN in those rows. It lasts until the next call.
  const double* reload(int column, RowSpan rows, std::span<const int> unused);

  bool has_fractions(int column) const {
    return is_float(view(column).type) && !std::ranges::binary_search(whole_, column);
  }

  // Whether the chunk has had a computed value that lost its low part here.
  bool was_rounded(int column) const { return rounded_[column]; }

  const ColumnView& view(int column) const { return matrix_.dense[column - 1]; }

 private:
  enum class Layout { kContiguous, kStrided, kPair, kConverted, kConvertedPair };

  void choose_layouts();
  void convert(int column, RowSpan rows, double* out);

  const MatrixView& matrix_;
  const LoadKernels& kernels_;
  const Panel& panel_;
  Panel scratch_;
  Calculator calculator_;
  std::vector<bool> rounded_;
  std::vector<Layout> layouts_;
  std::vector<int> whole_;       // the columns of floats that have had no fraction yet
  std::vector<int> fractional_;  // those of them with one in some row of this block
};

}  // namespace fastreg
