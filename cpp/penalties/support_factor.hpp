// L D L' of the matrix of a support, which follows columns in and out at the cost of one solve.
// It only proposes steps: the search measures each against the sums themselves.
#pragma once

#include <type_traits>
#include <vector>

#include "kernels/linear_algebra.hpp"

namespace fastreg {

template <class Number>
class SupportFactor {
 public:
  using Real = Number;
  static constexpr bool kIsPlain = std::is_same_v<Real, double>, kFollowsSupport = true;

  static Real rounded(DD value) {
    if constexpr (kIsPlain) {
      return value.hi;
    } else {
      return value;
    }
  }

  // `row` has the new column's products with those before it, then its square. Unless it is
  // `needed`, a column that they nearly explain is refused. If it is, it gets a pivot just above
  // rounding, so that the next step runs along the relation until some coefficient reaches 0.
  bool append(std::vector<Real> row, bool needed) {
    const Real square = row.back();
    row.pop_back();
    forward(row);
    Real pivot = square;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const Real entry = row[i] / pivots_[i];
      pivot = pivot - entry * row[i];
      row[i] = entry;
    }
    const double share = DD{pivot}.hi / DD{square}.hi, least = kIsPlain ? 0x1p-44 : 0x1p-96;
    if (!needed && !(share > 0x1p-26)) return false;
    rows_.push_back(std::move(row));
    pivots_.push_back(share > least ? pivot : square * Real{least});
    return true;
  }

  // The later rows take a rank-one update (Gill, Golub, Murray and Saunders, method C1).
  void remove(std::size_t place) {
    Real weight = pivots_[place];
    rows_.erase(rows_.begin() + place), pivots_.erase(pivots_.begin() + place);
    std::vector<Real> parts(rows_.size()), gains(rows_.size());
    for (std::size_t i = place; i < rows_.size(); ++i) {
      std::vector<Real>& row = rows_[i];
      Real part = row[place];
      for (std::size_t j = place; j < i; ++j) {
        part = part - parts[j] * row[j + 1];
        row[j] = row[j + 1] + gains[j] * part;
      }
      row.pop_back();
      const Real pivot = pivots_[i] + weight * part * part;
      parts[i] = part, gains[i] = weight * part / pivot;
      weight = weight * (pivots_[i] / pivot), pivots_[i] = pivot;
    }
  }

  void solve(std::vector<Real>& values) const {
    forward(values);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = values[i] / pivots_[i];
    for (std::size_t i = values.size(); i-- > 1;) {
      const Real value = values[i], *const row = rows_[i].data();
      for (std::size_t j = 0; j < i; ++j) values[j] = values[j] - value * row[j];
    }
  }

 private:
  void forward(std::vector<Real>& values) const {
    for (int i = 1; i < std::ssize(values); ++i) {
      if constexpr (kIsPlain) {
        values[i] -= plain_dot(rows_[i].data(), values.data(), i);
      } else {
        for (int j = 0; j < i; ++j) values[i] = add_product(values[i], -rows_[i][j], values[j]);
      }
    }
  }

  std::vector<std::vector<Real>> rows_;  // below the diagonal
  std::vector<Real> pivots_;
};

}  // namespace fastreg
