// Numbers by level of some effects, and by column.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/large_array.hpp"
#include "core/team.hpp"
#include "kernels/level_kernels.hpp"

namespace fastreg {

constexpr int kMaxEffects = 32;

// The levels of all the effects in one sequence. The effect with the most levels leads it.
class Levels {
 public:
  // Throws std::invalid_argument past the limits.
  explicit Levels(std::vector<std::int64_t> sizes = {0});

  int effects() const { return static_cast<int>(sizes_.size()); }
  int lead() const { return lead_; }
  const std::vector<std::int64_t>& sizes() const { return sizes_; }
  std::int64_t size(int effect) const { return sizes_[effect]; }
  std::int64_t first(int effect) const { return firsts_[effect]; }
  std::int64_t total() const { return total_; }
  std::int64_t leading() const { return sizes_[lead_]; }
  std::int64_t others() const { return total_ - leading(); }
  // The effect that is the k-th of those that do not lead.
  int other(int k) const { return k + (k >= lead_); }

 private:
  std::vector<std::int64_t> sizes_, firsts_;
  std::int64_t total_ = 0;
  int lead_ = 0;
};

// Each group of four columns lies apart, a row after another.
class Table {
 public:
  explicit Table(std::int64_t rows = 0, int width = 0)
      : rows_(rows), width_(width), quads_(rows * groups()) {}

  std::int64_t rows() const { return rows_; }
  int width() const { return width_; }
  int groups() const { return (width_ + kQuad - 1) / kQuad; }
  DDQuad* group(int g) { return quads_.data() + g * rows_; }
  const DDQuad* group(int g) const { return quads_.data() + g * rows_; }

  DD at(std::int64_t row, int column) const { return group(column / kQuad)[row][column % kQuad]; }
  void set(std::int64_t row, int column, DD value) {
    group(column / kQuad)[row].set(column % kQuad, value);
  }
  void add(std::int64_t row, int column, DD value) { set(row, column, at(row, column) + value); }

 private:
  std::int64_t rows_;
  int width_;
  LargeArray<DDQuad> quads_;
};

// sums(i, j) -= the sum over a's rows of a_i * b_j. They are b's rows from `first` on.
void subtract_products(const Table& a, const Table& b, std::int64_t first, Triangle& sums,
                       Team& team);

}  // namespace fastreg
