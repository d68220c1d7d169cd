#include "sums/cell_sums.hpp"

#include <algorithm>
#include <cstring>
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
                      matrix.cells[t].codes, std::vector<int>(kBlockRows), std::vector<char>(size),
                      AlignedDDArray(size * row_width_), std::move(with_earlier)});
  }
}

void CellSums::add(const double* weights) {
  const int count = block_.padded_rows();
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    double* const codes = block_[block_.code_slot(t)];
    block_.fill_unused(codes, -1);
    std::copy_n(codes, count, terms_[t].codes.data());
  }
  scatter({block_[0], block_.low(0)}, weights, count);
}

bool CellSums::load_codes(RowSpan rows) {
  for (Term& term : terms_) {
    const Range range = kernel().load.load(term.view, rows, 0, factors_[0]);
    if (!range.finite || range.min < 0 || range.max >= term.size) return false;
    std::copy_n(factors_[0], kBlockRows, term.codes.data());
  }
  return true;
}

void CellSums::scatter(ConstDDSpan panel, const double* weights, int count) {
  const ProductKernels& kernels = kernel().products;
  for (Term& term : terms_) {
    const int* const cells = term.codes.data();
    char* const seen = term.seen.data();
    if (std::memchr(seen, false, term.size)) {
      for (int r = 0; r < count; ++r) {
        if (cells[r] >= 0) seen[cells[r]] = true;
      }
    }

    const double* const values = term.value_slot ? block_[term.value_slot] : nullptr;
    const double* const low = block_.low(term.value_slot);
    ConstDDSpan factors{values ? values : weights, low ? low : factors_[2]};
    if (values && weights) {
      kernels.weigh(values, weights, count, factors_[0], factors_[1]);
      for (int r = 0; low && r < count; ++r) factors_[1][r] += weights[r] * low[r];
      factors = {factors_[0], factors_[1]};
    }
    kernels.scatter(panel, row_width_, cells, factors, count, term.with_slots.data());
    if ((term.rough_rows += count) >= 64 * term.size) renormalise(term);
    add_pairs(term, factors, count);
  }
}

void CellSums::renormalise(Term& term) {
  const DDSpan table = term.with_slots.data();
  for (std::size_t i = 0, n = term.with_slots.size(); i < n; ++i) {
    table.set(i, scalar::two_sum(table.hi[i], table.lo[i]));
  }
  term.rough_rows = 0;
}

void CellSums::add_pairs(Term& term, ConstDDSpan factors, int count) {
  for (std::size_t e = 0; e < term.with_earlier.size(); ++e) {
    const Term& earlier = terms_[e];
    const double* const low = block_.low(earlier.value_slot);
    const ConstDDSpan values{block_[earlier.value_slot], low ? low : factors_[2]};
    const DDSpan table = term.with_earlier[e].data();
    for (int r = 0; r < count; ++r) {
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
    renormalise(term);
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
