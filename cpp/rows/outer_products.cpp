#include "rows/outer_products.hpp"

#include "kernels/linear_algebra.hpp"

namespace fastreg {

OuterProducts::OuterProducts(int size, std::vector<int> dense, Team& team)
    : dense_(std::move(dense)),
      team_(team),
      sums_(size),
      high_(static_cast<int>(dense_.size())),
      low_(static_cast<int>(dense_.size())) {}

void OuterProducts::add_entry(int i, int j, DD value) {
  sums_.row(std::max(i, j)).set(std::min(i, j), sums_.symmetric(i, j) + value);
}

void OuterProducts::add(std::span<const DD> dense, std::span<const CellScore> cells, double times) {
  for (int i = 0; i < std::ssize(dense); ++i) {
    const DD value = times == 1 ? dense[i] : dense[i] * DD{std::sqrt(times)};
    high_[i][waiting_] = value.hi, low_[i][waiting_] = value.lo;
  }
  if (++waiting_ == kBlockRows) flush();
  if (cells.empty()) return;
  if (cells.size() > 64) team_.checkpoint();
  const DD repeats = scalar::two_product(std::sqrt(times), std::sqrt(times));
  for (std::size_t c = 0; c < cells.size(); ++c) {
    const int column = cells[c].column;
    const DD value = cells[c].value * repeats;
    for (std::size_t i = 0; i < dense.size(); ++i) add_entry(column, dense_[i], value * dense[i]);
    for (std::size_t d = 0; d <= c; ++d) add_entry(column, cells[d].column, value * cells[d].value);
  }
}

void OuterProducts::flush() {
  for (int i = 0; i < std::ssize(dense_); ++i) {
    if (i % 64 == 0) team_.checkpoint();
    for (int j = 0; j <= i; ++j) {
      add_entry(dense_[i], dense_[j], dot({high_[i], low_[i]}, {high_[j], low_[j]}, waiting_));
    }
  }
  waiting_ = 0;
}

Triangle OuterProducts::total() && {
  flush();
  return std::move(sums_);
}

}  // namespace fastreg
