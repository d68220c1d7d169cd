// Penalised fits of the last column on the others, from the sums. They minimise
// RSS / 2n + penalty * (l1_ratio * |b|_1 + (1 - l1_ratio) * |b|^2 / 2), with n the total weight.
#pragma once

#include <optional>

#include "penalties/search.hpp"
#include "solve/slopes.hpp"

namespace fastreg {

struct PenaltyForm {
  double l1_ratio = 1;
  bool intercept = true;
  bool standardize = true;  // b belongs to columns over their standard deviations
  bool positive = false;    // no penalised slope is below 0
  std::vector<bool> free;   // for each slope, whether it goes unpenalised
};

// The intercept and the free columns are eliminated first, by the one solver, which also tells
// which columns they explain. Those get a slope of 0, and the search has the others.
class PenaltyPath {
 public:
  PenaltyPath(const Moments& moments, const PenaltyForm& form, Team& team);

  // The least penalty at which every penalised slope is 0. Ridge has none.
  double largest_penalty() const;

  // Quickest for penalties that fall in small steps.
  Slopes slopes(double penalty, Team& team);

 private:
  void choose_order();
  Quadratic reduced(const Moments& ordered, const RoundingFloor& floor, Team& team);

  const Moments& moments_;
  const PenaltyForm& form_;
  std::vector<int> order_;  // the constant, the free columns, the penalised ones, the response
  int first_penalised_ = 0;
  std::vector<double> deviations_;  // in the user's units, by the sums' own numbering
  Solution eliminated_;             // of the columns in that order
  std::vector<int> searched_;       // places in it
  std::vector<double> scales_;      // what turns a searched coefficient into its b, in y's units
  double weight_ = 0;
  int response_unit_ = 0;
  std::optional<Search> search_;
};

}  // namespace fastreg
