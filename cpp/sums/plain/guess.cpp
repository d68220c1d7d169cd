#include "sums/plain/guess.hpp"

#include <algorithm>

#include "kernels/linear_algebra.hpp"
#include "solve/cholesky.hpp"

namespace fastreg {
namespace {

// A block's plain sums are good to 1e-15 even where rounding is biased, as on a few repeated
// values. So more than 12 digits remain at worst, and about 15 as a rule.
constexpr double kSmallestEigenvalue = 1.0 / 200;

// A predictor is replaced where the earlier ones leave less than this share of its variance.
constexpr double kLeastTolerance = 1.0 / 20;
constexpr int kMostReplaced = 32;

// Replaces a column by a combination of itself and those before it.
void recombine(Moments& moments, int column, ConstDDSpan recipe) {
  const int count = column + 1;
  DDArray storage(count);
  const DDSpan products = storage.data();
  for (int i = 0; i < count; ++i) {
    products.set(i, dot(moments.sums.row(i), recipe, i + 1));
    add_multiple(recipe[i], moments.sums.row(i), products, i);
  }
  const DDSpan row = moments.sums.row(column);
  for (int j = 0; j < column; ++j) row.set(j, products[j]);
  row.set(column, dot(products, recipe, count));
  for (int i = count; i < moments.width(); ++i) {
    moments.sums.row(i).set(column, dot(moments.sums.row(i), recipe, count));
  }
}

Residual in_users_units(const Solution& solution, int column) {
  const ConstDDSpan row = solution.factors.inverse.row(column);
  Residual residual;
  for (int j = 0; j <= column; ++j) {
    const double value = j == 0 ? solution.unshifted_constant(row, column + 1).hi : row[j].hi;
    const int exponent = solution.frame[column].exponent - solution.frame[j].exponent;
    // What only the solver's rounding left would be all of an exact fit's residual.
    residual.combination.push_back(std::abs(value) < 0x1p-80 ? 0 : std::ldexp(value, exponent));
  }
  return residual;
}

}  // namespace

std::vector<Residual> guess_residuals(Moments sample, Team& team) {
  const int last = sample.width() - 1;
  if (sample.count <= 2 * last) return {};
  sample.centre();
  const Solution solution = factorise_sums(sample, RoundingFloor(sample), true, last, team);
  std::vector<int> replaced;
  for (int j = 1; j < last; ++j) {
    const double square = sample.sums.row(j)[j].hi;
    if (square == 0 || solution.factors.pivots[j].hi > kLeastTolerance * square) continue;
    if (!solution.factors.kept(j)) return {};
    replaced.push_back(j);
  }
  if (std::ssize(replaced) > std::min(last / 6, kMostReplaced)) replaced.clear();
  for (auto j = replaced.rbegin(); j != replaced.rend(); ++j) {
    recombine(sample, *j, solution.factors.inverse.row(*j));
  }
  if (!is_well_conditioned(sample.sums, last)) return {};

  replaced.push_back(last);
  std::vector<Residual> residuals;
  for (const int column : replaced) {
    const std::vector<double>& values =
        residuals.emplace_back(in_users_units(solution, column)).combination;
    if (!std::all_of(values.begin(), values.end(), [](double v) { return std::abs(v) < 0x1p100; }))
      return {};
  }
  return residuals;
}

double rough_centre(const double* values, int count) {
  double first = kNaN, rows = 0, sum = 0, squares = 0;
  for (const double value : std::span(values, count)) {
    if (std::isnan(value)) continue;
    if (rows == 64) break;
    if (rows++ == 0) first = value;
    sum += value - first, squares += (value - first) * (value - first);
  }
  if (rows == 0) return 0;
  const double mean = first + sum / rows, variance = (squares - sum * sum / rows) / rows;
  if (!(variance > 0)) return first;
  if (!(mean * mean > variance)) return 0;
  const double step = std::ldexp(1.0, std::ilogb(variance) / 2 - 1);
  return std::round(mean / step) * step;
}

// The Cholesky factor of the scaled sums, less a multiple of the identity, exists just if every
// eigenvalue is above that multiple.
bool is_well_conditioned(const Triangle& sums, int width) {
  std::vector<double> factor(std::size_t(width) * (width + 1) / 2), inverse_diagonal(width);
  const auto row_of = [&](std::size_t i) { return factor.data() + i * (i + 1) / 2; };
  for (int i = 0; i < width; ++i) {
    const double* const given = sums.row(i).hi;
    if (given[i] == 0) continue;
    double* const row = row_of(i);
    for (int j = 0; j < i; ++j) {
      row[j] = (given[j] - plain_dot(row, row_of(j), j)) * inverse_diagonal[j];
    }
    const double pivot = given[i] * (1 - kSmallestEigenvalue) - plain_dot(row, row, i);
    if (!(pivot > 0)) return false;
    inverse_diagonal[i] = 1 / std::sqrt(pivot);
  }
  return true;
}

void restore_column(Moments& moments, const Residual& residual) {
  // column - its shift = the sum of recipe_j * (column_j - shift_j), the residual included
  const int column = residual.column();
  DDArray storage(column + 1);
  const DDSpan recipe = storage.data();
  DD constant = DD{-residual.combination[0]} - moments.columns[column].shift;
  for (int j = 1; j < column; ++j) {
    recipe.set(j, {-residual.combination[j]});
    constant = add_product(constant, recipe[j], moments.columns[j].shift);
  }
  recipe.set(0, constant);
  recipe.set(column, {1});

  double size = 0;
  for (int j = 0; j <= column; ++j)
    size += std::abs(recipe[j].hi) * std::sqrt(moments.sums.row(j)[j].hi);
  recombine(moments, column, recipe);
  moments.columns[column].noise += 0x1p-102 * size * size;
}

}  // namespace fastreg
