// The results of many fits, a row for each.
#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "solve/cholesky.hpp"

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
  kNeedsCentring,
};

// How each state becomes a fit.
struct Arrangement {
  // Of the state: the constant, the predictors in the order of solving, then the response.
  std::vector<int> columns;
  std::vector<int> places;          // of each coefficient in a row of the table
  std::vector<bool> is_level;       // by column of the state: whether it has a factor or a boolean
  std::vector<Monomial> monomials;  // as Moments has them
};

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
  FitTable(const FitArrays& arrays, bool intercept, Arrangement arrangement);

  const FitArrays& arrays() const { return arrays_; }
  bool intercept() const { return intercept_; }
  const Arrangement& arrangement() const { return arrangement_; }

  // The sums of all the fits' rows, which are asked for only if a fit has a redundant level.
  void set_whole(std::function<Moments()> whole) { whole_ = std::move(whole); }

  // Through the one solver, which takes every case.
  void fit(std::int64_t row, const Moments& moments, Team& team);
  void leave_blank(std::int64_t row, std::int64_t observations, Status status);

  // Fills every row, each from its own state.
  void fit_all(std::span<const Moments> states, Team& team);

 private:
  struct Part {
    Solution solution;
    std::vector<int> columns, places;  // of the arrangement, less the levels that the rows lack
  };

  Part solve_part(const Moments& moments, Team& team) const;
  bool is_kept_overall(int column, Team& team);
  void blank_confounded(std::int64_t row, const Part& part, int column);

  FitArrays arrays_;
  bool intercept_;
  Arrangement arrangement_;
  std::function<Moments()> whole_;
  std::mutex mutex_;
  std::vector<bool> kept_overall_;  // by column of the state
};

}  // namespace fastreg
