// Residuals, influence measures, and the sums that the tests on them need.
#pragma once

#include <array>

#include "rows/evaluator.hpp"

namespace fastreg {

enum Measure {
  kFittedValue,
  kRawResidual,
  kStandardized,
  kInternallyStudentized,
  kExternallyStudentized,
  kLeverage,
  kCooksDistance,
  kDffits,
  // The columns of the auxiliary regressions. The fitted value is standardised for them.
  kSquaredResidual,
  kFittedSquared,
  kFittedCubed,
  kMeasures,
};

// Of the standardised residuals of consecutive rows, each as often as its count says.
struct ResidualSums {
  Tally tally;
  std::array<double, 4> powers{};
  double within_two = 0;
  double leverage = 0;
  double largest_deleted = 0;  // the largest size of an externally studentised residual
  double steps = 0;            // the squared differences between neighbours
  double first = kNaN, last = kNaN;

  // `later` follows these rows.
  void merge(const ResidualSums& later);
  bool matches(const Solution& solution) const;
};

struct ResidualAnalysis {
  ResidualSums sums;
  std::vector<std::int64_t> influential;  // rows of leverage 1, then by Cook's distance
};

ResidualAnalysis analyse_residuals(const ModelRows& model, const Triangle& inverse,
                                   const std::array<double*, kMeasures>& out,
                                   std::size_t most_influential, Team& team);

}  // namespace fastreg
