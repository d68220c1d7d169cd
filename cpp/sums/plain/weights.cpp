#include "sums/plain/weights.hpp"

#include "sums/dense_sums.hpp"
#include "sums/shift_scale.hpp"

namespace fastreg {

PlainWeights::PlainWeights(const MatrixView& matrix, int block_rows)
    : matrix_(matrix), block_rows_(block_rows), panel_(3) {
  if (matrix.weights) products_ = weights_ = panel_[0];
  if (matrix.counts) products_ = counts_ = panel_[1];
  if (weights_ && counts_) products_ = panel_[2];
}

Range PlainWeights::load(const ColumnView& column, RowSpan rows, double* values) {
  const Range range = kernel().load.load(column, rows, 0, values);
  std::fill(values + rows.count, values + block_rows_, 1.0);
  least_ = std::min(least_, range.min);
  return range;
}

bool PlainWeights::load(RowSpan rows) {
  least_ = 1;
  if (weights_ && !ShiftScale::is_ordinary(load(*matrix_.weights, rows, weights_).max))
    return false;
  if (counts_ && load(*matrix_.counts, rows, counts_).max > kLargestCount) return false;
  if (counts_ && !kernel().load.all_whole(counts_, block_rows_)) return false;
  if (weights_ && counts_)
    kernel().products.weigh(weights_, counts_, block_rows_, products_, nullptr);
  return least_ >= 0;
}

void PlainWeights::add_to(Moments& moments, std::span<const int> unused) {
  std::int64_t count = block_rows_ - std::ssize(unused);
  if (counts_) {
    for (const int row : unused) counts_[row] = 0;
    count = 0;
    for (int row = 0; row < block_rows_; ++row) count += static_cast<std::int64_t>(counts_[row]);
  }
  moments.count = add_counts(moments.count, count);
  if (!weights_) return;
  for (const int row : unused) weights_[row] = 1;
  const double logs = sum_of_log_weights(weights_, counts_, block_rows_, least_);
  moments.log_weight_sum = moments.log_weight_sum + DD{logs};
}

}  // namespace fastreg
