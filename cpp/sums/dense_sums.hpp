// Running cross-products of a panel's columns, kept in the order of the kernel's tiles.
#pragma once

#include "core/team.hpp"
#include "sums/block.hpp"

namespace fastreg {

class DenseSums {
 public:
  // The columns from `paired` on are multiplied only by those before it, and by themselves.
  DenseSums(int width, int paired, bool plain, bool weighted);

  // Chooses how many rows the kernel sums in one go, before it adds them to the totals.
  void expect_rows(std::int64_t rows);

  // `bounds` holds the size of each column. It comes back as what bounds the weighted products.
  // The panel's low parts may be null. Plain sums take none of those, nor bounds or weights.
  void add(ConstDDSpan panel, int padded_rows, const double* weights, double* bounds, Ahead ahead,
           Team& team);

  int stretch_rows() const { return stretch_rows_; }

  // Takes out the plain sums with the first column, and leaves zeros for them.
  void move_first_column(DDSpan out);

  void clear();

  // Writes the sums to the first rows of `sums` and starts again from zero.
  void move_to(Triangle& sums);

 private:
  void settle();
  void multiply(Products job, Team& team);

  const ProductKernels& kernels_;
  int width_;
  bool plain_;
  int stretch_rows_ = kBlockRows;
  std::vector<Tile> tiles_;
  DDArray totals_;
  AlignedArray recent_;  // plain sums of a few stretches, before they join the totals
  int recent_stretches_ = 0;
  Panel weighted_, weighted_low_;
};

// For the likelihood. `counts` may be null, and no weight is under `least`.
double sum_of_log_weights(const double* weights, const double* counts, int padded_rows,
                          double least);

}  // namespace fastreg
