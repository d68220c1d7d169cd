#include "sums/plain/plain_sums.hpp"

#include <algorithm>
#include <span>

#include "kernels/linear_algebra.hpp"

namespace fastreg {
namespace {

// A block's plain sums are good to 1e-15 even where rounding is biased, as on a few repeated
// values. So more than 12 digits remain at worst, and about 15 as a rule.
constexpr double kDebtPerSquare = 1.0 / 200;

// Turns a residual back into its column, about its shift. Earlier ones must have been restored.
void restore_column(Moments& moments, const Residual& residual) {
  // column - its shift = the residual - the sum of coefficient_j * (column_j - shift_j) + constant
  const int column = residual.column();
  std::vector<Multiple> terms{{column, 1}};
  DD constant = DD{-residual.terms[0].coefficient};
  for (const auto& [j, coefficient] : std::span(residual.terms).subspan(1)) {
    if (j != column) terms.push_back({j, -coefficient});
    constant = add_product(constant, {-coefficient}, moments.columns[j].shift);
  }
  terms.push_back({0, constant.hi}), terms.push_back({0, constant.lo});
  recombine(moments, column, terms);
}

// The same sums with the levels as cells. The omitted level is what the others leave.
Moments with_cells(const Moments& moments, const PlainPlan& plan, const MatrixView& matrix) {
  std::vector<int> sources{0};
  for (int j = plan.indicators + 1; j < moments.width(); ++j) sources.push_back(j);
  for (int t = 0, indicator = 1; t < std::ssize(matrix.cells); ++t) {
    for (int level = 0; level < matrix.cells[t].size; ++level) {
      sources.push_back(level == plan.omitted_levels[t] ? 0 : indicator++);
    }
  }
  Moments result = moments.select(sources);
  for (int t = 0; t < std::ssize(matrix.cells); ++t) {
    const int first = matrix.first_column_of_term(t), omitted = first + plan.omitted_levels[t];
    std::vector<Multiple> terms;
    for (int j = first; j < first + matrix.cells[t].size; ++j) {
      terms.push_back({j, j == omitted ? 1.0 : -1.0});
      ColumnState& cell = result.columns[j];
      cell.max.hi == 1 ? void(cell.min = cell.max) : void(cell = {});
    }
    recombine(result, omitted, terms);
  }
  return result;
}

}  // namespace

// The second part keeps the check itself, which is in doubles, clear of its own rounding.
double debt_of(double multiplied, double square) {
  return kDebtPerSquare * multiplied + 0x1p-40 * square;
}

// Just then does a Cholesky factor exist.
bool covers(const Triangle& sums, std::span<const double> debts) {
  const int width = static_cast<int>(debts.size());
  std::vector<double> factor(std::size_t(width) * (width + 1) / 2), inverse_diagonal(width);
  const auto row_of = [&](std::size_t i) { return factor.data() + i * (i + 1) / 2; };
  for (int i = 0; i < width; ++i) {
    const double* const given = sums.row(i).hi;
    if (given[i] == 0 && debts[i] == 0) continue;
    double* const row = row_of(i);
    for (int j = 0; j < i; ++j) {
      row[j] = (given[j] - plain_dot(row, row_of(j), j)) * inverse_diagonal[j];
    }
    const double pivot = given[i] - debts[i] - plain_dot(row, row, i);
    if (!(pivot > 0)) return false;
    inverse_diagonal[i] = 1 / std::sqrt(pivot);
  }
  return true;
}

void recombine(Moments& moments, int column, std::span<const Multiple> terms) {
  Triangle& sums = moments.sums;
  const int width = moments.width();
  DDArray storage(2 * width);
  const DDSpan products = storage.data(), below = products + width;
  double size = 0;
  for (const auto& [j, coefficient] : terms) {
    for (int i = j + 1; i < width; ++i) below.set(i, sums.row(i)[j]);
    add_multiple({coefficient}, sums.row(j), products, j + 1);
    add_multiple({coefficient}, below + (j + 1), products + (j + 1), width - j - 1);
    size += std::abs(coefficient) * std::sqrt(sums.row(j).hi[j]);
  }
  DD square;
  for (const auto& [j, coefficient] : terms)
    square = add_product(square, {coefficient}, products[j]);
  products.set(column, square);
  for (int i = 0; i < width; ++i)
    sums.row(std::max(i, column)).set(std::min(i, column), products[i]);
  moments.columns[column].noise += 0x1p-102 * size * size;
}

void PlainSums::merge(PlainSums other) {
  join(compensated, other.compensated);
  const Moments& more = other.moments;
  moments.count = add_counts(moments.count, more.count);
  moments.dropped = add_counts(moments.dropped, more.dropped);
  moments.log_weight_sum = moments.log_weight_sum + more.log_weight_sum;
  for (int j = 0; j < moments.width(); ++j) {
    add_multiple({1}, more.sums.row(j), moments.sums.row(j), j + 1);
    ColumnState& column = moments.columns[j];
    column.min = std::min(column.min, more.columns[j].min);
    column.max = std::max(column.max, more.columns[j].max);
    column.epsilon = std::max(column.epsilon, more.columns[j].epsilon);
    column.noise += more.columns[j].noise + 0x1p-106 * moments.sums.row(j).hi[j];
    debts[j] += other.debts[j];
  }
}

Moments PlainSums::restored(const PlainPlan& plan, const MatrixView& matrix) && {
  Moments result(matrix.width());
  result.dropped = moments.dropped;
  if (moments.count > 0) {
    for (int j = 1; j < moments.width(); ++j) moments.columns[j].shift = {plan.centres[j]};
    for (const Residual& residual : plan.residuals) restore_column(moments, residual);
    result = matrix.cells.empty() ? std::move(moments) : with_cells(moments, plan, matrix);
  }
  if (compensated) result.merge(std::move(*compensated));
  return result;
}

}  // namespace fastreg
