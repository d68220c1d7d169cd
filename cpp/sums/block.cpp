#include "sums/block.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "core/precision.hpp"
#include "state/moments.hpp"

namespace fastreg {

Block::Block(const MatrixView& matrix)
    : matrix_(matrix), kernels_(kernel().load), calculator_(matrix) {
  slots_.reserve(matrix.dense_width() + 2 * matrix.cells.size() + 2);
  add_slot({}, 0);
  for (const ColumnView& column : matrix.dense) add_slot(column, static_cast<int>(slots_.size()));
  for (int j = 1; j + 1 < matrix.dense_width(); ++j) {
    slots_[j].pairs_with_next = are_neighbours(slots_[j].view, slots_[j + 1].view);
  }
  for (std::size_t t = 0; t < matrix.cells.size(); ++t) {
    const auto& values = matrix.cells[t].values;
    value_slots_.push_back(values ? add_slot(*values, matrix.first_column_of_term(t)) : 0);
  }
  summed_slots_ = static_cast<int>(slots_.size());
  for (std::size_t t = 0; t < matrix.cells.size(); ++t) {
    add_slot(matrix.cells[t].codes, matrix.first_column_of_term(t));
  }
  if (matrix.weights) weight_slot_ = add_slot(*matrix.weights, BadValue::kWeights);
  if (matrix.counts) count_slot_ = add_slot(*matrix.counts, BadValue::kCounts);
  // Sums by level read whole vectors across the columns, and so some beyond the last.
  const int columns = static_cast<int>(slots_.size()), spare = matrix.cells.empty() ? 0 : kPadding;
  panel_ = Panel(columns + spare);
  std::fill_n(panel_[columns], spare * kPanelStride, 0.0);
  for (int j = 1; j < summed_slots_; ++j) {
    const ColumnView& view = slots_[j].view;
    if (!view.program && (j < matrix.dense_width() || !is_long_integer(view.type))) continue;
    low_ = Panel(summed_slots_ + spare);
    std::fill_n(low_[0], (summed_slots_ + spare) * kPanelStride, 0.0);
    break;
  }
}

int Block::add_slot(const ColumnView& view, int reported_as) {
  slots_.push_back({view, reported_as});
  return static_cast<int>(slots_.size()) - 1;
}

void Block::restart() {
  for (Slot& slot : slots_) slot.origin = 0;
}

void Block::load(RowSpan rows, Ahead ahead) {
  const bool constant_is_whole = rows_ == kBlockRows && unused_count_ == 0;
  rows_ = static_cast<int>(rows.count);
  if (!constant_is_whole) std::fill_n(panel_[0], padded_rows(), 1.0);
  unused_count_ = 0;
  dropped_ = 0;
  load_slots(rows, ahead);

  bool all_count = true;
  for (int j = 1; j < std::ssize(slots_); ++j) {
    if (rows_ < padded_rows()) fill_unused(panel_[j], kNaN);
    const Range& range = slots_[j].range;
    if (range.finite && j < summed_slots_) continue;
    if (looks_bad(j)) refuse(rows);
    const bool is_weight = slots_[j].reported_as < 0;
    all_count = all_count && range.finite && (is_weight ? range.min > 0 : range.min >= 0);
  }
  if (!all_count) find_unused_rows(rows);
  count_observations();
  if (observations_ == 0) return;
  has_low_ = false;
  for (int j = 1; j < summed_slots_; ++j) {
    if (is_long_integer(slots_[j].view.type)) {
      j < matrix_.dense_width() ? move_origin(j, rows) : load_low_parts(j, rows);
    }
    if (!slots_[j].has_low) continue;
    fill_unused(low_[j], 0);
    has_low_ = true;
  }
}

void Block::load_slots(RowSpan rows, Ahead ahead) {
  Fetcher fetcher(ahead, static_cast<int>(slots_.size()) - 1);
  for (int j = 1; j < std::ssize(slots_); ++j) {
    Slot& slot = slots_[j];
    fetcher.turn();
    if (slot.pairs_with_next && !rows.index) {
      Range ranges[2];
      kernels_.load_pair(slot.view, rows, panel_[j], ranges);
      slot.range = ranges[0];
      slots_[++j].range = ranges[1];
      fetcher.turn();
    } else if (const Program* const program = slot.view.program) {
      const auto result = calculator_.run(*program, rows, slot.reported_as, {panel_[j], low_[j]});
      slot.range = result.range, slot.has_low = result.has_low;
    } else {
      slot.range = kernels_.load(slot.view, rows, slot.origin, panel_[j]);
    }
  }
}

void Block::fill_unused(double* column, double value) const {
  for (const int row : unused_rows()) column[row] = value;
  for (int row = rows_; row < padded_rows(); ++row) column[row] = value;
}

const char* Block::problem_with(int slot, double value) const {
  const bool is_weight = slots_[slot].reported_as < 0,
             is_code = slot >= summed_slots_ && !is_weight;
  if (std::isinf(value)) return "infinite";
  if (std::isnan(value) || (is_code && value < 0)) {
    return matrix_.refuse_missing ? "missing" : nullptr;
  }
  if (is_code && value >= matrix_.cells[slot - summed_slots_].size) return "code";
  if (is_weight && value < 0) return "negative";
  if (slot == count_slot_ && (value > kLargestCount || value != std::floor(value))) {
    return "fractional";
  }
  return nullptr;
}

// The range tells all but whether counts are whole. NaN is looked at later.
bool Block::looks_bad(int slot) const {
  const Range& range = slots_[slot].range;
  if (range.min > range.max) return false;
  return problem_with(slot, range.min) || problem_with(slot, range.max) ||
         (slot == count_slot_ && !kernels_.all_whole(panel_[slot], padded_rows()));
}

void Block::refuse(RowSpan rows) const {
  for (int row = 0; row < rows_; ++row) {
    for (int j = 1; j < std::ssize(slots_); ++j) {
      const char* problem = problem_with(j, panel_[j][row]);
      if (problem) throw BadValue(problem, slots_[j].reported_as, rows[row]);
    }
  }
  // Only another thread that writes to the input could lead here.
  throw BadValue("missing", 0, rows[0]);
}

void Block::find_unused_rows(RowSpan rows) {
  double missing[kBlockRows] = {};  // NaN where any slot has none
  for (int j = 1; j < std::ssize(slots_); ++j) {
    const double* values = panel_[j];
    if (!slots_[j].range.finite) {
      for (int row = 0; row < rows_; ++row) missing[row] += values[row] * 0;
    }
    if (j >= summed_slots_ && slots_[j].range.min < 0) {
      for (int row = 0; row < rows_; ++row) missing[row] += values[row] < 0 ? kNaN : 0;
    }
  }
  const auto collect = [&](auto is_unused) {
    unused_count_ = 0;
    for (int row = 0; row < rows_; ++row)
      unused_[unused_count_] = row, unused_count_ += is_unused(row);
  };
  collect([&](int row) { return std::isnan(missing[row]); });
  if (unused_count_ && matrix_.refuse_missing) refuse(rows);
  for (const int row : unused_rows()) {
    const double count = count_slot_ == kNoSlot ? 1 : panel_[count_slot_][row];
    dropped_ += std::isnan(count) ? 1 : static_cast<std::int64_t>(count);
  }

  for (const int slot : {weight_slot_, count_slot_}) {
    if (slot == kNoSlot || slots_[slot].range.min > 0) continue;
    for (int row = 0; row < rows_; ++row) missing[row] += panel_[slot][row] == 0 ? kNaN : 0;
    collect([&](int row) { return std::isnan(missing[row]); });
  }
  for (int j = 1; j < std::ssize(slots_); ++j) blank_unused_rows(j);
}

void Block::blank_unused_rows(int slot) {
  double* const values = panel_[slot];
  Range& range = slots_[slot].range;
  bool held_an_extreme = false;
  for (const int row : unused_rows()) {
    held_an_extreme |= values[row] <= range.min || values[row] >= range.max;
    values[row] = kNaN;
  }
  if (held_an_extreme) range = kernels_.scan(values, rows_);
}

// Integers beyond 2^53, such as times in nanoseconds, keep their last digits about a near origin.
void Block::move_origin(int j, RowSpan rows) {
  Slot& slot = slots_[j];
  const double size = magnitude(slot.range);
  if (size < 0x1p53 || slot.range.max - slot.range.min >= size) return;
  const double middle = slot.origin + (slot.range.min + slot.range.max) / 2;
  slot.origin = std::trunc(middle * 0x1p-32) * 0x1p32;
  slot.range = kernels_.load(slot.view, rows, slot.origin, panel_[j]);
  blank_unused_rows(j);
}

// The values of a term with factors can have no origin, since other levels' rows hold zeros.
void Block::load_low_parts(int j, RowSpan rows) {
  Slot& slot = slots_[j];
  if (slot.has_low) std::fill_n(low_[j], kBlockRows, 0.0);
  slot.has_low = magnitude(slot.range) >= 0x1p53;
  if (!slot.has_low) return;
  load_exactly(slot.view, rows, {panel_[j], low_[j]});
  fill_unused(panel_[j], kNaN);
}

void Block::count_observations() {
  observations_ = rows_ - unused_count_;
  if (count_slot_ == kNoSlot) return;
  observations_ = 0;
  for (int row = 0; row < rows_; ++row) {
    const double count = panel_[count_slot_][row];
    if (count > 0) observations_ += static_cast<std::int64_t>(count);
  }
}

std::vector<Prefetch> plan_prefetches(const MatrixView& matrix, int rows) {
  std::vector<ColumnView> views;
  std::unordered_set<const char*> known;
  matrix.for_each_term([&](const ColumnView& term) {
    for (const ColumnView& view :
         term.program ? std::span(term.program->inputs) : std::span(&term, 1)) {
      if (known.insert(view.data).second) views.push_back(view);
    }
  });
  for (const CellsView& term : matrix.cells) views.push_back(term.codes);
  if (matrix.weights) views.push_back(*matrix.weights);
  if (matrix.counts) views.push_back(*matrix.counts);

  constexpr std::ptrdiff_t kLineBytes = 64;
  std::vector<Prefetch> pieces;
  for (std::size_t first = 0, end; first < views.size(); first = end) {
    // Columns of one row-major array share their rows' memory.
    const ColumnView& view = views[first];
    const auto address = reinterpret_cast<std::uintptr_t>(view.data);
    const std::ptrdiff_t step = std::abs(view.stride);
    for (end = first + 1; end < views.size() && views[end].stride == view.stride; ++end) {
      const auto other = reinterpret_cast<std::uintptr_t>(views[end].data);
      if (std::max(address, other) - std::min(address, other) >= std::size_t(step)) break;
    }
    // Of a row that is mostly skipped, fetching it all would cost more than it saves.
    if (step > 2 * (kLineBytes + std::ptrdiff_t(end - first) * view.item_size)) continue;
    const std::uintptr_t start = address - (view.stride < 0 ? rows * step : 0);
    for (std::ptrdiff_t offset = 0; offset < rows * step; offset += rows * sizeof(double)) {
      pieces.push_back({start + offset, view.stride});
    }
  }
  return pieces;
}

}  // namespace fastreg
