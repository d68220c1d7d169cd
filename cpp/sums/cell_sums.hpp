// Running sums for terms with factors. A row touches one cell per term, whatever the level count.
#pragma once

#include "state/moments.hpp"
#include "sums/block.hpp"

namespace fastreg {

class CellSums {
 public:
  explicit CellSums(const MatrixView& matrix, const Block& block);

  // The block's summed slots are shifted and scaled; its codes are as loaded.
  void add(const double* weights);

  // Fills in the cells' rows of `moments` and starts again from zero. `slots` describes the
  // block's summed slots, of which a cell takes after the one that holds its term's values.
  void move_to(Moments& moments, std::span<const ColumnState> slots);

 private:
  struct Term {
    int first_column, size, value_slot;
    std::vector<int> codes;
    std::vector<char> seen;
    DDArray with_slots;                 // [cell][slot]
    std::vector<DDArray> with_earlier;  // [earlier term][cell][its cell]
  };

  void add_pairs(Term& term, ConstDDSpan factors);

  const Block& block_;
  int dense_width_, row_width_;
  std::vector<Term> terms_;
  Panel factors_;  // weight times value: high part, low part, and zeros
};

}  // namespace fastreg
