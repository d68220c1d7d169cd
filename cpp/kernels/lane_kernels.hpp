// Small fits side by side, one in each lane of a vector. Every array here holds a vector per item.
#pragma once

#include "double_double.hpp"

namespace fastreg {

// Systems of `width` columns: the constant, the predictors, then the response.
struct LaneSystems {
  // Items of the output. An estimate and its standard error follow for each coefficient.
  enum Output { kMargin, kRSquared, kResidualSd, kCoefficients };

  int width;
  bool intercept;
  ConstDDSpan sums, more_sums;     // packed triangles, which are added
  ConstDDSpan shifts;              // per column, in the units of the sums; 0 without an intercept
  const double *epsilons, *noise;  // per column, as in ColumnState
  const double* units;             // of each column's coefficient, and last of the residuals
  const double* df_residual;
  DDSpan work;  // two triangles and four rows
  double* out;
};

struct LaneKernels {
  // Where the margin is not above 0, rounding may matter, and the other outputs mean nothing.
  void (*solve)(const LaneSystems&);
  // to = from + weight * v v', for packed triangles. `row` is the weight, then v without its 1.
  void (*add_row)(int width, const double* row, ConstDDSpan from, DDSpan to);
};

}  // namespace fastreg
