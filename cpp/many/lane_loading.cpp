// Puts a segment's rows, weights and core in one lane.
#include <algorithm>
#include <numeric>

#include "core/precision.hpp"
#include "many/lane_windows.hpp"

namespace fastreg {

// Puts the block's rows at their places, and zeros around them.
template <class ValueOf>
void LaneWindows::spread(double* out, int step, ValueOf value_of) const {
  const int rows = block_.rows(), first = first_, stop = head_ + tail_;
  for (int place = 0; place < first; ++place) out[place * step] = 0;
  for (int r = 0; r < rows; ++r) out[(first + r) * step] = value_of(r);
  for (int place = first + rows; place < stop; ++place) out[place * step] = 0;
}

void LaneWindows::load(int lane, const Segment& segment) {
  const Stretch head = segment.head(), tail = segment.tail();
  std::int64_t index[kBlockRows];
  const bool adjoin = head.stop == tail.start;
  if (!adjoin) {
    std::iota(index, index + head.size(), head.start);
    std::iota(index + head.size(), index + head.size() + tail.size(), tail.start);
  }
  block_.restart();
  block_.load({adjoin ? head.start : 0, head.size() + tail.size(), adjoin ? nullptr : index});
  first_ = head_ - static_cast<int>(head.size());

  const bool any = block_.observations() > 0;
  const auto range_of = [&](int slot) { return any ? block_.slot(slot).range : Range{0, 0, true}; };
  const ShiftScale weight =
      matrix_.weights ? ShiftScale::for_size(range_of(block_.weight_slot()).max) : ShiftScale{};
  load_weights(lane, segment, weight.scale);
  std::ranges::fill(exponents_, weight.exponent / 2);
  Lane& state = states_[lane];
  state.is_usable = true, state.is_in_range.reset(), state.next = 0;
  for (int i = 1; i < width_; ++i) {
    const auto [slot, term, cell] = sources_[i];
    const double origin = block_.slot(slot).origin;
    const ShiftScale frame = intercept_ && term < 0
                                 ? ShiftScale::for_range(range_of(slot), origin, 1)
                                 : ShiftScale::for_size(magnitude(range_of(slot)));
    state.is_usable = state.is_usable && frame.origin == origin;
    if (frame.exponent > 0) state.is_in_range = false;
    shifts_[columns_[i]] = scalar::two_sum(frame.origin, frame.shift);
    exponents_[columns_[i]] += frame.exponent;
    double *const out = &values_[i * lanes_ + lane], *const column = block_[slot];
    if (term < 0) {
      block_.fill_unused(column, frame.shift);
      spread(out, width_ * lanes_, [&](int r) { return (column[r] - frame.shift) * frame.scale; });
    } else {
      const double *const codes = block_[block_.code_slot(term)], code = cell;
      spread(out, width_ * lanes_,
             [&](int r) { return codes[r] == code ? column[r] * frame.scale : 0; });
    }
  }

  Moments& core = state.core;
  if (segment.sums.rows.width() > 0) {
    core = segment.sums.rows;
    for (const int j : columns_) {
      const ColumnState& column = core.columns[j];
      const bool is_zero =
          !(column.min < column.max) && !(column.min < shifts_[j]) && !(shifts_[j] < column.min);
      const double square = core.sums.row(j).hi[j];
      const bool is_faint = square <= 0
                                ? column.min < column.max || column.shift.hi != column.min.hi
                                : std::ilogb(square) + 2 * (column.exponent - exponents_[j]) < -400;
      if (column.seen() && !is_zero && is_faint) state.is_in_range = false;
    }
    core.rebase(shifts_, exponents_);
  } else {
    if (core.count != 0 || core.width() != matrix_.width()) core = Moments(matrix_.width());
    for (int j = 0; j < core.width(); ++j) core.columns[j] = {shifts_[j], exponents_[j]};
  }
  for (int i = 1; i < width_; ++i) {
    const int j = columns_[i];
    core.columns[j].epsilon = overall_.columns[j].epsilon;
    // Computed terms, and integers this far apart, were rounded. Only a window of like spread may
    // overlook that.
    const Block::Slot& slot = block_.slot(sources_[i].slot);
    const double size = magnitude(range_of(sources_[i].slot));
    if (slot.has_low || (!is_float(slot.view.type) && size > 0x1p53)) {
      const double scaled = std::ldexp(size, exponents_[0] - exponents_[j]);
      core.columns[j].noise += (slot.has_low ? 0x1p-70 : 0x1p-62) * scaled * scaled * weight_sum_;
      if (size > 0x1p53) state.is_in_range = false;
    }
  }
  solver_.set(lane, core, ticks_);
  if (rows_.decay) {
    Moments squares = segment.sums.rows.width() > 0 ? segment.sums.squares : core;
    squares.rebase(shifts_, exponents_);
    solver_.place(lane, squares, core_squares_.data());
  }
  if (!matrix_.cells.empty()) load_cells(lane, segment);
}

void LaneWindows::load_weights(int lane, const Segment& segment, double scale) {
  double counts[kBlockRows + kPadding], decays[kBlockRows];
  std::copy_n(block_[matrix_.counts ? block_.count_slot() : 0], block_.rows(), counts);
  block_.fill_unused(counts, 0);
  const double* const weights = matrix_.weights ? block_[block_.weight_slot()] : nullptr;
  const auto weight = [&](int r) {
    return weights && counts[r] > 0 ? weights[r] * scale * counts[r] : counts[r];
  };
  double sum = 0;
  if (!rows_.decay) {
    spread(&sums_.weights[lane], lanes_, [&](int r) { return sum += weight(r), weight(r); });
    weight_sum_ = sum;
    return;
  }

  const Decay& decay = *rows_.decay;
  const std::int64_t anchor = decay.epoch_at(segment.tail().stop - 1).start;
  double* out = decays;
  for (auto [row, stop] : {segment.head(), segment.tail()}) {
    while (row < stop) {
      const Stretch epoch = decay.epoch_at(row);
      const double factor = std::exp2(-decay.age(epoch.start, anchor));
      for (; row < std::min(stop, epoch.stop); ++row) *out++ = decay.weights()[row] * factor;
    }
  }
  const auto decayed = [&](int r) { return weight(r) * decays[r]; };
  spread(&sums_.weights[lane], lanes_, [&](int r) { return sum += decayed(r), decayed(r); });
  spread(&squares_.weights[lane], lanes_, [&](int r) { return decayed(r) * decays[r]; });
  weight_sum_ = sum;

  // The masses of the tail's rows move up a place, to leave one for the core's.
  for (int power = 0; power < 2; ++power) {
    double* const masses = &masses_[power * lanes_ + lane];
    const int step = 2 * lanes_;
    spread(masses, step, [&](int r) { return counts[r] * decays[r] * (power ? decays[r] : 1); });
    for (int place = head_ + tail_; place > head_; --place) {
      masses[place * step] = masses[(place - 1) * step];
    }
    masses[head_ * step] = power ? segment.sums.square_mass : segment.sums.mass;
    for (int place = head_ - 1; place >= 0; --place)
      masses[place * step] += masses[(place + 1) * step];
  }
}

void LaneWindows::load_cells(int lane, const Segment& segment) {
  Lane& state = states_[lane];
  const int terms = static_cast<int>(matrix_.cells.size());
  const Stretch head = segment.head();
  const int in_head = static_cast<int>(head.size());
  state.last_seen.assign(matrix_.width(), -1);
  state.cells.assign(tail_ * terms, 0);
  for (int t = 0; t < terms; ++t) {
    const double* const codes = block_[block_.code_slot(t)];
    const int first = matrix_.first_column_of_term(t);
    for (int r = 0; r < block_.rows(); ++r) {
      const int cell = codes[r] >= 0 ? first + static_cast<int>(codes[r]) : 0;
      if (r < in_head) state.last_seen[cell] = head.start + r;
      if (r >= in_head) state.cells[(r - in_head) * terms + t] = cell;
    }
  }
}

}  // namespace fastreg
