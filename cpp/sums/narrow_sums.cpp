#include "sums/narrow_sums.hpp"

#include <numeric>

namespace fastreg {
namespace {

// The constant comes first, and Staging needs one to spare. Sums by level read whole vectors.
constexpr int kPanelColumns = kMostNarrowColumns + 2;
static_assert(kMostNarrowColumns + 1 == kPadding);

// Columns that are read in place go several blocks at a time, as far as the first cache allows.
int most_blocks(const MatrixView& matrix) {
  const bool in_place = std::ranges::all_of(matrix.dense, &ColumnView::is_contiguous_double);
  const int count = static_cast<int>(matrix.dense.size());
  return in_place && matrix.cells.empty() ? std::min(12 / count, 4) : 1;
}

}  // namespace

bool NarrowSums::suits(const MatrixView& matrix) {
  const auto has_values = [](const CellsView& term) { return term.values.has_value(); };
  return !matrix.dense.empty() && std::ssize(matrix.dense) <= kMostNarrowColumns &&
         std::ranges::none_of(matrix.cells, has_values) && !matrix.weights && !matrix.counts;
}

NarrowSums::NarrowSums(const MatrixView& matrix, CellSums* cells)
    : cells_(cells),
      count_(static_cast<int>(matrix.dense.size())),
      most_blocks_(most_blocks(matrix)),
      panel_(kPanelColumns),
      low_(kPanelColumns),
      rooms_(most_blocks_ > 1 ? most_blocks_ * count_ : 0),
      staging_(matrix, kBlockRows, panel_, false, &low_),
      staged_(count_ + 1),
      columns_(count_),
      totals_(narrow_sums(count_) * kernel_.lanes),
      next_totals_(totals_.size()),
      extremes_(count_),
      next_extremes_(count_) {
  if (!cells) return;
  std::fill(std::fill_n(panel_[0], kPanelStride, 1.0), panel_[kPanelColumns], 0.0);
  std::fill(low_[0], low_[kPanelColumns], 0.0);
}

void NarrowSums::restart() {
  staging_.restart();
  pause_ = blocks_to_skip_ = blocks_to_take_singly_ = 0;
  scanned_row_ = -1;
  clear();
}

void NarrowSums::clear() {
  totals_.zero();
  squares_.assign(count_ * kernel_.lanes, 0);
  for (int j = 0; j < count_; ++j) extremes_.set(j, kInfinity, -kInfinity);
  rows_ = 0;
}

void NarrowSums::set_frame(int column, const ShiftScale& frame, bool has_spread) {
  const double shift = frame.shift;
  const double reach = ShiftScale::kLargest / frame.scale;
  double floor = has_spread ? shift - reach : std::nextafter(shift, -kInfinity);
  double ceiling = has_spread ? shift + reach : std::nextafter(shift, kInfinity);
  if (shift != 0) {
    floor = std::max(floor, std::min(shift / 2, shift * 2));
    ceiling = std::min(ceiling, std::max(shift / 2, shift * 2));
  }
  if (is_long_integer(staging_.view(column).type)) {
    floor = std::max(floor, -0x1p53), ceiling = std::min(ceiling, 0x1p53);
  }
  if (frame.origin != 0) floor = ceiling;
  double* const room = most_blocks_ > 1 ? rooms_[most_blocks_ * (column - 1)] : panel_[column];
  columns_[column - 1] = {.values = nullptr,
                          .room = cells_ || frame.changes_values() ? room : nullptr,
                          .low = nullptr,
                          .shift = shift,
                          .scale = frame.scale,
                          .floor = floor,
                          .ceiling = ceiling,
                          .ahead = 0};
}

int NarrowSums::add(RowSpan rows, std::span<const Prefetch> prefetches) {
  if (rows.count < kBlockRows) return 0;
  if (blocks_to_skip_ > 0) return --blocks_to_skip_, 0;
  const bool is_long =
      rows.count > most_blocks_ * kBlockRows && !rows.index && blocks_to_take_singly_ == 0;
  const int count = (is_long ? most_blocks_ : 1) * kBlockRows;
  const bool scans_next = count_ == 2 && count > kBlockRows && rows.count >= 2 * count &&
                          columns_[0].scale == 1 && columns_[1].scale == 1;
  const Ahead ahead{prefetches, rows.first + count + (scans_next ? count : kBlockRows)};
  const bool took = try_rows(rows.part(0, count), ahead, scans_next);
  scanned_row_ = took && scans_next ? rows.first + count : -1;
  if (!took) {
    // Where most blocks have gaps, trying each would nearly double the work.
    blocks_to_skip_ = pause_ / 2;
    pause_ = std::min(2 * pause_ + 1, 128), blocks_to_take_singly_ = 64;
    return 0;
  }
  pause_ /= 2, rows_ += count;
  blocks_to_take_singly_ -= blocks_to_take_singly_ > 0;
  return count;
}

bool NarrowSums::try_rows(RowSpan rows, const Ahead& ahead, bool scans_next) {
  if (cells_ && !cells_->load_codes(rows)) return false;
  staging_.stage(rows, staged_.data());
  bool has_low = false;
  for (int j = 0; j < count_; ++j) {
    NarrowColumn& column = columns_[j];
    column.values = reinterpret_cast<const double*>(staged_[j + 1].source);
    column.low = staging_.has_low(j + 1) ? low_[j + 1] : nullptr;
    column.ahead = j < ahead.size() ? ahead.address(j) : reinterpret_cast<std::uintptr_t>(low_[0]);
    has_low = has_low || column.low;
  }
  // The kernel fetches a piece for each column.
  for (int piece = count_; piece < ahead.size(); ++piece) ahead.fetch(piece);
  if (!kernel_.narrow({columns_.data(), count_, static_cast<int>(rows.count), totals_.data(),
                       next_totals_.data(), extremes_.data(), squares_.data(),
                       scans_next ? next_extremes_.data() : nullptr,
                       scans_next && scanned_row_ == rows.first})) {
    return false;
  }
  std::swap(totals_, next_totals_);
  staging_.note_fractions(rows, {});
  if (cells_) cells_->add_panel({panel_[0], has_low ? low_[0] : nullptr});
  return true;
}

NarrowSums::Seen NarrowSums::seen(int column) const {
  const double* const squares = &squares_[(column - 1) * kernel_.lanes];
  return {extremes_.range(column - 1),
          staging_.has_fractions(column) || staging_.was_rounded(column),
          std::accumulate(squares, squares + kernel_.lanes, 0.0) / kernel_.lanes};
}

void NarrowSums::move_to(Triangle& sums) {
  const DDSpan from = totals_.data(), to = sums.entries().data() + 1;
  for (int n = 0, at = 0; n < narrow_sums(count_); ++n) {
    DD total = to[n];
    for (int lane = 0; lane < kernel_.lanes; ++lane) total = total + from[at++];
    to.set(n, total);
  }
  clear();
}

}  // namespace fastreg
