// Sums any chunk of rows on one thread, with compensated products.
// Its buffers serve chunk after chunk.
#pragma once

#include <optional>

#include "state/moments.hpp"
#include "sums/cell_sums.hpp"
#include "sums/dense_sums.hpp"
#include "sums/narrow_sums.hpp"
#include "sums/shift_scale.hpp"

namespace fastreg {

class Summer {
 public:
  // Prefetching is for input that is too large for the cache.
  Summer(const MatrixView& matrix, Team& team, bool prefetch = false);
  Summer(const Summer&) = delete;

  // Dates are still in ticks: see convert_dates.
  Moments sum(RowSpan rows);

  // The same in steps. `expected_rows` is about how many the fit has in all.
  void start(std::int64_t expected_rows);
  void add(RowSpan rows);
  Moments finish();

 private:
  // One per summed slot of the block.
  struct Column {
    ShiftScale frame;
    double min = kInfinity, max = -kInfinity, noise = 0;  // since the last flush
    double largest_whole = 0;  // of its type, while every value has been a whole number
    double epsilon = 0;
  };

  void add_block(RowSpan rows);
  bool load_block(RowSpan rows);
  void note_block();
  void choose_frames();
  bool frames_suit_block() const;
  double largest_weight() const;
  const double* prepare_weights();
  void multiply_block();
  double noise_per_square(int padded_rows, int stretch_rows) const;
  void collect_narrow(Moments& moments);
  Moments flush();

  const MatrixView& matrix_;
  Team& team_;
  Pacer pacer_;
  const Kernel& kernel_;
  Block block_;
  std::vector<Prefetch> prefetches_;
  Ahead ahead_;
  DenseSums sums_;
  std::optional<CellSums> cells_;
  std::optional<NarrowSums> narrow_;
  bool uses_narrow_ = false;
  std::optional<Moments> earlier_;  // the rows in other frames
  std::vector<Column> columns_;
  std::vector<double> bounds_;
  ShiftScale weight_frame_;
  bool has_frames_ = false;
  std::int64_t count_ = 0, dropped_ = 0, rows_ = 0;  // since the last flush
  DD log_weight_sum_;
};

// Turns ticks into days.
void convert_dates(const MatrixView& matrix, Moments& moments);

}  // namespace fastreg
