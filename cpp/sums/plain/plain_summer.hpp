// Sums a chunk of ordinary rows on one thread with plain products. See plan.hpp for why it may.
//
// Whatever is unusual, such as a bad value or an extreme scale, makes it give the chunk up, and
// Summer then deals with that.
#pragma once

#include <optional>

#include "sums/dense_sums.hpp"
#include "sums/extremes.hpp"
#include "sums/plain/plain_sums.hpp"
#include "sums/plain/weights.hpp"
#include "sums/staging.hpp"
#include "sums/summer.hpp"

namespace fastreg {

class PlainSummer {
 public:
  // The plan was made for `original`.
  PlainSummer(const PlainPlan& plan, const MatrixView& original, Team& team);
  PlainSummer(const PlainSummer&) = delete;

  std::optional<PlainSums> sum(RowSpan rows);

 private:
  void start();
  bool add_block(RowSpan rows);
  bool pack(RowSpan rows);
  bool leave_out_unused_rows(RowSpan rows);
  bool raise_bound();
  void move_centres();
  void add_drift();
  bool is_ordinary() const;
  void add_debts_of_terms(PlainSums& sums) const;
  PlainSums finish(std::int64_t rows);

  const PlainPlan& plan_;
  const MatrixView& matrix_;
  const MatrixView& original_;
  Team& team_;
  const Kernel& kernel_;
  const int width_, block_rows_;
  const std::vector<Prefetch> prefetches_;
  Panel panel_, raw_;
  Staging staging_;
  PlainWeights weights_;
  std::optional<Summer> general_;
  std::vector<PackedColumn> columns_;

  // For the chunk so far.
  Moments moments_;  // its sums hold only what drifting centres took out of sums_
  DenseSums sums_;
  Extremes extremes_, before_block_;
  double bound_ = 0;         // above the sum of the sizes of the terms of the response's residual
  std::int64_t summed_ = 0;  // rows
  std::vector<RowSpan> left_out_;  // for `general_`

  // For the block.
  std::vector<int> unused_;
  std::int64_t dropped_ = 0;
  double largest_residual_ = 0;
  DDArray drift_;
};

}  // namespace fastreg
