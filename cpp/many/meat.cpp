#include "many/meat.hpp"

#include <algorithm>
#include <numbers>

#include "rows/covariance.hpp"

namespace fastreg {

Errors sandwich_errors(const Solution& solution, const Meat& meat, std::span<const int> columns,
                       Team& team) {
  const int size = solution.width() - 1;
  Moments products = meat.products.select(columns.first(size));
  std::vector<DD> shifts;
  std::vector<int> exponents;
  for (const ColumnState& column : solution.frame) {
    shifts.push_back(column.shift), exponents.push_back(column.exponent);
  }
  products.rebase(shifts, exponents);

  double df = static_cast<double>(solution.df_residual), divisor = df;
  Solution judged = solution;
  if (meat.mass > 0 && df > 0) {
    const std::vector<double> square = whitened(solution, products.sums, team);
    divisor = meat.mass;
    for (int j = 0; j < size; ++j) divisor -= square[j * size + j];
    df = meat.mass / meat.square_mass * meat.mass - solution.rank;
    if (!(df > 0 && divisor > 0)) df = 0;
    // An error far below the classical one is no rounding here, but a column with only old rows.
    for (double& error : judged.standard_errors) error *= df > 0 ? 0 : kNaN;
  }
  const double variance = df > 0 ? solution.ss_residual / divisor : 0;
  Errors errors{sandwich(solution, products.sums, variance * meat.scale, team), {}, kNaN, df};
  errors.of_params = standard_errors(judged, errors.covariance);
  if (df > 0) errors.residual_sd = std::ldexp(std::sqrt(variance), solution.response_exponent());
  return errors;
}

// The weights stop falling at 2^-3000, where no double could tell them from 0 beside a new row. A
// column that only such rows have filled is emptied before its exponent can leave its range.
void scale_weights(Moments& moments, double factor, double exponent) {
  constexpr int kLeastOfWeights = -1500, kLeastOfColumns = -3500;
  if (moments.count == 0) return;
  int whole;
  factor = std::frexp(factor, &whole);
  exponent = std::max(exponent, 4.0 * kLeastOfWeights);
  const int halves = static_cast<int>(std::floor((exponent + whole) / 2));
  factor *= std::exp2(exponent - (2 * halves - whole));
  const int step = std::max(halves, kLeastOfWeights - moments.columns[0].exponent);
  const double logarithm = std::log(factor) + 2 * step * std::numbers::ln2;
  moments.log_weight_sum = add_product(moments.log_weight_sum, {logarithm}, {1.0 * moments.count});

  const DDSpan sums = moments.sums.entries().data();
  for (std::size_t i = 0; i < moments.sums.entries().size(); ++i) sums.set(i, sums[i] * DD{factor});
  for (int j = 0; j < moments.width(); ++j) {
    ColumnState& column = moments.columns[j];
    column.noise = column.noise * factor + 0x1p-104 * moments.sums.row(j).hi[j];
    if ((column.exponent += step) >= kLeastOfColumns) continue;
    column.exponent = moments.columns[0].exponent, column.noise = 0;
    for (int i = 0; i < moments.width(); ++i)
      moments.sums.row(std::max(i, j)).set(std::min(i, j), {});
  }
  moments.normalise(true);
}

}  // namespace fastreg
