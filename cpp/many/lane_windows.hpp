// Fits a segment's windows in each lane of a vector, with one shift and scale for them all. Where
// those do not suit a window, as after an outlier, the lane solver declines it.
#pragma once

#include "many/lane_solver.hpp"
#include "many/stretch_sums.hpp"

namespace fastreg {

// Neighbouring windows, which share a core. Each adds to it a suffix of the head, the rows before
// it, and a prefix of the tail. So the work per window does not depend on its length.
struct Segment {
  static constexpr int kLongest = kBlockRows / 2;  // of a head or a tail

  Stretch head() const { return {windows.front().start, core.start}; }
  Stretch tail() const { return {core.stop, windows.back().stop}; }

  std::span<const Stretch> windows;
  Stretch core;
  StretchSums sums;              // of the core
  std::vector<Stretch> pending;  // the windows that are left to the general solver
};

class LaneWindows {
 public:
  static bool takes(const FitTable& table);

  // `overall` has the sums of all the rows.
  LaneWindows(const WindowRows& rows, const Moments& overall, FitTable& table);

  // Fits what it can of a segment for each lane, and lists the other windows.
  void fit(std::span<Segment* const> batch, Team& team);

 private:
  // Where a column of the arrangement is in the block.
  struct Source {
    int slot, term = -1, cell = 0;
  };
  struct Lane {
    bool is_usable;
    std::optional<bool> is_in_range;  // whether no value or weight is near to underflow
    Moments core;
    // For each cell of the matrix, the last position so far that has it; and each row's cells.
    std::vector<std::int64_t> last_seen;
    std::vector<int> cells;
    std::size_t next;  // window
  };
  // The running sums of the rows, or of their squared decay.
  struct Running {
    int width;
    AlignedArray weights;  // by place and lane
    AlignedDDArray suffixes{}, prefix{}, gathered{};
  };

  void load(int lane, const Segment& segment);
  void load_weights(int lane, const Segment& segment, double scale);
  void load_cells(int lane, const Segment& segment);
  template <class ValueOf>
  void spread(double* out, int step, ValueOf value_of) const;
  void sum_heads(Running& running, ConstDDSpan core);
  LaneSolver::Parts parts(Running& running, const int* heads, int shared);
  void record_redundant(int lane, Segment& segment, Stretch window, Team& team);
  bool is_in_range(int lane);

  const WindowRows& rows_;
  const Timeline& timeline_;
  const MatrixView& matrix_;
  const Moments& overall_;
  const FitArrays arrays_;
  const std::vector<int>& columns_;
  const bool intercept_;
  LaneSolver solver_;
  Block block_;
  const int width_, lanes_;
  std::vector<Source> sources_;
  std::vector<Lane> states_;
  // The heads end at the place `head_`, where the tails start. A lane's rows start at `first_`.
  int head_ = 0, tail_ = 0, first_ = 0;
  AlignedArray values_;  // by place, column and lane
  Running sums_, squares_;
  AlignedDDArray core_squares_;
  std::vector<double>
      masses_;  // by place, power and lane: of the head's suffix, or of a tail's row
  std::vector<double> ticks_;
  std::vector<DD> shifts_;
  std::vector<int> exponents_;
  double weight_sum_ = 0;
};

}  // namespace fastreg
