// Packs a block of rows into a panel of doubles. Types, strides, a formula's arithmetic, missing
// rows and bad values end here.
#pragma once

#include <span>
#include <vector>

#include "sums/calculator.hpp"

namespace fastreg {

// Where the input of so many rows lies, for fetching it early.
std::vector<Prefetch> plan_prefetches(const MatrixView& matrix, int rows = kBlockRows);

class Block {
 public:
  static constexpr int kNoSlot = -1;

  // One column of the panel. The order: the constant, the dense columns, the values of terms with
  // factors, then codes, weights and counts.
  struct Slot {
    ColumnView view;
    int reported_as = 0;  // BadValue's column
    bool pairs_with_next = false;
    double origin = 0;        // taken from 64-bit integers before they became doubles
    Range range{1, 1, true};  // over the rows that count, without the origin
    bool has_low = false;     // whether the low panel holds more of its values

    // The range with room for the low parts.
    Range reach() const {
      const double margin = has_low ? 0x1p-52 * magnitude(range) : 0;
      return {range.min - margin, range.max + margin, true};
    }
  };

  explicit Block(const MatrixView& matrix);

  // Forgets the origins, so that a chunk's sums do not depend on the chunk before it.
  void restart();

  // Loads up to kBlockRows rows, or throws BadValue. A row that does not count (one with a missing
  // value or a weight of 0) then holds NaN in every slot but the constant, as does the padding.
  void load(RowSpan rows, Ahead ahead = {});

  // Overwrites those rows and the padding in one column.
  void fill_unused(double* column, double value) const;

  double* operator[](int slot) const { return panel_[slot]; }
  // What doubles cannot hold of computed terms, and of long integers that have no origin. It is a
  // panel like the other, with zeros in the other slots, and null if no slot needs it.
  double* low(int slot) const { return has_low_ ? low_[slot] : nullptr; }
  const Slot& slot(int slot) const { return slots_[slot]; }
  int value_slot(std::size_t term) const { return value_slots_[term]; }  // 0 if it has no values
  int code_slot(std::size_t term) const { return summed_slots_ + static_cast<int>(term); }
  int summed_slots() const { return summed_slots_; }  // those before the codes
  int weight_slot() const { return weight_slot_; }
  int count_slot() const { return count_slot_; }

  int rows() const { return rows_; }
  int padded_rows() const { return padded(rows_); }
  std::span<const int> unused_rows() const { return {unused_, unused_ + unused_count_}; }
  std::int64_t observations() const { return observations_; }
  std::int64_t dropped() const { return dropped_; }

 private:
  int add_slot(const ColumnView& view, int reported_as);
  void load_slots(RowSpan rows, Ahead ahead);
  const char* problem_with(int slot, double value) const;
  bool looks_bad(int slot) const;
  [[noreturn]] void refuse(RowSpan rows) const;
  void find_unused_rows(RowSpan rows);
  void blank_unused_rows(int slot);
  void move_origin(int slot, RowSpan rows);
  void load_low_parts(int slot, RowSpan rows);
  void count_observations();

  const MatrixView& matrix_;
  const LoadKernels& kernels_;
  std::vector<Slot> slots_;
  std::vector<int> value_slots_;
  int summed_slots_ = 0, weight_slot_ = kNoSlot, count_slot_ = kNoSlot;
  Panel panel_, low_;
  Calculator calculator_;
  bool has_low_ = false;
  int rows_ = 0, unused_count_ = 0;
  int unused_[kBlockRows + 1];
  std::int64_t observations_ = 0, dropped_ = 0;
};

}  // namespace fastreg
