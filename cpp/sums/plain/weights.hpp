// A block's weights and counts, for plain products.
#pragma once

#include <cmath>

#include "state/moments.hpp"
#include "sums/block.hpp"

namespace fastreg {

class PlainWeights {
 public:
  PlainWeights(const MatrixView& matrix, int block_rows);

  // False if one is bad or of an extreme size.
  bool load(RowSpan rows);

  // Weight times count, or null where there is neither.
  const double* products() const { return products_; }
  bool may_have_zeros() const { return least_ == 0; }

  // How many observations a row with a missing value stands for.
  std::int64_t dropped_with(int row) const {
    return counts_ && !std::isnan(counts_[row]) ? static_cast<std::int64_t>(counts_[row]) : 1;
  }

  // Adds the rows that count to the count and the log weights of `moments`.
  void add_to(Moments& moments, std::span<const int> unused);

 private:
  Range load(const ColumnView& column, RowSpan rows, double* values);

  const MatrixView& matrix_;
  const int block_rows_;
  Panel panel_;
  double *weights_ = nullptr, *counts_ = nullptr, *products_ = nullptr;
  double least_ = 1;
};

}  // namespace fastreg
