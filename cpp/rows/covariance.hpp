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

// scale * inverse * meat * inverse. Any `repair` is a square to add to the whitened meat.
Triangle sandwich(const Solution& solution, const Triangle& meat, double scale, Team& team,
                  std::span<const double> repair = {});

// A meat in the basis in which the predictors are orthonormal, as a square by rows. There, its
// eigenvalues depend on no unit or origin.
std::vector<double> whitened(const Solution& solution, const Triangle& meat, Team& team);

// The classical covariance: the inverse times the residual variance.
Triangle classical_covariance(const Solution& solution, Team& team);

// These three are in the user's units, and in the order of `Solution::params`.
std::vector<double> standard_errors(const Solution& solution, const Triangle& covariance);
std::vector<double> covariance_of_params(const Solution& solution, const Triangle& covariance);
// How much of each classical variance comes from the rows with these cross-products.
std::vector<double> variance_shares(const Solution& solution, const Triangle& products, Team& team);

// A row of R b = r, in the user's units.
struct Restriction {
  std::vector<std::pair<int, double>> weights;  // by the solution's column
  double value;
};

// That the `tested` restrictions hold, given that the others do.
struct Hypothesis {
  std::vector<Restriction> tested, given;
};

struct WaldTest {
  double ss;      // what the hypothesis adds to the residual sum of squares
  double share;   // that, as a share of the sum
  double fvalue;  // NaN if the covariance is singular
  int df;
};

// `robust` is null for the classical covariance. Redundant coefficients count as 0.
// With `by_span`, redundant columns outside a hypothesis may stand in for those in it, as they
// would in a fit without its columns. Otherwise they stay out.
std::vector<WaldTest> wald_tests(const Solution& solution, const Triangle* robust,
                                 std::span<const Hypothesis> hypotheses, bool by_span, Team& team);

}  // namespace fastreg
