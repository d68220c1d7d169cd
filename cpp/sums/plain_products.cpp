#include "sums/plain_products.hpp"

#include "kernels/linear_algebra.hpp"
#include "solve/cholesky.hpp"
#include "sums/frame.hpp"

namespace fastreg {
namespace {

// A block's plain sums are good to 1e-15 even where rounding is biased, as on a few repeated
// values. So more than 12 digits remain at worst, and about 15 as a rule.
constexpr double kSmallestEigenvalue = 1.0 / 200;

}  // namespace

std::vector<double> guess_residual(Moments sample, Team& team) {
  const int last = sample.width() - 1;
  if (sample.count <= 2 * last) return {};
  sample.centre();
  if (!is_well_conditioned(sample.sums, last)) return {};
  std::vector<double> guess = solve(std::move(sample), true, team).params;
  for (double& value : guess) {
    value = std::isnan(value) ? 0 : -value;
    if (!(std::abs(value) < 0x1p100)) return {};
  }
  guess.push_back(1);
  return guess;
}

double rough_centre(const double* values, int count) {
  double first = kNaN, rows = 0, sum = 0, squares = 0;
  for (const double value : std::span(values, count)) {
    if (std::isnan(value)) continue;
    if (rows++ == 0) first = value;
    sum += value - first, squares += (value - first) * (value - first);
  }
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

void restore_response(Moments& moments, std::span<const double> guess, double centre) {
  if (moments.count == 0) return;
  // response - centre = the sum of recipe_j * (column_j - shift_j), the residual included
  const int width = moments.width(), last = width - 1;
  DDArray recipe_values(width), product_values(width);
  const DDSpan recipe = recipe_values.data(), products = product_values.data();
  DD constant = DD{-guess[0]} - DD{centre};
  for (int j = 1; j < last; ++j) {
    recipe.set(j, {-guess[j]});
    constant = add_product(constant, recipe[j], moments.columns[j].shift);
  }
  recipe.set(0, constant);
  recipe.set(last, {1});

  for (int i = 0; i < width; ++i) {
    products.set(i, dot(moments.sums.row(i), recipe, i + 1));
    add_multiple(recipe[i], moments.sums.row(i), products, i);
  }
  const DDSpan row = moments.sums.row(last);
  for (int j = 0; j < last; ++j) row.set(j, products[j]);
  row.set(last, dot(products, recipe, width));
  moments.columns[last].shift = {centre};
  moments.columns[last].noise += 0x1p-100 * row[last].hi;
}

}  // namespace fastreg
