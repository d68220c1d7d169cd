// Sums of the outer products of scores, which are full in some columns and sparse in the others.
#pragma once

#include "rows/evaluator.hpp"

namespace fastreg {

// A part of a sum of scores that lies in a column of a term with factors.
struct CellScore {
  int column;
  DD value;
};

// Scores are not rounded to doubles, which would cost digits on correlated columns.
class OuterProducts {
 public:
  OuterProducts(int size, std::vector<int> dense, Team& team);

  void add(std::span<const DD> dense, std::span<const CellScore> cells, double times = 1);
  Triangle total() &&;

 private:
  void flush();
  void add_entry(int i, int j, DD value);

  std::vector<int> dense_;
  Team& team_;
  Triangle sums_;
  Panel high_, low_;
  int waiting_ = 0;
};

}  // namespace fastreg
