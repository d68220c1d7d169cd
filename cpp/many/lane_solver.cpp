#include "many/lane_solver.hpp"

#include <algorithm>

namespace fastreg {
namespace {

// Beyond this, the solver's own vectors along the rows do as well.
constexpr int kWidest = 128;

}  // namespace

bool LaneSolver::takes(const FitTable& table) {
  const Arrangement& arrangement = table.arrangement();
  return std::ssize(arrangement.places) == table.arrays().coefficients &&
         arrangement.columns.size() <= kWidest;
}

LaneSolver::LaneSolver(const FitTable& table)
    : arrays_(table.arrays()),
      arrangement_(table.arrangement()),
      intercept_(table.intercept()),
      width_(static_cast<int>(arrangement_.columns.size())),
      sums_(width_ * (width_ + 1) / 2 * lanes()),
      zeros_(sums_.size()),
      shifts_(width_ * lanes()),
      work_(2 * sums_.size() + 4 * shifts_.size()),
      epsilons_(shifts_.size()),
      noise_(shifts_.size()),
      units_(shifts_.size()),
      df_residual_(lanes()),
      out_((LaneSystems::kCoefficients + 2 * width_) * lanes()),
      counts_(lanes()) {}

void LaneSolver::set(int lane, const Moments& moments, std::span<const double> ticks) {
  const auto is_shifted = [](const ColumnState& column) { return column.shift.hi != 0; };
  if (!intercept_ && std::ranges::any_of(moments.columns, is_shifted)) {
    Moments unshifted = moments;
    unshifted.normalise(false);
    return set(lane, unshifted, ticks);
  }
  const std::vector<int>& columns = arrangement_.columns;
  const int response = columns.back();
  const DDSpan sums = sums_.data();
  for (int i = 0, entry = lane; i < width_; ++i) {
    for (int j = 0; j <= i; ++j, entry += lanes()) {
      sums.set(entry, moments.sums.symmetric(columns[i], columns[j]));
    }
    const ColumnState& column = moments.columns[columns[i]];
    const int at = i * lanes() + lane;
    shifts_.data().set(at, is_shifted(column) ? moments.scaled_shift(columns[i]) : DD{});
    epsilons_[at] = column.epsilon;
    noise_[at] = column.noise;

    const bool is_last = i == width_ - 1;
    const int exponent = moments.columns[response].exponent - (is_last ? 0 : column.exponent);
    const double ratio = ticks.empty() ? 1 : (is_last ? 1 : ticks[columns[i]]) / ticks[response];
    units_[at] = exponent ? std::ldexp(ratio, exponent) : ratio;
    if (!std::isnormal(units_[at])) noise_[at] = kNaN;  // which leaves the fit to the solver
  }
  set_count(lane, moments.count);
}

void LaneSolver::solve(ConstDDSpan sums, ConstDDSpan more_sums) {
  kernel_.many.solve({width_, intercept_, sums, more_sums, shifts_.data(), epsilons_.data(),
                      noise_.data(), units_.data(), df_residual_.data(), work_.data(),
                      out_.data()});
}

}  // namespace fastreg
