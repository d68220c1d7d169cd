// Correlations and textbook sums, from the state. Matrices are square and by rows.
#pragma once

#include <vector>

#include "state/moments.hpp"

namespace fastreg {

struct Correlations {
  // Of the columns after the constant; NaN where one of the two is constant.
  std::vector<double> r;
  // 1 - r^2, with the digits that subtracting a rounded r would lose.
  std::vector<double> unexplained;
};

Correlations correlations(Moments moments);

// The weighted sums of products of all the columns, about their means or about zero.
std::vector<double> cross_products(Moments moments, bool centred);

}  // namespace fastreg
