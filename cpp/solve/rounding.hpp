// Tells what a combination of columns really leaves from what rounding could have left.
#pragma once

#include <vector>

#include "state/moments.hpp"

namespace fastreg {

// Whether a column's whole range is a few roundings.
bool is_constant(const ColumnState& column);

// `coefficients` are of the columns 0 to count - 1. They and all squares are in the sums' units.
class RoundingFloor {
 public:
  explicit RoundingFloor(const Moments& moments);

  // Whether `square`, which the combination leaves of `column`, counts as nothing. It does if the
  // sums cannot tell it from 0, or if the input's rounding can explain it and it is also negligible
  // beside the column's own spread.
  bool explains(int column, double square, const double* coefficients, int count) const;

  // A power or product in the combination, on account of which the sums can neither estimate
  // `column` to six digits nor show it to be redundant; or 0. `pivots` are those of the earlier
  // columns, with 0 for the redundant ones.
  int outruns_sums(int column, double square, const double* coefficients,
                   const std::vector<double>& pivots) const;
  // The same, for which they can neither give the residual six digits nor show it to be nothing.
  int hides_residual(int response, double square, const double* coefficients) const;

  // No larger square is explained.
  double of(const double* coefficients, int count) const {
    return of_input(coefficients, count) + of_sums(coefficients, count);
  }
  double of_sums(const double* coefficients, int count) const;
  // The same, of a column less its mean.
  double of_mean(int j, double mean) const {
    return columns_[j].sums * columns_[j].sums + mean * mean * of_column(0);
  }
  double of_column(int j) const { return columns_[j].input + columns_[j].sums * columns_[j].sums; }

  // The unshifted length of a column.
  double norm(int j) const { return columns_[j].norm; }

 private:
  struct Column {
    double norm, shift, epsilon;
    double input, sums;  // a square and a length that could be rounding
    double spread;       // the square about its mean; infinite if it is constant
  };
  // A variable of which several columns may hold powers.
  struct Input {
    std::vector<std::pair<int, int>> powers;  // a column, and the degree in it
    int lowest_degree = 0;
    double epsilon = 0, relative_range = 0;  // as the column of that degree tells
  };

  void measure(const Moments& moments);
  void find_inputs(const Moments& moments);
  bool takes_part(int j, int column, const double* coefficients) const;
  // Of the columns that take part; 0 if none is a power or product.
  int highest_power(int column, const double* coefficients, int count) const;
  double of_input(const double* coefficients, int count) const;
  double of_shared_input(const double* coefficients, int count) const;

  std::vector<Column> columns_;
  // These are empty unless some column is a product.
  std::vector<Monomial> monomials_;
  std::vector<Input> inputs_;
  Triangle products_;
};

}  // namespace fastreg
