// Solves a vector's worth of small fits at once, and vouches only for the clear cases.
#pragma once

#include "many/fit_table.hpp"
#include "sums/panel.hpp"

namespace fastreg {

class LaneSolver {
 public:
  // Packed triangles, to be added.
  struct Parts {
    ConstDDSpan first{}, second{};
  };

  // Whether it is small enough, and has every coefficient of the table.
  static bool takes(const FitTable& table);

  explicit LaneSolver(FitTable& table);

  int lanes() const { return lanes_; }
  std::size_t triangle_size() const { return sums_.size(); }
  ConstDDSpan sums() const { return sums_.data(); }
  ConstDDSpan zeros() const { return zeros_.data(); }

  // `ticks` is per column of the state, if its dates are not yet in days.
  void set(int lane, const Moments& moments, std::span<const double> ticks = {});
  void set_count(int lane, std::int64_t observations);
  // Puts a state's sums in one lane of a packed triangle.
  void place(int lane, const Moments& moments, DDSpan triangle) const;
  // Lets a column of the arrangement count as redundant where only rounding is left of it.
  void set_exact(int column);

  // Of `sums()`, or of other sums in the frames of the states that were set. For decay, see
  // LaneSystems.
  void solve(Parts sums) { solve(sums, Parts(), nullptr); }
  void solve(Parts sums, Parts squares, const double* masses);

  // Writes a row of the table, unless it has redundant columns or is one for the solver to decide.
  bool record(int lane, std::int64_t row, std::int64_t dropped) const;
  // Whether that failed for redundant columns alone. If no value has underflowed, they are so.
  bool is_clear(int lane) const;
  void record_redundant(int lane, std::int64_t row, std::int64_t dropped, bool lacks_levels,
                        Team& team);

 private:
  double output(int lane, int item) const { return out_[item * lanes_ + lane]; }
  double output(int lane, int coefficient, int item) const {
    return output(lane, LaneSystems::kCoefficients + LaneSystems::kEach * coefficient + item);
  }
  void note_rests(int lane, std::int64_t row) const;
  void write(int lane, std::int64_t row, std::int64_t dropped) const;
  void relate(int lane, int column, Relation& relation) const;

  const Kernel& kernel_ = kernel();
  FitTable& table_;
  const FitArrays arrays_;
  const Arrangement& arrangement_;
  const bool intercept_;
  const int width_, lanes_ = kernel_.lanes;
  AlignedDDArray sums_, zeros_, shifts_, inverse_, work_;
  AlignedArray epsilons_, noise_, units_, negligible_, constants_, kept_, counts_, out_;
  std::vector<std::int64_t> observations_;
  Parts solved_;
  std::vector<Relation> relations_;
};

inline void LaneSolver::set_count(int lane, std::int64_t observations) {
  observations_[lane] = observations;
  counts_[lane] = static_cast<double>(observations);
}

inline bool LaneSolver::is_clear(int lane) const {
  const double df = output(lane, LaneSystems::kDf);
  return output(lane, LaneSystems::kMargin) > 0 &&
         (df <= 0 || output(lane, LaneSystems::kResidualSd) > 0);
}

inline void LaneSolver::write(int lane, std::int64_t row, std::int64_t dropped) const {
  const double df = output(lane, LaneSystems::kDf);
  for (int j = 0; j < arrays_.coefficients; ++j) {
    const std::int64_t at = row * arrays_.coefficients + arrangement_.places[j];
    arrays_.params[at] = output(lane, j, LaneSystems::kEstimate);
    arrays_.errors[at] = df > 0 ? output(lane, j, LaneSystems::kError) : kNaN;
  }
  arrays_.summaries[row] = {
      r_squared(output(lane, LaneSystems::kExplained), output(lane, LaneSystems::kLeft)),
      df > 0 ? output(lane, LaneSystems::kResidualSd) : kNaN,
      df > 0 ? df : 0,
      intercept_ ? output(lane, LaneSystems::kCorrection) : 0,
      observations_[lane],
      FitSummary::packed(df > 0 ? Status::kOk : Status::kNoResidualDf, dropped)};
  if (terms_cancel(output(lane, LaneSystems::kTerms), output(lane, LaneSystems::kTotal))) {
    note_rests(lane, row);
  }
}

inline bool LaneSolver::record(int lane, std::int64_t row, std::int64_t dropped) const {
  if (!is_clear(lane) || output(lane, LaneSystems::kRank) != arrays_.coefficients) return false;
  write(lane, row, dropped);
  return true;
}

}  // namespace fastreg
