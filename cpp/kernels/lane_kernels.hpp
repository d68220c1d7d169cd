// Kernels for very many small fits.
#pragma once

#include <cstdint>

#include "core/double_double.hpp"

namespace fastreg {

// A system in each lane of a vector, so every array holds a vector per item. The `width` columns
// are the constant, the predictors, then the response.
struct LaneSystems {
  // Items of the output. Those of each coefficient follow. kTerms and kTotal are the squared
  // lengths of the terms, added up, and of the response. kRest is what rounding took from the
  // estimate.
  enum Output {
    kMargin,
    kExplained,
    kLeft,
    kResidualSd,
    kCorrection,
    kRank,
    kDf,
    kTerms,
    kTotal,
    kCoefficients
  };
  enum OfCoefficient { kEstimate, kError, kRest, kEach };

  int width;
  bool intercept;
  ConstDDSpan sums, more_sums;     // packed triangles, which are added
  ConstDDSpan shifts;              // per column, in the units of the sums; 0 without an intercept
  const double *epsilons, *noise;  // per column, as in ColumnState
  const double* units;             // of each column's coefficient, and last of the residuals
  const double* negligible;        // per column: a pivot within this share of its square is 0
  const double* counts;
  // Under decay, else null: the sums under the squared decay, without the response; and two items,
  // the sums of the decay and of its square.
  ConstDDSpan squares, more_squares;
  const double* masses;
  DDSpan inverse;  // a triangle: each column less its fit on the earlier ones
  // Per column: that combination's value at x = 0; and 1 if it was kept, else 0.
  double *constants, *kept;
  DDSpan work;  // a triangle and four rows
  double* out;
};

// A group's running totals: items of one double per column, without the constant.
struct TallyShape {
  // The sums are about the shifts: a high and a low item for the constant, then for each column.
  // A column's are kept only from its own place on.
  enum Item { kShift, kMin, kMax, kFraction, kSums };

  explicit TallyShape(int columns) : columns(columns), padded((columns + 3) / 4 * 4) {}
  int size() const { return (kSums + 2 + 2 * columns) * padded; }

  int columns, padded;
};

struct LaneKernels {
  // Where the margin is not above 0, rounding may matter, and the other outputs mean nothing.
  void (*solve)(const LaneSystems&);
  // to = from + weight * v v', for packed triangles. `row` is v, whose first item is not read.
  void (*add_row)(int width, const double* weight, const double* row, ConstDDSpan from, DDSpan to);
  // Adds each row of padded values to the tally that its code names, unless that is negative. Only
  // for kernels of up to four lanes.
  void (*tally)(TallyShape shape, const double* rows, const std::int32_t* codes, int count,
                double* tallies);
};

}  // namespace fastreg
