// A symmetric matrix as Q T Q', with T tridiagonal. It costs about eight Cholesky factors, and then
// serves every ridge that is a multiple of one diagonal. Like SupportFactor, it only proposes
// steps.
#pragma once

#include <vector>

#include "core/double_double.hpp"
#include "core/team.hpp"

namespace fastreg {

class RidgeFactor {
 public:
  using Real = double;
  static constexpr bool kIsPlain = true, kFollowsSupport = false;

  // `products` is square and by rows, and `ridge` is above 0.
  RidgeFactor(const double* products, const std::vector<double>& ridge, Team& team);

  // Another multiple of the first.
  void use(const std::vector<double>& ridge) { multiple_ = ridge[0] / (roots_[0] * roots_[0]); }
  void solve(std::vector<double>& values) const;

 private:
  void reduce(int row);
  void reflect(int row, std::vector<double>& values) const;

  std::vector<double> roots_;  // of the first ridge, which the matrix is scaled by
  // Row i ends in T's diagonal. Before that it holds v, for Householder's reflection I - vv'.
  std::vector<std::vector<double>> rows_;
  std::vector<double> beside_;  // T(i, i - 1)
  double multiple_ = 1;
};

}  // namespace fastreg
