#include "sums/summer.hpp"

#include <utility>

#include "core/precision.hpp"

namespace fastreg {

Summer::Summer(const MatrixView& matrix, Team& team, bool prefetch)
    : matrix_(matrix),
      team_(team),
      pacer_(team, matrix.dense_width() + 2 * std::ssize(matrix.cells)),
      kernel_(kernel()),
      block_(matrix),
      sums_(matrix.dense_width(), matrix.paired_width(), false, matrix.weights || matrix.counts),
      columns_(block_.summed_slots()),
      bounds_(matrix.dense_width()) {
  if (prefetch) prefetches_ = plan_prefetches(matrix);
  if (!matrix.cells.empty()) cells_.emplace(matrix, block_);
}

Moments Summer::sum(RowSpan rows) {
  start(rows.index ? rows.count : matrix_.rows);
  add(rows);
  return finish();
}

void Summer::start(std::int64_t expected_rows) {
  // What a bad value may have left.
  if (has_frames_) flush();
  earlier_.reset(), dropped_ = 0;

  sums_.expect_rows(expected_rows);
  // Few rows get shorter stretches than it has.
  uses_narrow_ = sums_.stretch_rows() > 64 && NarrowSums::suits(matrix_);
  if (uses_narrow_)
    (narrow_ ? *narrow_ : narrow_.emplace(matrix_, cells_ ? &*cells_ : nullptr)).restart();
  block_.restart();
  for (int j = 0; j < block_.summed_slots(); ++j) {
    columns_[j] = {};
    columns_[j].largest_whole = precision_of(block_.slot(j).view.type).largest_whole;
  }
  weight_frame_ = {};
  has_frames_ = false;
}

void Summer::add(RowSpan rows) {
  for (std::int64_t done = 0, taken; done < rows.count; done += taken) {
    pacer_.step();
    taken =
        uses_narrow_ && has_frames_ ? narrow_->add(rows.part(done, rows.count), prefetches_) : 0;
    if (taken == 0) add_block(rows.part(done, taken = kBlockRows));
  }
}

Moments Summer::finish() {
  has_frames_ = false;
  if (!earlier_) return flush();
  earlier_->merge(flush());
  return std::move(*earlier_);
}

void Summer::add_block(RowSpan rows) {
  if (!load_block(rows)) return;
  const bool needs_frames = !frames_suit_block();
  if (needs_frames) {
    if (has_frames_) earlier_ ? earlier_->merge(flush()) : void(earlier_ = flush());
    choose_frames();
  }
  note_block();
  multiply_block();
  const bool sets_frames = uses_narrow_ && (needs_frames || narrow_->is_ready());
  const double per_square = noise_per_square(block_.padded_rows(), sums_.stretch_rows());
  for (int j = 0; j < matrix_.dense_width(); ++j) {
    Column& column = columns_[j];
    column.noise += per_square * bounds_[j] * bounds_[j];
    if (sets_frames && j > 0) narrow_->set_frame(j, column.frame, column.noise > 0);
  }
}

// Whether any row of it counts.
bool Summer::load_block(RowSpan rows) {
  // Each stage fetches a share of the next block, roughly by the time that it takes.
  ahead_ = {prefetches_, rows.first + kBlockRows};
  block_.load(rows, ahead_.take(6.0 / (10 + matrix_.dense_width())));
  dropped_ = add_counts(dropped_, block_.dropped());
  return block_.observations() > 0;
}

void Summer::note_block() {
  for (int j = 1; j < block_.summed_slots(); ++j) {
    const Block::Slot& slot = block_.slot(j);
    Column& column = columns_[j];
    column.min = std::min(column.min, slot.range.min);
    column.max = std::max(column.max, slot.range.max);
    if (column.epsilon != 0) continue;
    const Type type = slot.view.type;
    if (slot.has_low || magnitude(slot.range) > column.largest_whole ||
        (is_float(type) && !kernel_.load.all_whole(block_[j], block_.padded_rows()))) {
      column.epsilon = precision_of(type).epsilon;
    }
  }
}

// Counts are at most 2^53, which the ordinary range has room for.
double Summer::largest_weight() const {
  return matrix_.weights ? block_.slot(block_.weight_slot()).range.max : 1;
}

bool Summer::frames_suit_block() const {
  const double weight = largest_weight();
  if (!has_frames_ || !weight_frame_.suits({weight, weight, true}, 0)) return false;
  for (int j = 1; j < block_.summed_slots(); ++j) {
    if (!columns_[j].frame.suits(block_.slot(j).reach(), block_.slot(j).origin)) return false;
  }
  return true;
}

void Summer::choose_frames() {
  // A column that has once left its shift must show a marked offset to get another.
  const double spread = has_frames_ ? 0.125 : 1;
  for (int j = 1; j < block_.summed_slots(); ++j) {
    const Block::Slot& slot = block_.slot(j);
    ShiftScale& frame = columns_[j].frame;
    if (has_frames_ && frame.suits(slot.reach(), slot.origin)) continue;
    frame = j < matrix_.dense_width() ? ShiftScale::for_range(slot.reach(), slot.origin, spread)
                                      : ShiftScale::for_size(magnitude(slot.range));
  }
  weight_frame_ = ShiftScale::for_size(largest_weight());
  has_frames_ = true;
}

// The product of both kinds of weight, scaled, and 0 where a row does not count.
const double* Summer::prepare_weights() {
  const int rows = block_.padded_rows();
  double* const counts = matrix_.counts ? block_[block_.count_slot()] : nullptr;
  if (counts) block_.fill_unused(counts, 0);
  if (!matrix_.weights) return counts;

  double* const weights = block_[block_.weight_slot()];
  block_.fill_unused(weights, 1);
  const double least = block_.slot(block_.weight_slot()).range.min;
  log_weight_sum_ = log_weight_sum_ + DD{sum_of_log_weights(weights, counts, rows, least)};
  block_.fill_unused(weights, 0);
  if (weight_frame_.changes_values()) {
    kernel_.load.shift_and_scale(weights, rows, 0, weight_frame_.scale);
  }
  for (int r = 0; counts && r < rows; ++r) weights[r] *= counts[r];
  return weights;
}

void Summer::multiply_block() {
  const int padded_rows = block_.padded_rows();
  block_.fill_unused(block_[0], 0);
  bounds_[0] = 1;
  for (int j = 1; j < block_.summed_slots(); ++j) {
    const ShiftScale& frame = columns_[j].frame;
    if (frame.changes_values() && block_.slot(j).has_low) {
      kernel_.terms.shift_and_scale({block_[j], block_.low(j)}, padded_rows, frame.shift,
                                    frame.scale);
      block_.fill_unused(block_.low(j), 0);
    } else if (frame.changes_values()) {
      kernel_.load.shift_and_scale(block_[j], padded_rows, frame.shift, frame.scale);
    }
    block_.fill_unused(block_[j], 0);
    if (j < matrix_.dense_width()) bounds_[j] = frame.size_of(block_.slot(j).reach());
  }
  const double* const weights = prepare_weights();
  sums_.add({block_[0], block_.low(0)}, padded_rows, weights, bounds_.data(), ahead_, team_);
  if (cells_) cells_->add(weights);
  count_ = add_counts(count_, block_.observations());
  rows_ += block_.rows();
}

// A lane's lost parts, each up to half the anchor's last place, are themselves summed in doubles.
double Summer::noise_per_square(int padded_rows, int stretch_rows) const {
  const double lane_rows = std::min(padded_rows, stretch_rows) / std::min(kernel_.lanes, 4);
  return 0x1p-106 * padded_rows * lane_rows * std::sqrt(lane_rows);
}

void Summer::collect_narrow(Moments& moments) {
  const double per_square = noise_per_square(kBlockRows, kBlockRows) / kBlockRows;
  for (int j = 1; j < matrix_.dense_width(); ++j) {
    const auto [range, has_fractions, squares] = narrow_->seen(j);
    Column& column = columns_[j];
    column.min = std::min(column.min, range.min), column.max = std::max(column.max, range.max);
    column.noise += per_square * squares;
    if (has_fractions || magnitude(range) > column.largest_whole) {
      column.epsilon = precision_of(block_.slot(j).view.type).epsilon;
    }
  }
  const std::int64_t rows = narrow_->rows();
  columns_[0].noise += per_square * static_cast<double>(rows);
  moments.count += rows, rows_ += rows;
  moments.sums.row(0).set(0, moments.sums.row(0)[0] + DD{static_cast<double>(rows)});
  narrow_->move_to(moments.sums);
}

Moments Summer::flush() {
  Moments moments(matrix_.width());
  moments.count = std::exchange(count_, 0);
  moments.dropped = std::exchange(dropped_, 0);
  moments.log_weight_sum = std::exchange(log_weight_sum_, {});
  if (moments.count == 0) return moments;

  sums_.move_to(moments.sums);
  if (uses_narrow_ && narrow_->rows() > 0) collect_narrow(moments);
  columns_[0].min = columns_[0].max = 1;
  std::vector<ColumnState> slots(columns_.size());
  for (std::size_t j = 0; j < slots.size(); ++j) {
    Column& column = columns_[j];
    const ShiftScale& frame = column.frame;
    slots[j] = {scalar::two_sum(frame.origin, frame.shift),
                frame.exponent + weight_frame_.exponent / 2,
                column.epsilon,
                std::exchange(column.noise, 0),
                scalar::two_sum(frame.origin, std::exchange(column.min, kInfinity)),
                scalar::two_sum(frame.origin, std::exchange(column.max, -kInfinity))};
  }
  std::copy_n(slots.begin(), matrix_.dense_width(), moments.columns.begin());
  if (cells_) cells_->move_to(moments, slots);

  // The totals round once a stretch, and those of cells once a row.
  const double rows = static_cast<double>(std::exchange(rows_, 0));
  moments.note_roundings(cells_ ? rows : rows / sums_.stretch_rows());
  return moments;
}

void convert_dates(const MatrixView& matrix, Moments& moments) {
  for (int j = 1; j < matrix.dense_width(); ++j) {
    const double ticks = matrix.dense[j - 1].ticks_per_day;
    if (ticks != 0 && ticks != 1) moments.divide_column(j, ticks);
  }
  for (std::size_t t = 0; t < matrix.cells.size(); ++t) {
    const CellsView& term = matrix.cells[t];
    if (!term.values || term.values->ticks_per_day == 0) continue;
    for (int cell = 0; cell < term.size; ++cell) {
      moments.divide_column(matrix.first_column_of_term(t) + cell, term.values->ticks_per_day);
    }
  }
}

}  // namespace fastreg
