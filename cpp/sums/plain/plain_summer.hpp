// Sums a chunk of ordinary rows on one thread with plain products. See guess.hpp for why it may.
//
// Whatever is unusual, such as a bad value or an extreme scale, makes it give the chunk up, and
// Summer then deals with that.
#pragma once

#include <optional>

#include "sums/dense_sums.hpp"
#include "sums/plain/extremes.hpp"
#include "sums/plain/guess.hpp"
#include "sums/plain/staging.hpp"
#include "sums/plain/weights.hpp"

namespace fastreg {

class PlainSummer {
 public:
  PlainSummer(const MatrixView& matrix, std::span<const Residual> residuals, Team& team);
  PlainSummer(const PlainSummer&) = delete;

  // Nothing where plain products would not keep the digits. Dates are still in ticks.
  std::optional<Moments> sum(RowSpan rows);

 private:
  void start(RowSpan first_block);
  bool add_block(RowSpan rows);
  bool pack(RowSpan rows);
  bool leave_out_unused_rows(RowSpan rows);
  bool raise_bounds();
  bool is_ordinary() const;
  bool may_round_terms() const;
  std::optional<Moments> finish(std::int64_t rows);

  const MatrixView& matrix_;
  const std::span<const Residual> residuals_;
  Team& team_;
  const Kernel& kernel_;
  const int width_;
  const std::vector<Prefetch> prefetches_;
  Panel panel_, raw_;
  Staging staging_;
  PlainWeights weights_;
  std::vector<PackedColumn> columns_;

  // For the chunk so far.
  Moments moments_;  // its sums are in sums_ until the end
  DenseSums sums_;
  Extremes extremes_, before_block_;
  std::vector<double> bounds_;  // for each residual, above the sum of its terms' sizes

  // For the block.
  std::vector<int> unused_;
  std::int64_t dropped_ = 0;
};

}  // namespace fastreg
