// Fits a segment's windows in each lane of a vector, with one shift and scale for them all. Where
// those do not suit a window, as after an outlier, the lane solver declines it.
#pragma once

#include "many/lane_solver.hpp"
#include "many/rolling_job.hpp"
#include "sums/block.hpp"

namespace fastreg {

class LaneWindows {
 public:
  static bool takes(const RollingJob& job);

  explicit LaneWindows(const RollingJob& job);

  // Fits what it can, and lists the other rows.
  void fit(std::span<PendingWindows> batch);

 private:
  bool load(int lane, const PendingWindows& pending);
  void load_weights(int lane, int first, double scale);
  template <class ValueOf>
  void spread(int column, int lane, int first, ValueOf value_of);

  const RollingJob& job_;
  LaneSolver solver_;
  Block block_;
  const int width_, length_, lanes_;
  std::vector<double> values_;  // by place, column and lane; the weight stands for the constant
  std::vector<std::int64_t> counts_;
  std::vector<double> ticks_;
  std::vector<DD> shifts_;
  std::vector<int> exponents_;
  DDArray suffixes_, prefix_;
  Moments core_;
  double weight_sum_ = 0;
};

}  // namespace fastreg
