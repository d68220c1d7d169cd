#include "solve/restore.hpp"

#include <stdexcept>

namespace fastreg {
namespace {

void require(bool condition) {
  if (!condition) throw std::invalid_argument("the estimates do not belong to the sums");
}

// Kernels add in different orders, and releases differ in their rules, so a pivot near the rounding
// floor can fall on either side.
void impose(const std::vector<bool>& kept, Moments moments, Solution& solution, Team& team) {
  moments.normalise(solution.intercept);
  const auto keep = [&](int j, DD pivot, ConstDDSpan) {
    require(!kept[j] || pivot.hi > 0);
    return kept[j];
  };
  solution.factors = factorise(std::move(moments.sums), solution.width(), keep, team);
}

}  // namespace

Solution restore(const Moments& moments, bool intercept, Estimates estimates, Team& team) {
  const int first = intercept ? 0 : 1, last = moments.width() - 1;
  require(std::ssize(estimates.params) == last - first &&
          std::ssize(estimates.standard_errors) == last - first);
  const std::int64_t df = moments.count - moments.spent_df;
  Solution solution = solve(moments, intercept, team, std::move(estimates.places));

  // The solver scales the response's sum of squares to near 1 at most; a constant one has none.
  const double total = estimates.ss_regression + estimates.ss_residual;
  const bool exact = estimates.ss_residual == 0;
  require(estimates.ss_regression >= 0 && (exact || estimates.ss_residual > 0x1p-900) &&
          total <= 1024);

  std::vector<bool> kept(last + 1);
  int rank = 0;
  for (int j = first; j < last; ++j) {
    rank += kept[j] = !std::isnan(estimates.params[solution.place_of(j)]);
    const double error = estimates.standard_errors[solution.place_of(j)];
    require(kept[j] ? !(error < 0) : std::isnan(error));
  }
  require(rank + !exact <= df && (!intercept || kept[0]));
  kept[last] = !exact;

  bool agrees = !solution.constant_response;
  for (int j = 0; j <= last; ++j) agrees &= kept[j] == solution.factors.kept(j);
  if (!agrees) impose(kept, moments, solution, team);
  solution.constant_response = false, solution.too_high = 0;
  if (total == 0) fit_mean_only(solution);
  solution.rank = rank;
  solution.df_residual = df - rank;
  solution.exact = exact;
  solution.params = std::move(estimates.params);
  solution.standard_errors = std::move(estimates.standard_errors);
  solution.ss_regression = estimates.ss_regression;
  solution.ss_residual = estimates.ss_residual;
  return solution;
}

}  // namespace fastreg
