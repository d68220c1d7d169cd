// Two-stage least squares, as sums whose least-squares solution it is.
#pragma once

#include "solve/cholesky.hpp"

namespace fastreg {

struct Projection {
  // Of the constant, the predictors and the response. Endogenous predictors are as the instruments
  // fit them, and the response's square is such that it leaves the model's own residuals.
  Moments moments;
  double explained_share;  // of those residuals' square, by the instruments
  // Of the same columns, then the endogenous predictors' first-stage residuals before the response.
  Moments augmented;
};

// The columns of `moments` are the constant, the exogenous predictors, so many `instruments`, so
// many `endogenous` predictors, and the response.
Projection project(Moments moments, bool intercept, int instruments, int endogenous, Team& team);

}  // namespace fastreg
