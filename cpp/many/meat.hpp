// Sandwiches whose middle is a state of its own: for robust errors by group, and for decay.
#pragma once

#include <span>

#include "solve/cholesky.hpp"

namespace fastreg {

// B of the covariance s^2 A^-1 B A^-1, in the columns of the state that has A.
struct Meat {
  const Moments& products;
  // Under decay, its sum over the observations and that of its square. Else 0, and s is classical.
  double mass = 0, square_mass = 0;
  double scale = 1;  // of the covariance, for small samples
};

struct Errors {
  Triangle covariance;  // in the solution's frame
  std::vector<double> of_params;
  double residual_sd, df;
};

// `columns` has the meat's column for each of the solution's.
Errors sandwich_errors(const Solution& solution, const Meat& meat, std::span<const int> columns,
                       Team& team);

// Multiplies every row's weight by factor * 2^exponent.
void scale_weights(Moments& moments, double factor, double exponent = 0);

}  // namespace fastreg
