#include "sums/plain/residuals.hpp"

#include <algorithm>
#include <span>

#include "solve/cholesky.hpp"
#include "sums/plain/plain_sums.hpp"

namespace fastreg {
namespace {

constexpr int kMostChosen = 16;

// In the units of the centred sums, and so with no constant.
using Terms = std::vector<Multiple>;

// Forward selection among the columns before j: lags need one, and k common factors about k.
// Empty if a few do not bring the square down to `enough`.
Terms few_terms(const Triangle& sums, int j, double enough) {
  std::vector<double> shared(sums.row(j).hi, sums.row(j).hi + j + 1), squares(j);
  for (int i = 1; i < j; ++i) squares[i] = sums.row(i).hi[i];
  Terms terms;
  std::vector<std::vector<double>> factor;  // Cholesky's, a column for each term
  while (shared[j] > enough) {
    int best = 0;
    double best_gain = 0;
    for (int i = 1; i < j; ++i) {
      if (!(squares[i] > 0x1p-30 * sums.row(i).hi[i])) continue;
      const double gain = shared[i] * shared[i] / squares[i];
      if (gain > best_gain) best = i, best_gain = gain;
    }
    if (best == 0 || std::ssize(terms) == kMostChosen) return {};
    std::vector<double> column(j + 1);
    for (int i = 1; i <= j; ++i) column[i] = sums.symmetric(best, i).hi;
    for (const std::vector<double>& earlier : factor) {
      for (int i = 1; i <= j; ++i) column[i] -= earlier[best] * earlier[i];
    }
    const double scale = 1 / std::sqrt(column[best]);
    for (double& entry : column) entry *= scale;
    for (int i = 1; i <= j; ++i) shared[i] -= column[j] * column[i];
    for (int i = 1; i < j; ++i) squares[i] -= column[i] * column[i];
    terms.push_back({best, 0});
    factor.push_back(std::move(column));
  }
  terms.push_back({j, 1});
  for (std::size_t k = factor.size(); k-- > 0;) {
    double rest = 0;
    for (const Multiple& later : std::span(terms).subspan(k + 1)) {
      rest -= later.coefficient * factor[k][later.column];
    }
    terms[k].coefficient = rest / factor[k][terms[k].column];
  }
  return terms;
}

Terms all_terms(const Solution& solution, int j) {
  Terms terms;
  for (int i = 1; i <= j; ++i) {
    const double coefficient = solution.factors.inverse.row(j).hi[i];
    // What only the solver's rounding left would be all of an exact fit's residual.
    terms.push_back({i, std::abs(coefficient) < 0x1p-80 ? 0 : coefficient});
  }
  return terms;
}

// With the constant that centres it.
Residual in_users_units(const Moments& sample, const Terms& terms) {
  const ColumnState& own = sample.columns[terms.back().column];
  Residual residual{{{0, 0}}};
  DD constant;
  double size = 0;
  for (const auto& [j, scaled] : terms) {
    const double coefficient = std::ldexp(scaled, own.exponent - sample.columns[j].exponent);
    residual.terms.push_back({j, coefficient});
    constant = add_product(constant, {-coefficient}, sample.columns[j].shift);
    size += std::abs(coefficient * sample.columns[j].shift.hi) +
            std::ldexp(std::abs(scaled), own.exponent - sample.columns[0].exponent);
  }
  if (std::abs(constant.hi) > 0x1p-80 * size) residual.terms[0].coefficient = constant.hi;
  return residual;
}

}  // namespace

std::optional<Guess> guess_residuals(const Moments& sample, int kept, Effort effort, Team& team) {
  const int width = sample.width(), last = width - 1;
  const Solution solution = factorise_sums(sample, RoundingFloor(sample), true, last, team);
  std::vector<Terms> replaced;
  // A term costs about as much as three plain products.
  std::int64_t budget = width * (width + 8) / 6;
  for (int j = 1; j < last; ++j) {
    const double square = sample.sums.row(j).hi[j], pivot = solution.factors.pivots[j].hi;
    if (square == 0 || pivot > effort.least_tolerance * square) continue;
    if (!solution.factors.kept(j)) return {};
    if (j <= kept || budget < 0) continue;
    const Terms few = few_terms(sample.sums, j, effort.excess * pivot + 0x1p-46 * square);
    budget -= std::ssize(replaced.emplace_back(few.empty() ? all_terms(solution, j) : few));
  }
  const double norm = std::ldexp(std::sqrt(std::max(solution.factors.pivots[last].hi, 0.0)),
                                 sample.columns[last].exponent);
  Guess guess{in_users_units(sample, all_terms(solution, last)), norm, {}, Moments()};
  if (budget < 0 || replaced.empty()) return guess;
  for (const Terms& terms : replaced) guess.predictors.push_back(in_users_units(sample, terms));
  guess.replaced_sample = sample;
  for (std::size_t k = replaced.size(); k-- > 0;) {
    recombine(guess.replaced_sample, replaced[k].back().column, replaced[k]);
  }
  return guess;
}

}  // namespace fastreg
