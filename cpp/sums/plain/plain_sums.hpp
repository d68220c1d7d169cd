// Sums of plain products, with what it takes to trust them.
//
// Each column runs up a debt in proportion to the rounding that it may have caused. If the sums
// are still positive definite with the debts taken off their diagonal, that rounding is slight in
// every direction. Adding rows only grows X'X, so it stays slight whatever is merged later.
#pragma once

#include "sums/plain/plan.hpp"

namespace fastreg {

// `multiplied` is the sum of the squares that went through plain products, and `square` the sum
// about the column's overall centre.
double debt_of(double multiplied, double square);

// Over as many columns as have debts. Columns of zeros are exact and do no harm.
bool covers(const Triangle& sums, std::span<const double> debts);

// Replaces a column by a combination of any columns about their shifts.
void recombine(Moments& moments, int column, std::span<const Multiple> terms);

struct PlainSums {
  void merge(PlainSums other);
  bool is_accurate() const { return covers(moments.sums, debts); }

  // The sums of the columns of the matrix for which the plan was made.
  Moments restored(const PlainPlan& plan, const MatrixView& matrix) &&;

  // Of the plan's residuals and of the other columns about their centres. The shifts are not set.
  Moments moments;
  std::vector<double> debts;
  // The blocks in which the guess missed some row by far, as sums of the matrix's own columns.
  std::optional<Moments> compensated;
};

template <class Sums>
void join(std::optional<Sums>& sums, std::optional<Sums>& more) {
  if (more) sums ? sums->merge(std::move(*more)) : void(sums = std::move(more));
}

}  // namespace fastreg
