#include "sums/cell_sums.hpp"

#include <algorithm>
#include <utility>

namespace fastreg {

CellSums::CellSums(const MatrixView& matrix, const Block& block)
    : block_(block),
      dense_width_(matrix.dense_width()),
      row_width_((block.summed_slots() + kernel().lanes - 1) / kernel().lanes * kernel().lanes),
      factors_(3) {
  std::fill_n(factors_[2], kBlockRows, 0.0);
  for (std::size_t t = 0; t < matrix.cells.size(); ++t) {
    const std::size_t size = matrix.cells[t].size;
    std::vector<DDArray> with_earlier;
    for (const Term& earlier : terms_) with_earlier.emplace_back(size * earlier.size);
    terms_.push_back({matrix.first_column_of_term(t), matrix.cells[t].size, block.value_slot(t),
                      std::vector<int>(kBlockRows), std::vector<char>(size),
                      DDArray(size * row_width_), std::move(with_earlier)});
  }
}

void CellSums::add(const double* weights) {
  const ProductKernels& kernels = kernel().products;
  const int count = block_.padded_rows();
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    Term& term = terms_[t];
    double* const codes = block_[block_.code_slot(t)];
    block_.fill_unused(codes, -1);
    int* const cells = term.codes.data();
    char* const seen = term.seen.data();
    for (int r = 0; r < count; ++r) cells[r] = static_cast<int>(codes[r]);
    for (int r = 0; r < count; ++r) {
      if (cells[r] >= 0) seen[cells[r]] = true;
    }

    const double* const values = term.value_slot ? block_[term.value_slot] : nullptr;
    const double* const low = block_.low(term.value_slot);
    ConstDDSpan factors{values ? values : weights, low ? low : factors_[2]};
    if (values && weights) {
      kernels.weigh(values, weights, count, factors_[0], factors_[1]);
      for (int r = 0; low && r < count; ++r) factors_[1][r] += weights[r] * low[r];
      factors = {factors_[0], factors_[1]};
    }
    for (const double* const panel : {block_[0], block_.low(0)}) {
      if (panel) kernels.scatter(panel, row_width_, cells, factors, count, term.with_slots.data());
    }
    add_pairs(term, factors);
  }
}

void CellSums::add_pairs(Term& term, ConstDDSpan factors) {
  for (std::size_t e = 0; e < term.with_earlier.size(); ++e) {
    const Term& earlier = terms_[e];
    const double* const low = block_.low(earlier.value_slot);
    const ConstDDSpan values{block_[earlier.value_slot], low ? low : factors_[2]};
    const DDSpan table = term.with_earlier[e].data();
    for (int r = 0; r < block_.rows(); ++r) {
      if (term.codes[r] < 0) continue;
      const std::size_t at = std::size_t(term.codes[r]) * earlier.size + earlier.codes[r];
      if (!factors.hi && !earlier.value_slot) {
        table.hi[at] += 1;
      } else {
        table.set(at, add_product(table[at], factors.hi ? factors[r] : DD{1}, values[r]));
      }
    }
  }
}

void CellSums::move_to(Moments& moments, std::span<const ColumnState> slots) {
  for (Term& term : terms_) {
    for (int cell = 0; cell < term.size; ++cell) {
      if (!std::exchange(term.seen[cell], false)) continue;
      const int column = term.first_column + cell;
      moments.columns[column] = slots[term.value_slot];
      moments.columns[column].noise = 0;
      const DDSpan row = moments.sums.row(column);
      const DDSpan with_slots = term.with_slots.data() + std::size_t(cell) * row_width_;
      for (int j = 0; j < dense_width_; ++j) row.set(j, with_slots[j]);
      row.set(column, with_slots[term.value_slot]);
      for (std::size_t e = 0; e < term.with_earlier.size(); ++e) {
        const Term& earlier = terms_[e];
        const DDSpan pairs = term.with_earlier[e].data() + std::size_t(cell) * earlier.size;
        for (int other = 0; other < earlier.size; ++other) {
          row.set(earlier.first_column + other, pairs[other]);
        }
      }
    }
    term.with_slots.zero();
    for (DDArray& pairs : term.with_earlier) pairs.zero();
  }
}

}  // namespace fastreg
