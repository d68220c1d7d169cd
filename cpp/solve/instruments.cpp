#include "solve/instruments.hpp"

#include <numeric>

#include "kernels/linear_algebra.hpp"

namespace fastreg {
namespace {

// The products of the first-stage residuals of the columns from `first` on. As a quadratic form,
// each is second order in the error of the coefficients.
Triangle residual_products(const Triangle& sums, const Triangle& combinations, int first, int width,
                           Team& team) {
  Triangle result(width - first);
  DDArray product(width);
  for (int a = first; a < width; ++a) {
    team.checkpoint();
    product.zero();
    const ConstDDSpan row = combinations.row(a);
    for (int i = 0; i <= a; ++i) {
      product.data().set(i, dot(sums.row(i), row, i + 1));
      add_multiple(row[i], sums.row(i), product.data(), i);
    }
    for (int b = first; b <= a; ++b) {
      result.row(a - first).set(b - first, dot(product.data(), combinations.row(b), b + 1));
    }
  }
  return result;
}

DD quadratic(const Triangle& matrix, ConstDDSpan vector, int size) {
  DD sum;
  for (int i = 0; i < size; ++i) {
    const DD row = scaled(dot(matrix.row(i), vector, i), 2) + matrix.row(i)[i] * vector[i];
    sum = add_product(sum, row, vector[i]);
  }
  return sum;
}

}  // namespace

Projection project(Moments moments, bool intercept, int instruments, int endogenous, Team& team) {
  moments.normalise(intercept);
  const int width = moments.width(), first = width - 1 - endogenous, own = first - instruments;
  const RoundingFloor floor(moments);
  // A power that is too high is not refused here, but in the first stages.
  const Solution stage = factorise_sums(moments, floor, intercept, first, team);
  const Triangle& combinations = stage.factors.inverse;
  const Triangle left = residual_products(moments.sums, combinations, first, width, team);

  std::vector<int> columns(own + endogenous + 1);
  std::iota(columns.begin(), columns.begin() + own, 0);
  std::iota(columns.begin() + own, columns.end(), first);
  const Moments actual = moments.select(columns);
  const int last = actual.width() - 1;
  Moments fitted = actual;
  if (!fitted.raw) fitted.raw = std::make_shared<Moments>(actual);
  for (int a = 0; a <= endogenous; ++a) {
    const DDSpan row = fitted.sums.row(own + a);
    for (int b = 0; b <= a; ++b) row.set(own + b, row[own + b] - left.row(a)[b]);
    double& noise = fitted.columns[own + a].noise;
    noise += floor.of_sums(combinations.row(first + a).hi, first + a + 1);
    if (row[own + a].hi < noise / 4) row.set(own + a, {noise / 4});
  }

  const Solution second = factorise_sums(fitted, RoundingFloor(fitted), intercept, last, team);
  const DD unexplained = quadratic(left, second.factors.inverse.row(last) + own, endogenous + 1);
  const DD explained = second.factors.pivots[last];
  fitted.sums.row(last).set(last, fitted.sums.row(last)[last] + unexplained);

  // A first-stage residual is orthogonal to the exogenous predictors.
  for (int a = 0; a < endogenous; ++a) columns.insert(columns.end() - 1, first + a);
  Moments augmented = moments.select(columns);
  for (int a = 0; a < endogenous; ++a) {
    const DDSpan row = augmented.sums.row(last + a);
    for (int j = 0; j < own; ++j) row.set(j, {});
    for (int b = 0; b < endogenous; ++b) row.set(own + b, left.symmetric(a, b));
    for (int b = 0; b <= a; ++b) row.set(last + b, left.row(a)[b]);
    augmented.sums.row(last + endogenous).set(last + a, left.row(endogenous)[a]);
    ColumnState& column = augmented.columns[last + a];
    column.shift = {}, column.noise = floor.of(combinations.row(first + a).hi, first + a + 1);
    if (!augmented.monomials.empty()) augmented.monomials[last + a].clear();
  }
  const double share = std::max(explained.hi, 0.0) / (explained + unexplained).hi;
  return {std::move(fitted), share, std::move(augmented)};
}

}  // namespace fastreg
