// Residuals, leverages, and the sums that the tests on them need.
#pragma once

#include <array>

#include "rows/evaluator.hpp"

namespace fastreg {

enum Measure {
  kFittedValue,
  kRawResidual,
  kStandardized,
  kLeverageOdds,  // see influence.hpp
  kKeptMeasures,
  // The columns of the auxiliary regressions. The fitted value is standardised for them.
  kSquaredResidual = kKeptMeasures,
  kFittedSquared,
  kFittedCubed,
  kMeasures,
};

using Outputs = std::array<double*, kMeasures>;

// Of the standardised residuals of consecutive rows, each as often as its count says.
struct ResidualSums {
  Fingerprint fingerprint;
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

struct Leader {
  std::int64_t row;
  double influence;
};

struct ResidualAnalysis {
  ResidualSums sums;
  std::vector<Leader> leaders;  // the most influential first
};

// `columns` take the kept measures, or all of them. Without an `inverse`, leverages are NaN.
ResidualAnalysis analyse_residuals(const ModelRows& model, const Triangle* inverse,
                                   std::span<double* const> columns, std::size_t most_leaders,
                                   Team& team);

}  // namespace fastreg
