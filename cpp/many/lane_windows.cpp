#include "many/lane_windows.hpp"

#include <algorithm>
#include <numeric>

#include "core/precision.hpp"

namespace fastreg {
namespace {

constexpr int kWidest = 64;

}  // namespace

// Puts the block's rows in one lane of a column, and zeros around them.
template <class ValueOf>
void LaneWindows::spread(int column, int lane, int first, ValueOf value_of) {
  const int step = width_ * lanes_, rows = block_.rows();
  double* const out = &values_[column * lanes_ + lane];
  for (int place = 0; place < first; ++place) out[place * step] = 0;
  for (int r = 0; r < rows; ++r) out[(first + r) * step] = value_of(r);
  for (int place = first + rows; place < 2 * length_; ++place) out[place * step] = 0;
}

bool LaneWindows::takes(const RollingJob& job) {
  if (!job.matrix.cells.empty() || job.overall.count == 0) return false;
  const Arrangement& arrangement = job.table.arrangement();
  return LaneSolver::takes(job.table) && std::ssize(arrangement.columns) == job.matrix.width() &&
         std::ranges::is_sorted(arrangement.columns) && job.matrix.width() <= kWidest;
}

LaneWindows::LaneWindows(const RollingJob& job)
    : job_(job),
      solver_(job.table),
      block_(job.matrix),
      width_(job.matrix.width()),
      length_(job.segments.length()),
      lanes_(solver_.lanes()),
      values_(2 * length_ * width_ * lanes_),
      counts_(2 * length_ * lanes_),
      ticks_(width_, 1.0),
      shifts_(width_),
      exponents_(width_),
      suffixes_(length_ * solver_.triangle_size()),
      prefix_(solver_.triangle_size()) {
  for (int j = 1; j < width_; ++j) {
    if (const double ticks = job.matrix.dense[j - 1].ticks_per_day) ticks_[j] = ticks;
  }
}

void LaneWindows::fit(std::span<PendingWindows> batch) {
  std::int64_t counts[kPadding];
  bool usable[kPadding];
  for (int lane = 0; lane < std::ssize(batch); ++lane) {
    usable[lane] = load(lane, batch[lane]);
    counts[lane] = batch[lane].core.count;
    for (int i = 0; i < length_; ++i) counts[lane] += counts_[i * lanes_ + lane];
  }
  const auto add_row = kernel().many.add_row;
  const auto values = [&](int place) { return &values_[place * width_ * lanes_]; };
  const auto suffix = [&](int i) { return suffixes_.data() + i * solver_.triangle_size(); };
  const auto with_head = [&](int i) -> ConstDDSpan {
    return i + 1 == length_ ? solver_.sums() : suffix(i);
  };
  for (int i = length_ - 2; i >= 0; --i)
    add_row(width_, values(i + 1), with_head(i + 1), suffix(i));
  prefix_.zero();
  for (int i = 0; i < length_; ++i) {
    add_row(width_, values(length_ + i), prefix_.data(), prefix_.data());
    for (int lane = 0; lane < std::ssize(batch); ++lane) {
      counts[lane] += counts_[(length_ + i) * lanes_ + lane] - counts_[i * lanes_ + lane];
      solver_.set_count(lane, counts[lane]);
    }
    solver_.solve(with_head(i), prefix_.data());
    for (int lane = 0; lane < std::ssize(batch); ++lane) {
      const std::int64_t row = batch[lane].segment * length_ + i;
      if (row >= job_.matrix.rows || job_.skips(row, counts[lane])) continue;
      if (!usable[lane] || !solver_.record(lane, row)) batch[lane].rows.push_back(row);
    }
  }
}

// The head ends, and the segment starts, at the place `length_`.
bool LaneWindows::load(int lane, const PendingWindows& pending) {
  const RowSpan head = job_.segments.head(pending.segment);
  const RowSpan tail = job_.segments.rows(pending.segment);
  std::int64_t index[kBlockRows];
  std::iota(index, index + head.count, head.first);
  std::iota(index + head.count, index + head.count + tail.count, tail.first);
  const bool adjoin = head.first + head.count == tail.first;
  block_.restart();
  block_.load({adjoin ? head.first : 0, head.count + tail.count, adjoin ? nullptr : index});
  const int first = length_ - static_cast<int>(head.count);

  const bool any = block_.observations() > 0, intercept = job_.table.intercept();
  const auto range_of = [&](int slot) { return any ? block_.slot(slot).range : Range{0, 0, true}; };
  const ShiftScale weight =
      job_.matrix.weights ? ShiftScale::for_size(range_of(block_.weight_slot()).max) : ShiftScale{};
  load_weights(lane, first, weight.scale);
  exponents_[0] = weight.exponent / 2;
  bool usable = true;
  for (int j = 1; j < width_; ++j) {
    const Block::Slot& slot = block_.slot(j);
    const ShiftScale frame = intercept ? ShiftScale::for_range(range_of(j), slot.origin, 1)
                                       : ShiftScale::for_size(magnitude(range_of(j)));
    usable = usable && frame.origin == slot.origin;
    shifts_[j] = scalar::two_sum(frame.origin, frame.shift);
    exponents_[j] = frame.exponent + exponents_[0];
    block_.fill_unused(block_[j], frame.shift);
    spread(j, lane, first,
           [&, column = block_[j]](int r) { return (column[r] - frame.shift) * frame.scale; });
  }

  core_ = pending.core;
  core_.rebase(shifts_, exponents_);
  for (int j = 1; j < width_; ++j) {
    core_.columns[j].epsilon = job_.overall.columns[j].epsilon;
    // Computed terms, and integers this far apart, were rounded. Only a window of like spread may
    // overlook that.
    const Block::Slot& slot = block_.slot(j);
    const double size = magnitude(range_of(j));
    if (slot.has_low || (!is_float(slot.view.type) && size > 0x1p53)) {
      const double scaled = std::ldexp(size, exponents_[0] - exponents_[j]);
      core_.columns[j].noise += (slot.has_low ? 0x1p-70 : 0x1p-62) * scaled * scaled * weight_sum_;
    }
  }
  solver_.set(lane, core_, ticks_);
  return usable;
}

void LaneWindows::load_weights(int lane, int first, double scale) {
  double* const counts = block_[job_.matrix.counts ? block_.count_slot() : 0];
  const double* const weights = job_.matrix.weights ? block_[block_.weight_slot()] : nullptr;
  for (int place = 0; place < 2 * length_; ++place) counts_[place * lanes_ + lane] = 0;
  block_.fill_unused(counts, 0);
  weight_sum_ = 0;
  spread(0, lane, first, [&](int r) {
    counts_[(first + r) * lanes_ + lane] = static_cast<std::int64_t>(counts[r]);
    const double weight = weights && counts[r] > 0 ? weights[r] * scale * counts[r] : counts[r];
    weight_sum_ += weight;
    return weight;
  });
}

}  // namespace fastreg
