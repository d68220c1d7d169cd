// Running cross-products of a panel's columns, kept in the order of the kernel's tiles.
#pragma once

#include "core/team.hpp"
#include "sums/block.hpp"

namespace fastreg {

class DenseSums {
 public:
  DenseSums(int width, bool plain, bool weighted);

  // Chooses how many rows the kernel sums in one go, before it adds them to the totals.
  void expect_rows(std::int64_t rows);

  // `bounds` holds the size of each column. It comes back as what bounds the weighted products.
  void add(const Block& block, const double* weights, double* bounds, Ahead ahead, Team& team);

  int stretch_rows() const { return stretch_rows_; }

  // kSimpleRows rows of [1, x, y], in place.
  void add_simple(const double* x, const double* y, const double* shifts, const double* bounds);

  // Writes the sums to the first rows of `sums` and starts again from zero.
  void move_to(Triangle& sums);

 private:
  void multiply(Products job, Team& team);

  const ProductKernels& kernels_;
  int width_;
  bool plain_;
  int stretch_rows_ = kBlockRows;
  std::vector<Tile> tiles_;
  DDArray totals_;
  Panel weighted_, weighted_low_;
};

}  // namespace fastreg
