// Covariances of the coefficients, and Wald tests on them.
//
// Each matrix is over the solution's predictors, the constant included, and is in its frame (see
// evaluator.hpp). Redundant columns have zeros.
#pragma once

#include <span>

#include "solve/cholesky.hpp"

namespace fastreg {

// The inverse of the cross-products: the classical covariance over the residual variance.
Triangle inverse_products(const Solution& solution, Team& team);

// scale * inverse * meat * inverse
Triangle sandwich(const Solution& solution, const Triangle& meat, double scale, Team& team);

// The covariance of `Solution::params`: each entry times 2^(exponent_i + exponent_j).
struct ScaledCovariance {
  std::vector<double> entries;  // by rows
  std::vector<int> exponents;
};

ScaledCovariance of_coefficients(const Solution& solution, Triangle covariance);

// That the coefficients of `columns` are 0, given that those of `given` are.
struct Hypothesis {
  std::vector<int> columns, given;
};

struct WaldTest {
  double squares;  // what the hypothesis adds to the residual sum of squares
  double robust;   // the statistic under the robust covariance; NaN if that is singular or absent
  int df;
};

// With `by_span`, redundant columns outside a hypothesis may stand in for those in it, as they
// would in a fit without its columns. Otherwise they stay out.
std::vector<WaldTest> wald_tests(const Solution& solution, const Triangle* robust,
                                 std::span<const Hypothesis> hypotheses, bool by_span, Team& team);

// A robust variance below this share of the classical one is the rounding of a true 0.
constexpr double kNegligibleVariance = 1e-22;

}  // namespace fastreg
