#include "sums/placing.hpp"

namespace fastreg {

Placement::Placement(const MatrixView& matrix, int column, DD shift, int exponent)
    : column_(column), shift_(shift), scale_(exponent) {
  if (column < matrix.dense_width()) return;
  column_ -= matrix.dense_width();
  for (term_ = 0; column_ >= matrix.cells[term_].size; ++term_) column_ -= matrix.cells[term_].size;
}

// Dates lose their shift as ticks, and only then become days.
void Placement::place(const Block& block, DDSpan out) const {
  if (column_ < 0) {
    for (int r = 0; r < whole_groups(block.rows()); ++r) out.set(r, {});
    return;
  }
  const int source = term_ < 0 ? column_ : block.value_slot(term_), rows = block.rows();
  const Block::Slot& slot = block.slot(source);
  DD shift = shift_, factor{scale_.second};
  if (const DD ticks{slot.view.ticks_per_day}; ticks.hi != 0) {
    shift = shift * ticks, factor = factor / ticks;
  }
  double* values = block[source];
  if (source == 0) std::fill_n(values = out.hi, rows, 1.0), block.fill_unused(values, kNaN);
  std::fill(values + rows, values + whole_groups(rows), kNaN);
  kernel().rows.place(values, DD{slot.origin} - shift, scale_.first, factor, whole_groups(rows),
                      out);
  if (const double* const low = slot.has_low ? block.low(source) : nullptr) {
    for (int r = 0; r < rows; ++r) out.set(r, out[r] + DD{low[r] * scale_.first} * factor);
  }
  if (term_ < 0) return;
  const double* const codes = block[block.code_slot(term_)];
  for (int r = 0; r < rows; ++r) {
    if (codes[r] >= 0 && codes[r] != column_) out.set(r, {});
  }
}

}  // namespace fastreg
