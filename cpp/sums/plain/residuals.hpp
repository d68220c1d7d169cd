// Guesses from a sample which columns to replace by their residuals, and with what coefficients.
#pragma once

#include "sums/plain/plan.hpp"

namespace fastreg {

struct Guess {
  Residual response;
  double residual_norm;              // in the user's units
  std::vector<Residual> predictors;  // none if they would cost more than plain products save
  Moments replaced_sample;           // with those predictors replaced
};

struct Effort {
  // A predictor is replaced where the earlier ones leave less than this share of its variance.
  double least_tolerance;
  // A few of them will do if they leave no more than so many times what all of them leave.
  double excess;
};

// For centred sums. The first `kept` predictors stay as they are. Nothing if one is redundant.
std::optional<Guess> guess_residuals(const Moments& sample, int kept, Effort effort, Team& team);

}  // namespace fastreg
