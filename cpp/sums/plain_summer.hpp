// Sums a chunk of ordinary rows on one thread with plain products. See plain_products.hpp.
//
// Whatever is unusual, such as a bad value or an extreme scale, makes it give the chunk up, and
// Summer then deals with that.
#pragma once

#include <algorithm>
#include <optional>

#include "sums/dense_sums.hpp"
#include "sums/plain_products.hpp"

namespace fastreg {

class PlainSummer {
 public:
  PlainSummer(const MatrixView& matrix, std::span<const Residual> residuals, Team& team);

  // Nothing where plain products would not keep the digits. Dates are still in ticks.
  std::optional<Moments> sum(RowSpan rows);

 private:
  enum class Layout { kContiguous, kPair, kConverted, kConvertedPair };

  void start(RowSpan first_block);
  bool add_block(RowSpan rows);
  bool load_weights(RowSpan rows);
  void choose_layouts();
  void stage(RowSpan rows);
  bool pack(RowSpan rows);
  bool leave_out_unused_rows(RowSpan rows);
  const double* reload(int column, RowSpan rows);
  bool raise_bounds();
  void count_rows();
  bool is_ordinary() const;
  std::optional<Moments> finish(std::int64_t rows);

  const ColumnView& view(int column) const { return matrix_.dense[column - 1]; }
  bool is_whole(int column) const { return std::ranges::binary_search(whole_, column); }
  Range range(const std::vector<double>& extremes, int column) const;
  void set_range(int column, const Range& range);

  const MatrixView& matrix_;
  const std::span<const Residual> residuals_;
  Team& team_;
  const Kernel& kernel_;
  const int width_;
  const std::vector<Prefetch> prefetches_;
  DenseSums sums_;
  Panel panel_, staging_, scratch_;

  // For the chunk so far. Those with an entry for each column have one for the constant too.
  std::vector<int> whole_;        // the columns of floats that have held only whole numbers
  std::vector<double> extremes_;  // as Packing has them
  std::vector<double> bounds_;    // for each residual, above the sum of its terms' sizes
  std::vector<Layout> layouts_;
  Moments counts_;

  // For the block.
  std::vector<PackedColumn> columns_;
  std::vector<double> earlier_extremes_;
  std::vector<int> fractional_, unused_;
  std::int64_t dropped_ = 0;
  double* spare_ = nullptr;
  double least_weight_ = 1;
  double *weights_ = nullptr, *frequencies_ = nullptr, *products_ = nullptr;
};

}  // namespace fastreg
