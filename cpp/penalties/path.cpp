#include "penalties/path.hpp"

#include <algorithm>

namespace fastreg {
namespace {

// A ridge this far above a column's own square leaves it no part in any fitted value.
constexpr double kLargestRidge = 0x1p900;

// 0 for a column that is constant to within rounding.
double deviation_of(const Moments& moments, int column) {
  const int pair[] = {0, column};
  Moments own = moments.select(pair);
  own.normalise(true);
  const DD weight = own.sums.row(0)[0], mean = own.sums.row(1)[0] / weight;
  const DD square = own.sums.row(1)[1] - mean * own.sums.row(1)[0];
  const double combination[] = {-mean.hi, 1};
  if (RoundingFloor(own).explains(1, square.hi, combination, 2)) return 0;
  return std::ldexp(std::sqrt((square / weight).hi),
                    own.columns[1].exponent - own.columns[0].exponent);
}

}  // namespace

PenaltyPath::PenaltyPath(const Moments& moments, const PenaltyForm& form, Team& team)
    : moments_(moments), form_(form) {
  if (std::ssize(form.free) + 2 != moments.width() || moments.count == 0) {
    throw std::invalid_argument("expected some rows, and to know of each slope whether it is free");
  }
  choose_order();
  Moments ordered = moments.select(order_);
  ordered.normalise(form.intercept);
  const RoundingFloor floor(ordered);
  eliminated_ = factorise_sums(ordered, floor, form.intercept, first_penalised_, team);
  search_.emplace(reduced(ordered, floor, team), form.positive);

  const int origin = ordered.columns[0].exponent;
  weight_ = ordered.sums.row(0).hi[0];
  response_unit_ = eliminated_.response_exponent() - origin;
  for (const int j : searched_) {
    const double scale = form.standardize ? deviations_[order_[j]] : 1;
    scales_.push_back(std::ldexp(scale, origin - ordered.columns[j].exponent));
  }
}

void PenaltyPath::choose_order() {
  const int last = moments_.width() - 1;
  std::vector<int> penalised;
  order_ = {0}, deviations_.resize(last);
  for (int j = 1; j < last; ++j) {
    if (form_.standardize) deviations_[j] = deviation_of(moments_, j);
    const bool is_free = form_.free[j - 1] || (form_.standardize && deviations_[j] == 0);
    (is_free ? order_ : penalised).push_back(j);
  }
  first_penalised_ = static_cast<int>(order_.size());
  order_.insert(order_.end(), penalised.begin(), penalised.end());
  order_.push_back(last);
}

Quadratic PenaltyPath::reduced(const Moments& ordered, const RoundingFloor& floor, Team& team) {
  const Factorisation& factors = eliminated_.factors;
  const int last = ordered.width() - 1;
  const auto is_left = [&](int j) {
    return eliminated_.df_residual > 0 &&
           !floor.explains(j, factors.pivots[j].hi, factors.inverse.row(j).hi, j + 1);
  };
  const bool has_response = is_left(last);
  for (int j = first_penalised_; has_response && j < last; ++j) {
    if (is_left(j)) searched_.push_back(j);
  }
  const auto product = [&](int i, int j) {
    return ordered.sums.row(i)[j] +
           dot(factors.inverse.row(i), ordered.sums.row(j), first_penalised_);
  };
  const std::size_t size = searched_.size();
  Quadratic problem{static_cast<int>(size), DDArray(size * size), DDArray(size),
                    has_response ? factors.pivots[last].hi : 0};
  const DDSpan products = problem.products.data();
  for (std::size_t i = 0; i < size; ++i) {
    team.checkpoint();
    problem.targets.data().set(i, product(last, searched_[i]));
    for (std::size_t j = 0; j <= i; ++j) {
      const DD entry = product(searched_[i], searched_[j]);
      products.set(i * size + j, entry), products.set(j * size + i, entry);
    }
  }
  return problem;
}

double PenaltyPath::largest_penalty() const {
  const double* const targets = search_->problem().targets.data().hi;
  double largest = 0;
  for (std::size_t i = 0; i < scales_.size(); ++i) {
    largest = std::max(largest, (form_.positive ? targets[i] : std::abs(targets[i])) / scales_[i]);
  }
  return std::ldexp(largest / weight_, response_unit_) / form_.l1_ratio;
}

Slopes PenaltyPath::slopes(double penalty, Team& team) {
  if (penalty == 0 && !form_.positive) return slopes_of(solve(moments_, form_.intercept, team));
  const double lasso = weight_ * std::ldexp(penalty * form_.l1_ratio, -response_unit_);
  const double ridge = weight_ * penalty * (1 - form_.l1_ratio);
  std::vector<double> l1, l2;
  for (const double scale : scales_) {
    l2.push_back(ridge == 0 ? 0 : ridge * scale * scale);
    l1.push_back(!(l2.back() < kLargestRidge) ? kInfinity : lasso == 0 ? 0 : lasso * scale);
  }
  const std::vector<DD>& found = search_->minimum(std::move(l1), std::move(l2), team);

  const int last = eliminated_.width() - 1;
  const Triangle& inverse = eliminated_.factors.inverse;
  DDArray storage(last);
  const DDSpan coefficients = storage.data();
  add_multiple({-1}, inverse.row(last), coefficients, first_penalised_);
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i].hi == 0) continue;
    coefficients.set(searched_[i], found[i]);
    add_multiple(found[i], inverse.row(searched_[i]), coefficients, first_penalised_);
  }
  Slopes result(last - 1);
  for (int j = 1; j < last; ++j) {
    if (coefficients.hi[j] == 0) continue;
    result[order_[j] - 1] = times_power_of_two(
        coefficients[j], eliminated_.response_exponent() - eliminated_.frame[j].exponent);
  }
  return result;
}

}  // namespace fastreg
