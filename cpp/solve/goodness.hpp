// How well a model fits. Every estimator's R-squared, F and likelihood come from here.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "state/moments.hpp"

namespace fastreg {

inline double r_squared(double explained, double left) {
  return explained + left > 0 ? explained / (explained + left) : kNaN;
}

// The two sums of squares stay over 4^exponent, so that their ratios survive units of 1e160.
struct Goodness {
  double explained = 0, left = 0;
  int exponent = 0;
  std::int64_t count = 0, df_model = 0, df_residual = 0;
  double log_weights = 0;

  double in_units(double square) const { return std::ldexp(square, 2 * exponent); }
  double variance() const { return ratio(left, df_residual); }

  double ss_regression() const { return in_units(explained); }
  double ss_residual() const { return in_units(left); }
  double ss_total() const { return in_units(explained + left); }
  double resid_sd() const { return std::ldexp(std::sqrt(variance()), exponent); }
  double rsquared() const { return r_squared(explained, left); }
  double rsquared_adj() const {
    return 1 - ratio(variance(), ratio(explained + left, df_model + df_residual));
  }
  double fvalue() const {
    const double mean_square = ratio(explained, df_model);
    return variance() == 0 && mean_square > 0 ? kInfinity : ratio(mean_square, variance());
  }

  // The Gaussian likelihood has no maximum after a perfect fit.
  double llf() const {
    if (left == 0) return kNaN;
    const double log_variance = std::log(left / count) + exponent * std::log(4.0);
    return (log_weights - count * (std::log(2 * std::numbers::pi) + 1 + log_variance)) / 2;
  }
  double aic() const { return 2.0 * (count - df_residual) - 2 * llf(); }
  double bic() const { return std::log(count) * (count - df_residual) - 2 * llf(); }

 private:
  static double ratio(double top, double bottom) { return bottom != 0 ? top / bottom : kNaN; }
};

}  // namespace fastreg
