#include "solve/slopes.hpp"

#include <algorithm>
#include <stdexcept>

#include "kernels/linear_algebra.hpp"

namespace fastreg {
namespace {

// Splitting a factor for an exact product overflows near the top of the range.
DD wide_product(DD a, DD b) {
  if (a.hi == 0 || b.hi == 0 || !std::isfinite(a.hi * b.hi)) return {a.hi * b.hi};
  const int left = std::ilogb(a.hi), right = std::ilogb(b.hi);
  return times_power_of_two(times_power_of_two(a, -left) * times_power_of_two(b, -right),
                            left + right);
}

bool is_zero(DD value) { return value.hi == 0; }

}  // namespace

Slopes slopes_of(const Solution& solution) {
  const int last = solution.width() - 1;
  const ConstDDSpan negated = solution.factors.inverse.row(last);
  Slopes slopes(last - 1);
  for (int j = 1; j < last; ++j) {
    const double reported = solution.params[solution.place_of(j)];
    if (reported == 0 || std::isnan(reported)) continue;
    slopes[j - 1] =
        times_power_of_two(-negated[j], solution.response_exponent() - solution.frame[j].exponent);
  }
  return slopes;
}

TestError::TestError(const Moments& training, Moments test, bool intercept)
    : test_(std::move(test)), offsets_(test_.width()) {
  if (training.width() != test_.width() || test_.width() < 2 || !training.count || !test_.count) {
    throw std::invalid_argument("expected two sets of rows with the same columns");
  }
  test_.normalise(intercept);
  for (int j = 1; intercept && j < test_.width(); ++j) {
    const ColumnState& column = training.columns[j];
    const DD mean = times_power_of_two(training.sums.row(j)[0] / training.sums.row(0)[0],
                                       column.exponent - training.columns[0].exponent);
    offsets_[j] = (test_.columns[j].shift - column.shift) - mean;
  }
}

DD TestError::residual_at_shifts(const Slopes& slopes) const {
  if (slopes.size() + 2 != offsets_.size()) throw std::invalid_argument("a slope for each column");
  DD residual = offsets_.back();
  for (std::size_t j = 0; j < slopes.size(); ++j) {
    if (!is_zero(slopes[j])) residual = residual - wide_product(slopes[j], offsets_[j + 1]);
  }
  return residual;
}

double TestError::of(const Slopes& slopes) const {
  const int width = test_.width();
  DDArray storage(width);
  const DDSpan terms = storage.data();
  terms.set(0, residual_at_shifts(slopes));
  double largest = std::abs(terms.hi[0]);
  for (int j = 1; j < width; ++j) {
    const DD coefficient = j + 1 < width ? -slopes[j - 1] : DD{1};
    if (is_zero(coefficient)) continue;
    terms.set(
        j, times_power_of_two(coefficient, test_.columns[j].exponent - test_.columns[0].exponent));
    largest = std::max(largest, std::abs(terms.hi[j]));
  }
  if (largest == 0 || !std::isfinite(largest)) return largest;

  const int unit = std::ilogb(largest);
  DD square;
  for (int j = 0; j < width; ++j) {
    if (is_zero(terms[j])) continue;
    terms.set(j, times_power_of_two(terms[j], -unit));
    const ConstDDSpan row = test_.sums.row(j);
    square =
        add_product(square, terms[j], add_product(scaled(dot(row, terms, j), 2), row[j], terms[j]));
  }
  return std::ldexp(std::sqrt(std::max((square / test_.sums.row(0)[0]).hi, 0.0)), unit);
}

Solution with_slopes(Moments moments, bool intercept, const Slopes& slopes,
                     std::vector<int> places) {
  moments.normalise(intercept);
  const TestError error(moments, moments, intercept);
  const int width = moments.width(), last = width - 1, origin = moments.columns[0].exponent;
  const DD constant = error.residual_at_shifts(slopes);

  Solution solution;
  solution.intercept = intercept, solution.places = std::move(places);
  solution.count = moments.count, solution.log_weights = moments.log_weight_sum.hi;
  solution.frame = moments.columns;
  // A column that did not vary has a scale at which new values would overflow.
  for (int j = 1; j < last; ++j) {
    if (is_zero(slopes[j - 1])) solution.frame[j].exponent = origin, solution.frame[j].shift = {};
  }
  const ColumnState& response = moments.columns[last];
  if (response.min.hi == 0 && response.max.hi == 0) solution.frame[last].exponent = origin;
  const int exponent = solution.response_exponent();

  const std::vector<DD> ones(width, DD{1});
  solution.factors = {Triangle(width), ones, ones, std::vector<DD>(last)};
  for (int j = 0; j < width; ++j) solution.factors.inverse.row(j).set(j, {1});
  const DDSpan negated = solution.factors.inverse.row(last);
  negated.set(0, times_power_of_two(constant, origin - exponent));
  solution.params.resize(last - solution.first_column());
  solution.standard_errors.assign(solution.params.size(), kNaN);
  solution.rank = intercept;
  for (int j = 1; j < last; ++j) {
    negated.set(j, times_power_of_two(-slopes[j - 1], solution.frame[j].exponent - exponent));
    solution.params[solution.place_of(j)] = slopes[j - 1].hi + 0.0;
    solution.rank += !is_zero(slopes[j - 1]);
  }
  if (intercept) {
    solution.params[solution.place_of(0)] =
        std::ldexp(-solution.unshifted_constant(negated, width).hi, exponent - origin) + 0.0;
  }
  solution.df_residual = std::max<std::int64_t>(moments.count - solution.rank, 0);

  const auto square_left_by = [&](const Slopes& model) {
    const double root = std::ldexp(error.of(model), origin - exponent);
    return root * root * moments.sums.row(0).hi[0];
  };
  const double total = square_left_by(Slopes(slopes.size()));
  solution.constant_response = total == 0 || (intercept && is_constant(response));
  if (!solution.constant_response) {
    solution.ss_residual = square_left_by(slopes);
    solution.ss_regression = total - solution.ss_residual;
  }
  return solution;
}

}  // namespace fastreg
