// The results of many fits, a row for each.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "core/team.hpp"
#include "sums/moments.hpp"

namespace fastreg {

// The Python layer names these in the same order.
enum class Status : std::uint8_t {
  kOk,
  kWindowNotFull,
  kTooFewRows,
  kRedundant,
  kNoResidualDf,
  kConstantResponse,
  kExact,
  kAbsentLevels,
};

// How a state becomes a fit. With factors that depends on the levels that its rows have.
struct Arrangement {
  std::vector<int> columns;  // of the state: the constant, the predictors, the response
  std::vector<int> places;   // of each coefficient in a row of the table
};

// Gets the columns in which a state has seen a row.
using Arrange = std::function<Arrangement(const std::vector<bool>& seen)>;

struct FitArrays {
  std::int64_t fits = 0;
  int coefficients = 0;
  double *params, *errors, *r_squared, *residual_sd;
  std::int64_t *observations, *df_residual;
  Status* status;
};

// Threads may fill different rows at once.
class FitTable {
 public:
  FitTable(const FitArrays& arrays, bool intercept, Arrange arrange);

  const FitArrays& arrays() const { return arrays_; }
  bool intercept() const { return intercept_; }
  const Arrangement& arrangement_of(const Moments& moments);

  // Through the one solver, which takes every case.
  void fit(std::int64_t row, const Moments& moments, Team& team);
  void leave_blank(std::int64_t row, std::int64_t observations, Status status);

  // Fills every row, each from its own state.
  void fit_all(std::span<const Moments> states, Team& team);

 private:
  FitArrays arrays_;
  bool intercept_;
  Arrange arrange_;
  std::mutex mutex_;
  std::map<std::vector<bool>, Arrangement> arrangements_;
};

}  // namespace fastreg
