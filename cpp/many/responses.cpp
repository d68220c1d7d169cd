// No response is kept as a pivot, so each is reduced against the predictors alone. One whose fit
// comes near to being exact is left to the solver.
#include "many/responses.hpp"

#include <algorithm>
#include <numeric>

#include "solve/cholesky.hpp"

namespace fastreg {
namespace {

constexpr double kClearOfRounding = 64;

void fit_set(Moments moments, std::span<const std::int64_t> rows, FitTable& table, Team& team) {
  const int predictors = moments.width() - static_cast<int>(rows.size());
  const bool intercept = table.intercept();
  moments.normalise(intercept);
  const RoundingFloor floor(moments);
  const Solution shared = factorise_sums(moments, floor, intercept, predictors, team);
  const std::vector<double> variances = shared.unit_variances(predictors);
  const std::int64_t df_residual = shared.df_residual;
  const FitArrays& out = table.arrays();

  std::vector<int> columns(predictors + 1);
  std::iota(columns.begin(), columns.end(), 0);
  for (int response = predictors; response < moments.width(); ++response) {
    team.checkpoint();
    const std::int64_t row = rows[response - predictors];
    const ConstDDSpan residual = shared.factors.inverse.row(response);
    const DD left = shared.factors.pivots[response];
    if (df_residual == 0 || !(left.hi > kClearOfRounding * floor.of(residual.hi, response + 1))) {
      columns.back() = response;
      table.fit(row, moments.select(columns), team);
      continue;
    }
    const int first = shared.first_column(), exponent = moments.columns[response].exponent;
    const ConstDDSpan sums = moments.sums.row(response);
    const DD mean = intercept ? sums[0] / moments.sums.row(0)[0] : DD{};
    const DD total = sums[response] - mean * sums[0];
    const int df_model = shared.rank - intercept;
    const Goodness goodness{df_model ? std::max((total - left).hi, 0.0) : 0,
                            left.hi,
                            exponent,
                            moments.count,
                            df_model,
                            df_residual};
    table.leave_blank(row, moments.count, moments.dropped,
                      shared.rank < out.coefficients ? Status::kRedundant : Status::kOk);
    for (int j = first; j < predictors; ++j) {
      if (!shared.factors.kept(j)) continue;
      const DD entry = j == 0 ? shared.unshifted_constant(residual, response + 1) : residual[j];
      const std::int64_t at = row * out.coefficients + j - first;
      const int unit = exponent - moments.columns[j].exponent;
      out.params[at] = std::ldexp(0 - entry.hi, unit);
      out.errors[at] = std::ldexp(std::sqrt(variances[j] * goodness.variance()), unit);
    }
    out.summaries[row].r_squared = goodness.rsquared();
    out.summaries[row].residual_sd = goodness.resid_sd();
    out.summaries[row].df_residual = static_cast<double>(df_residual);
  }
}

}  // namespace

void fit_responses(std::span<const ResponseSet> sets, FitTable& table, Team& team) {
  team.run(std::ssize(sets), [&](std::int64_t i, int) {
    Team alone(1, [&] { team.checkpoint(); });
    fit_set(sets[i].sums, sets[i].rows, table, sets.size() == 1 ? team : alone);
  });
}

}  // namespace fastreg
