#include "rows/column_sums.hpp"

#include "rows/evaluator.hpp"

namespace fastreg {
namespace {

constexpr std::int64_t kMostParts = 64;
constexpr int kScratchColumns = 5;

// In separate lanes, which compilers vectorise. The rows are a multiple of kPadding.
DD sum_of(ConstDDSpan terms, int rows) {
  double high[kPadding] = {}, low[kPadding] = {};
  for (int r = 0; r < rows; r += kPadding) {
    for (int lane = 0; lane < kPadding; ++lane) {
      const DD sum = scalar::two_sum(high[lane], terms.hi[r + lane]);
      high[lane] = sum.hi, low[lane] += sum.lo + terms.lo[r + lane];
    }
  }
  DD total;
  for (int lane = 0; lane < kPadding; ++lane) {
    const DD sum = scalar::two_sum(total.hi, high[lane]);
    total = {sum.hi, total.lo + (sum.lo + low[lane])};
  }
  return total;
}

class ColumnSummer {
 public:
  ColumnSummer(const MatrixView& matrix, DDSpan sums)
      : matrix_(matrix), block_(matrix), prefetches_(plan_prefetches(matrix)), sums_(sums) {
    std::fill_n(scratch_[0], kScratchColumns * kPanelStride, 0.0);
  }

  void add(RowSpan rows) {
    block_.load(rows, {prefetches_, rows.first + kBlockRows});
    if (block_.observations() == 0) return;
    const DD total = weigh();
    sums_.set(0, sums_[0] + total);
    for (int j = 1; j < matrix_.dense_width() - matrix_.responses; ++j) {
      const DD sum = sum_of(terms_of(j), block_.padded_rows());
      sums_.set(j, add_product(sums_[j] + sum, total, {block_.slot(j).origin}));
    }
    for (int term = 0; term < std::ssize(matrix_.cells); ++term) add_cells(term);
  }

 private:
  // Returns their sum. A row that does not count weighs 0.
  DD weigh() {
    const int rows = block_.rows(), weight = block_.weight_slot(), count = block_.count_slot();
    is_weighted_ = weight != Block::kNoSlot || count != Block::kNoSlot;
    const double *const w = block_[std::max(weight, 0)], *const n = block_[std::max(count, 0)];
    if (weight != Block::kNoSlot && count != Block::kNoSlot) {
      for (int r = 0; r < rows; ++r) weights_.set(r, scalar::two_product(w[r], n[r]));
      block_.fill_unused(weights_.lo, 0);
    } else if (is_weighted_ || !matrix_.cells.empty()) {
      std::copy_n(weight == Block::kNoSlot ? n : w, rows, weights_.hi);
    }
    block_.fill_unused(weights_.hi, 0);
    if (!is_weighted_) return {static_cast<double>(block_.observations())};
    return sum_of(weights_, block_.padded_rows());
  }

  // A slot's values times the weights.
  ConstDDSpan terms_of(int slot) const {
    if (slot == 0) return weights_;
    block_.fill_unused(block_[slot], 0);
    const ConstDDSpan values{block_[slot], block_.slot(slot).has_low ? block_.low(slot) : zeros_};
    if (!is_weighted_) return values;
    kernel().terms.multiply(values, weights_, block_.padded_rows(), products_);
    return products_;
  }

  void add_cells(int term) {
    const int slot = block_.value_slot(term), rows = block_.rows();
    double* const codes = block_[block_.code_slot(term)];
    block_.fill_unused(codes, 0);
    const DDSpan cells = sums_ + matrix_.first_column_of_term(term);
    if (!slot && !is_weighted_) {  // counts need no low part
      for (int r = 0; r < rows; ++r) cells.hi[static_cast<int>(codes[r])] += weights_.hi[r];
      return;
    }
    const ConstDDSpan terms = terms_of(slot);
    for (int r = 0; r < rows; ++r) {
      const int cell = static_cast<int>(codes[r]);
      const DD sum = scalar::two_sum(cells.hi[cell], terms.hi[r]);
      cells.hi[cell] = sum.hi, cells.lo[cell] += sum.lo + terms.lo[r];
    }
  }

  const MatrixView& matrix_;
  Block block_;
  const std::vector<Prefetch> prefetches_;
  const DDSpan sums_;
  Panel scratch_{kScratchColumns};
  const DDSpan weights_{scratch_[0], scratch_[1]}, products_{scratch_[2], scratch_[3]};
  const double* const zeros_ = scratch_[4];
  bool is_weighted_ = false;
};

void to_days(const MatrixView& matrix, DDSpan sums) {
  const auto divide = [&](const ColumnView& view, int first, int count) {
    for (int j = first; view.ticks_per_day != 0 && j < first + count; ++j) {
      sums.set(j, sums[j] / DD{view.ticks_per_day});
    }
  };
  for (int j = 1; j < matrix.dense_width(); ++j) divide(matrix.dense[j - 1], j, 1);
  for (int term = 0; term < std::ssize(matrix.cells); ++term) {
    const CellsView& cells = matrix.cells[term];
    if (cells.values) divide(*cells.values, matrix.first_column_of_term(term), cells.size);
  }
}

}  // namespace

DDArray column_sums(const MatrixView& matrix, Team& team) {
  const RowSpan all{0, matrix.rows};
  const std::int64_t size = (task_count(all) / kMostParts + 1) * kTaskRows;
  std::vector<DDArray> parts((all.count + size - 1) / size, DDArray(matrix.width()));
  team.run(std::ssize(parts), team.workers(std::ssize(parts)), [&](std::int64_t task, int) {
    ColumnSummer summer(matrix, parts[task].data());
    const RowSpan part = all.part(task * size, size);
    for (std::int64_t done = 0; done < part.count; done += kBlockRows) {
      if (done % kTaskRows == 0) team.checkpoint();
      summer.add(part.part(done, kBlockRows));
    }
  });
  DDArray total(matrix.width());
  const DDSpan sums = total.data();
  for (const DDArray& part : parts) {
    for (int j = 0; j < matrix.width(); ++j) sums.set(j, sums[j] + part.data()[j]);
  }
  to_days(matrix, sums);
  return total;
}

}  // namespace fastreg
