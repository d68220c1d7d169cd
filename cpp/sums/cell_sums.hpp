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

  // The same for a whole block from elsewhere, with no weights and no terms with values. The first
  // step says whether every code is in range. The low parts may be null.
  bool load_codes(RowSpan rows);
  void add_panel(ConstDDSpan panel) { scatter(panel, nullptr, kBlockRows); }

  // Fills in the cells' rows of `moments` and starts again from zero. `slots` describes the
  // block's summed slots, of which a cell takes after the one that holds its term's values.
  void move_to(Moments& moments, std::span<const ColumnState> slots);

 private:
  struct Term {
    int first_column, size, value_slot;
    ColumnView view;  // of its codes
    std::vector<int> codes;
    std::vector<char> seen;
    AlignedDDArray with_slots;          // [cell][slot]
    std::vector<DDArray> with_earlier;  // [earlier term][cell][its cell]
    int rough_rows = 0;                 // since with_slots was renormalised
  };

  void scatter(ConstDDSpan panel, const double* weights, int padded_rows);
  void add_pairs(Term& term, ConstDDSpan factors, int padded_rows);
  static void renormalise(Term& term);

  const Block& block_;
  int dense_width_, row_width_;
  std::vector<Term> terms_;
  Panel factors_;  // weight times value: high part, low part, and zeros
};

}  // namespace fastreg
