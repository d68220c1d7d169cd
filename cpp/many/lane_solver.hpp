// Solves a vector's worth of small fits at once, and vouches only for the clearly regular ones.
#pragma once

#include "kernels/kernel.hpp"
#include "many/fit_table.hpp"

namespace fastreg {

class LaneSolver {
 public:
  // Whether it is small enough, and has every coefficient of the table.
  static bool takes(const FitTable& table);

  explicit LaneSolver(const FitTable& table);

  int lanes() const { return kernel_.lanes; }
  std::size_t triangle_size() const { return sums_.size(); }
  ConstDDSpan sums() const { return sums_.data(); }

  // `ticks` is per column of the state, if its dates are not yet in days.
  void set(int lane, const Moments& moments, std::span<const double> ticks = {});
  void set_count(int lane, std::int64_t observations);

  // Of `sums()`, or of other sums in the frames of the states that were set.
  void solve(ConstDDSpan sums) { solve(sums, zeros_.data()); }
  void solve(ConstDDSpan sums, ConstDDSpan more_sums);

  // Writes a row of the table, unless the fit is one for the solver to decide.
  bool record(int lane, std::int64_t row) const;

 private:
  const Kernel& kernel_ = kernel();
  const FitArrays arrays_;
  const Arrangement& arrangement_;
  const bool intercept_;
  const int width_;
  DDArray sums_, zeros_, shifts_, work_;
  std::vector<double> epsilons_, noise_, units_, df_residual_, out_;
  std::vector<std::int64_t> counts_;
};

inline void LaneSolver::set_count(int lane, std::int64_t observations) {
  counts_[lane] = observations;
  df_residual_[lane] = static_cast<double>(observations - arrays_.coefficients);
}

inline bool LaneSolver::record(int lane, std::int64_t row) const {
  const auto output = [&](int item) { return out_[item * lanes() + lane]; };
  if (!(output(LaneSystems::kMargin) > 0 && df_residual_[lane] > 0)) return false;
  for (int j = 0; j < arrays_.coefficients; ++j) {
    const std::int64_t at = row * arrays_.coefficients + arrangement_.places[j];
    arrays_.params[at] = output(LaneSystems::kCoefficients + 2 * j);
    arrays_.errors[at] = output(LaneSystems::kCoefficients + 2 * j + 1);
  }
  arrays_.r_squared[row] = r_squared(output(LaneSystems::kExplained), output(LaneSystems::kLeft));
  arrays_.residual_sd[row] = output(LaneSystems::kResidualSd);
  arrays_.observations[row] = counts_[lane];
  arrays_.df_residual[row] = counts_[lane] - arrays_.coefficients;
  arrays_.status[row] = Status::kOk;
  return true;
}

}  // namespace fastreg
