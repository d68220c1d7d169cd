#include "penalties/search.hpp"

#include <algorithm>
#include <tuple>

#include "state/moments.hpp"

namespace fastreg {
namespace {

// As shares of the largest coefficient: a step that changes nothing, and a way from the anchor
// that is short enough for doubles.
constexpr double kSettled = 0x1p-62, kNearAnchor = 0x1p-36;
// A condition counts as met within this share of the response's length, and of the penalty.
constexpr double kSlack = 0x1p-50, kPenaltySlack = 0x1p-47;
constexpr int kLeastForRidgeFactor = 64;

}  // namespace

Search::Search(Quadratic problem, bool positive)
    : problem_(std::move(problem)),
      positive_(positive),
      coefficients_(problem_.size),
      signs_(problem_.size),
      anchor_(problem_.size),
      anchor_gradient_(problem_.targets),
      gradient_change_(problem_.size) {}

const std::vector<DD>& Search::minimum(std::vector<double> l1, std::vector<double> l2, Team& team) {
  factor_is_current_ = factor_is_current_ && l2 == l2_;
  l1_ = std::move(l1), l2_ = std::move(l2);
  for (int j = 0; j < problem_.size; ++j) {
    if (signs_[j] != 0 && std::isinf(l1_[j])) {
      std::erase(support_, j);
      coefficients_[j] = {}, signs_[j] = 0, factor_is_current_ = false;
    } else if (l1_[j] == 0 && !positive_ && signs_[j] == 0) {  // nothing holds it at 0
      support_.push_back(j);
      signs_[j] = 1, factor_is_current_ = false;
    } else if (coefficients_[j].hi != 0) {
      signs_[j] = std::copysign(1.0, coefficients_[j].hi);
    }
  }
  if (converges_as_ridge(team)) return coefficients_;
  factor_is_current_ =
      factor_is_current_ ? converges(plain_factor_, team) : converges_afresh(plain_factor_, team);
  SupportFactor<DD> exact_factor;
  if (!factor_is_current_ && !converges_afresh(exact_factor, team)) throw NotConverged();
  return coefficients_;
}

// One ridge does not repay the factor that serves them all.
bool Search::converges_as_ridge(Team& team) {
  const bool is_ridge = !positive_ && problem_.size >= kLeastForRidgeFactor &&
                        std::ranges::max(l1_) == 0 && std::ranges::min(l2_) > 0 &&
                        std::ranges::is_sorted(support_);
  if (!is_ridge || ridges_ < 0 || ++ridges_ == 1) return false;
  if (!ridge_factor_) ridge_factor_.emplace(problem_.row(0).hi, l2_, team);
  ridge_factor_->use(l2_);
  if (converges(*ridge_factor_, team)) return true;
  ridge_factor_.reset(), ridges_ = -1;
  return false;
}

template <class Real>
bool Search::converges_afresh(SupportFactor<Real>& factor, Team& team) {
  factor = {};
  for (std::size_t i = 0; i < support_.size(); ++i) {
    append(factor, i, true);
    if (i % 16 == 15) team.checkpoint();
  }
  return converges(factor, team);
}

template <class Factor>
bool Search::converges(Factor& factor, Team& team) {
  const auto start = std::tuple(coefficients_, support_, signs_);
  if (iterate(factor, team)) return true;
  std::tie(coefficients_, support_, signs_) = start;
  return false;
}

template <class Factor>
bool Search::iterate(Factor& factor, Team& team) {
  using Real = typename Factor::Real;
  constexpr bool is_plain = Factor::kIsPlain;
  double last_step = kInfinity;  // on this support
  find_gradient(!is_plain);
  for (int round = 0; round < 200 + 20 * problem_.size; ++round) {
    team.checkpoint();
    std::vector<Real> step;
    double breach = 0, length = 0, size = 0;
    for (const int j : support_) {
      step.push_back(SupportFactor<Real>::rounded(shortfall(j)));
      breach = std::max(breach, std::abs(DD{step.back()}.hi));
      size = std::max(size, std::abs(coefficients_[j].hi));
    }
    factor.solve(step);
    for (const Real& part : step) {
      if (!std::isfinite(DD{part}.hi)) return false;
      length = std::max(length, std::abs(DD{part}.hi));
    }

    const bool is_met = breach <= kSlack * std::sqrt(problem_.response_square);
    const bool has_stalled = length > last_step / 4;
    const bool is_anchored = drift() <= kNearAnchor * size;
    // In double-double, a stall means that the rest is the rounding of the sums.
    if (is_anchored && is_met && (length <= kSettled * size || (has_stalled && !is_plain))) {
      if (!admit(factor, team)) return true;
      last_step = kInfinity;
    } else if (has_stalled && is_plain) {
      return false;
    } else if (!advance(factor, step)) {
      last_step = kInfinity;
      find_gradient(!is_plain);
    } else if (last_step == kInfinity && is_plain) {  // the support need not be refined yet
      find_gradient(false);
      if (admit(factor, team)) continue;
      last_step = std::max({length, drift(), kNearAnchor * size});
      if (drift() > kNearAnchor * size) find_gradient(true);
    } else {
      last_step = length;
      find_gradient(!is_plain || drift() > kNearAnchor * size);
    }
  }
  return false;
}

template <class Real>
bool Search::append(SupportFactor<Real>& factor, std::size_t place, bool needed) const {
  const int j = support_[place];
  const ConstDDSpan products = problem_.row(j);
  std::vector<Real> row(place + 1);
  for (std::size_t i = 0; i < place; ++i) {
    row[i] = SupportFactor<Real>::rounded(products[support_[i]]);
  }
  row[place] = SupportFactor<Real>::rounded(products[j] + DD{l2_[j]});
  return factor.append(std::move(row), needed);
}

// Brings in the columns that break their conditions most. Whether there were any.
template <class Real>
bool Search::admit(SupportFactor<Real>& factor, Team& team) {
  const double doubt = kSlack * (std::sqrt(problem_.response_square) + 16 * drift());
  std::vector<std::pair<float, int>> breaches;  // rounded, so that of equal columns the first wins
  for (int j = 0; j < problem_.size; ++j) {
    if (signs_[j] != 0) continue;
    const double pull = shortfall(j).hi, length = std::sqrt(problem_.row(j).hi[j]);
    const double excess =
        ((positive_ ? pull : std::abs(pull)) - l1_[j] * (1 + kPenaltySlack)) / length;
    if (excess > doubt) breaches.emplace_back(static_cast<float>(-excess), j);
  }
  std::ranges::sort(breaches);
  const std::size_t before = support_.size(), most = before + 4 + before / 2;
  for (const auto& [_, j] : breaches) {
    if (support_.size() == most) break;
    team.checkpoint();
    support_.push_back(j);
    if (append(factor, support_.size() - 1, support_.size() == before + 1)) {
      signs_[j] = std::copysign(1.0, shortfall(j).hi);
    } else {
      support_.pop_back();
    }
  }
  return !breaches.empty();
}

// Takes the step, or as much of it as keeps every sign. Whether that was all of it.
template <class Factor>
bool Search::advance(Factor& factor, const std::vector<typename Factor::Real>& step) {
  std::vector<double> reach(step.size(), kInfinity);
  DD share{1};
  for (std::size_t i = 0; i < step.size(); ++i) {
    const int j = support_[i];
    const DD part{step[i]};
    if ((l1_[j] == 0 && !positive_) || (coefficients_[j] + part).hi * signs_[j] > 0) continue;
    const DD own = part.hi == 0 ? DD{} : -coefficients_[j] / part;
    reach[i] = own.hi, share = std::min(share, own);
  }
  const std::size_t before = support_.size();
  for (std::size_t i = before; i-- > 0;) {
    const int j = support_[i];
    coefficients_[j] = add_product(coefficients_[j], share, DD{step[i]});
    if (reach[i] > share.hi) continue;
    coefficients_[j] = {}, signs_[j] = 0;
    if constexpr (Factor::kFollowsSupport) factor.remove(i);
    support_.erase(support_.begin() + i);
  }
  return support_.size() == before;
}

void Search::find_gradient(bool exactly) {
  const int size = problem_.size;
  if (exactly) anchor_ = coefficients_, anchor_gradient_ = problem_.targets;
  std::ranges::fill(gradient_change_, 0.0);
  double* const change = gradient_change_.data();
  for (int j = 0; j < size; ++j) {
    const ConstDDSpan row = problem_.row(j);
    if (exactly && anchor_[j].hi != 0)
      add_multiple(-anchor_[j], row, anchor_gradient_.data(), size);
    const double move = (coefficients_[j] - anchor_[j]).hi;
    if (move == 0) continue;
    for (int i = 0; i < size; ++i) change[i] -= move * row.hi[i];
  }
}

double Search::drift() const {
  double largest = 0;
  for (int j = 0; j < problem_.size; ++j) {
    largest = std::max(largest, std::abs((coefficients_[j] - anchor_[j]).hi));
  }
  return largest;
}

DD Search::shortfall(int j) const {
  const DD gradient = anchor_gradient_.data()[j] + DD{gradient_change_[j]};
  if (signs_[j] == 0) return gradient;
  return add_product(gradient - DD{l1_[j] * signs_[j]}, DD{-l2_[j]}, coefficients_[j]);
}

}  // namespace fastreg
