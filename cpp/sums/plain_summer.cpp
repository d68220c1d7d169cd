#include "sums/plain_summer.hpp"

#include <algorithm>
#include <cstring>

#include "core/precision.hpp"
#include "sums/frame.hpp"

namespace fastreg {
namespace {

// Room for values to grow before a block has to be packed twice.
constexpr double kBoundMargin = 4;

// With more columns, the products take long enough to fetch all the next block by themselves.
constexpr int kPiecesWhilePacking = 32;

enum Scratch { kValues, kWeights, kFrequencies, kProducts, kScratchColumns };

}  // namespace

PlainSummer::PlainSummer(const MatrixView& matrix, std::span<const Residual> residuals, Team& team)
    : matrix_(matrix),
      residuals_(residuals),
      team_(team),
      kernel_(kernel()),
      width_(matrix.dense_width()),
      prefetches_(plan_prefetches(matrix)),
      sums_(width_, true, false),
      panel_(width_),
      // A further residual reads the raw values again, so the panel cannot hold them.
      staging_(residuals.size() > 1 ? width_ : 0),
      scratch_(kScratchColumns),
      extremes_(2 * kernel_.lanes * width_),
      layouts_(width_),
      columns_(width_, {nullptr, 0, false, 0, 0, reinterpret_cast<std::uintptr_t>(panel_[0])}) {
  if (matrix.weights) products_ = weights_ = scratch_[kWeights];
  if (matrix.counts) products_ = frequencies_ = scratch_[kFrequencies];
  if (weights_ && frequencies_) products_ = scratch_[kProducts];
  sums_.expect_rows(matrix.rows);
}

std::optional<Moments> PlainSummer::sum(RowSpan rows) {
  start(rows.part(0, kBlockRows));
  const std::int64_t between_checks = kBlockRows * (1 + 10'000 / (width_ * width_));
  for (std::int64_t done = 0, next_check = between_checks; done < rows.count; done += kBlockRows) {
    if (!add_block(rows.part(done, kBlockRows)) || (done == 0 && !is_ordinary())) return {};
    if (done < next_check) continue;
    team_.checkpoint();
    next_check += between_checks;
  }
  return is_ordinary() ? finish(rows.count) : std::nullopt;
}

void PlainSummer::start(RowSpan first_block) {
  sums_.clear();
  counts_ = Moments();
  whole_.clear();
  bounds_.assign(residuals_.size(), 0);
  for (int j = 1; j < width_; ++j) {
    kernel_.load.convert(view(j), first_block, scratch_[kValues]);
    columns_[j].centre = rough_centre(scratch_[kValues], static_cast<int>(first_block.count));
    if (is_float(view(j).type)) whole_.push_back(j);
    set_range(j, {kInfinity, -kInfinity, true});
  }
  choose_layouts();
}

bool PlainSummer::add_block(RowSpan rows) {
  const Ahead ahead{prefetches_, rows.first + kBlockRows};
  for (int j = 1; j < std::min({width_, ahead.size() + 1, kPiecesWhilePacking}); ++j)
    columns_[j].ahead = ahead.address(j - 1);
  if (!load_weights(rows) || !pack(rows)) return false;
  count_rows();
  sums_.add(panel_[0], kBlockRows, nullptr, nullptr, ahead, team_);
  return true;
}

bool PlainSummer::load_weights(RowSpan rows) {
  least_weight_ = 1;
  const auto load = [&](const ColumnView& column, double* values) {
    const Range range = kernel_.load.load(column, rows, 0, values);
    std::fill(values + rows.count, values + kBlockRows, 1.0);
    least_weight_ = std::min(least_weight_, range.min);
    return range.min >= 0 && Frame::is_ordinary(range.max) &&
           (values == weights_ ||
            (range.max <= kLargestCount && kernel_.load.all_whole(values, kBlockRows)));
  };
  if (weights_ && !load(*matrix_.weights, weights_)) return false;
  if (frequencies_ && !load(*matrix_.counts, frequencies_)) return false;
  if (weights_ && frequencies_) {
    kernel_.products.weigh(weights_, frequencies_, kBlockRows, products_, nullptr);
  }
  return true;
}

// Where the kernel can read the input as it lies. Looking for fractions needs contiguous values.
void PlainSummer::choose_layouts() {
  for (int j = 1; j < width_; ++j) {
    layouts_[j] = view(j).is_contiguous_double() ? Layout::kContiguous : Layout::kConverted;
    if (j + 1 == width_ || !are_neighbours(view(j), view(j + 1))) continue;
    layouts_[j] = is_whole(j) || is_whole(j + 1) ? Layout::kConvertedPair : Layout::kPair;
    ++j;
  }
}

// Points each column at a whole block of doubles.
void PlainSummer::stage(RowSpan rows) {
  const Panel& staging = residuals_.size() > 1 ? staging_ : panel_;
  const auto point = [&](int j, const void* source, std::ptrdiff_t stride, bool starts_pair) {
    PackedColumn& column = columns_[j];
    column.source = static_cast<const char*>(source);
    column.stride = stride, column.starts_pair = starts_pair;
  };
  const auto staged = [&](int j) {
    point(j, staging[j], sizeof(double), false);
    return staging[j];
  };
  const bool is_run = rows.count == kBlockRows && !rows.index;
  spare_ = nullptr;
  for (int j = 1; j < width_; ++j) {
    const Layout layout = is_run ? layouts_[j] : Layout::kConverted;
    const ColumnView& column = view(j);
    if (layout == Layout::kConverted) {
      kernel_.load.convert(column, rows, staged(j));
      std::fill(staging[j] + rows.count, staging[j] + kBlockRows, kNaN);
    } else if (layout == Layout::kConvertedPair) {
      kernel_.load.convert_pair(column, rows, staged(j));
      staged(++j);
    } else {
      point(j, column.data + rows.first * column.stride, column.stride, layout == Layout::kPair);
      if (layout == Layout::kPair) point(++j, spare_ = scratch_[kValues], 0, false);
    }
  }
  fractional_.clear();
  for (const int j : whole_) {
    const auto* const values = reinterpret_cast<const double*>(columns_[j].source);
    if (!kernel_.load.all_whole(values, kBlockRows)) fractional_.push_back(j);
  }
}

bool PlainSummer::pack(RowSpan rows) {
  stage(rows);
  earlier_extremes_ = extremes_;
  bool all_count = least_weight_ > 0, within_bounds = true;
  // From the last, since each overwrites the panel's columns before it.
  for (std::size_t r = residuals_.size(); r-- > 0;) {
    const std::vector<double>& coefficients = residuals_[r].combination;
    if (residuals_.size() > 1 || bounds_[r] == 0) {
      for (std::size_t j = 0; j < coefficients.size(); ++j)
        columns_[j].coefficient = coefficients[j];
    }
    const Packed packed = kernel_.pack({std::span(columns_).first(coefficients.size()), bounds_[r],
                                        products_, extremes_.data(), spare_, panel_[0]});
    all_count = all_count && packed.finite;
    within_bounds = within_bounds && packed.bound <= bounds_[r];
  }
  unused_.clear();
  dropped_ = 0;
  if (!all_count && !leave_out_unused_rows(rows)) return false;
  for (const int j : fractional_) {
    if (unused_.empty() || !kernel_.load.all_whole(reload(j, rows), kBlockRows))
      std::erase(whole_, j);
  }
  if (!fractional_.empty()) choose_layouts();
  if (within_bounds || !raise_bounds()) return true;
  return is_ordinary() && pack(rows);
}

// A missing value makes its row's residual NaN, and a weight of 0 leaves 0 for the constant.
bool PlainSummer::leave_out_unused_rows(RowSpan rows) {
  const double *const roots = panel_[0], *const residuals = panel_[width_ - 1];
  unused_.resize(kBlockRows);
  unused_.resize(kernel_.load.find_unused(residuals, roots, kBlockRows, unused_.data()));
  for (const int row : unused_) {
    if (row < rows.count && !std::isfinite(residuals[row])) {
      if (matrix_.refuse_missing) return false;
      const double count = frequencies_ ? frequencies_[row] : 1;
      dropped_ += std::isnan(count) ? 1 : static_cast<std::int64_t>(count);
    }
    for (int j = 0; j < width_; ++j) panel_[j][row] = 0;
  }
  // Only where the block moved an extreme can a row that does not count have been the cause.
  const std::size_t size = 2 * kernel_.lanes;
  for (int j = 1; j < width_; ++j) {
    const double *const now = &extremes_[size * j], *const before = &earlier_extremes_[size * j];
    if (std::memcmp(now, before, size * sizeof(double)) == 0) continue;
    if (magnitude(range(extremes_, j)) > Frame::kLargest) return false;
    const Range block = kernel_.load.scan(reload(j, rows), kBlockRows);
    const Range earlier = range(earlier_extremes_, j);
    set_range(j, {std::min(earlier.min, block.min), std::max(earlier.max, block.max), true});
  }
  return true;
}

// The column as it came, with NaN in the rows that do not count.
const double* PlainSummer::reload(int column, RowSpan rows) {
  double* const values = scratch_[kValues];
  kernel_.load.convert(view(column), rows, values);
  for (const int row : unused_) values[row] = kNaN;
  return values;
}

Range PlainSummer::range(const std::vector<double>& extremes, int column) const {
  const double *const lows = &extremes[2 * kernel_.lanes * column], *const highs =
                                                                        lows + kernel_.lanes;
  return {*std::min_element(lows, highs), *std::max_element(highs, highs + kernel_.lanes), true};
}

void PlainSummer::set_range(int column, const Range& range) {
  double* const lows = &extremes_[2 * kernel_.lanes * column];
  std::fill_n(std::fill_n(lows, kernel_.lanes, range.min), kernel_.lanes, range.max);
}

// Whether any bound was too low for the rows that count.
bool PlainSummer::raise_bounds() {
  bool raised = false;
  for (std::size_t r = 0; r < residuals_.size(); ++r) {
    const std::vector<double>& coefficients = residuals_[r].combination;
    double needed = std::abs(coefficients[0]);
    for (int j = 1; j < std::ssize(coefficients); ++j) {
      needed += std::abs(coefficients[j]) * std::max(magnitude(range(extremes_, j)), 0.0);
    }
    if (needed <= bounds_[r]) continue;
    bounds_[r] = kBoundMargin * needed;
    raised = true;
  }
  return raised;
}

void PlainSummer::count_rows() {
  std::int64_t count = kBlockRows - std::ssize(unused_);
  if (frequencies_) {
    for (const int row : unused_) frequencies_[row] = 0;
    count = 0;
    for (int r = 0; r < kBlockRows; ++r) count += static_cast<std::int64_t>(frequencies_[r]);
  }
  counts_.count = add_counts(counts_.count, count);
  counts_.dropped = add_counts(counts_.dropped, dropped_);
  if (!weights_) return;
  for (const int row : unused_) weights_[row] = 1;
  const double logs = sum_of_log_weights(weights_, frequencies_, kBlockRows, least_weight_);
  counts_.log_weight_sum = counts_.log_weight_sum + DD{logs};
}

// Larger whole numbers need an origin to keep their last digits.
bool PlainSummer::is_ordinary() const {
  for (int j = 1; j < width_; ++j) {
    const double size = std::max(magnitude(range(extremes_, j)), 0.0);
    if (!Frame::is_ordinary(size) || (!is_float(view(j).type) && size >= 0x1p53)) return false;
  }
  return true;
}

std::optional<Moments> PlainSummer::finish(std::int64_t rows) {
  Moments moments(width_);
  moments.count = counts_.count;
  moments.dropped = counts_.dropped;
  moments.log_weight_sum = counts_.log_weight_sum;
  if (moments.count == 0) return moments;
  sums_.move_to(moments.sums);
  if (!is_well_conditioned(moments.sums, width_)) return {};

  const double roundings = 16 + static_cast<double>(rows) / sums_.stretch_rows();
  moments.columns[0].min = moments.columns[0].max = {1};
  for (int j = 0; j < width_; ++j) {
    ColumnState& column = moments.columns[j];
    column.noise = 0x1p-107 * roundings * moments.sums.row(j)[j].hi;
    if (j == 0) continue;
    const Range values = range(extremes_, j);
    const Precision precision = precision_of(view(j).type);
    column.shift = {columns_[j].centre}, column.min = {values.min}, column.max = {values.max};
    if ((is_float(view(j).type) && !is_whole(j)) || magnitude(values) > precision.largest_whole)
      column.epsilon = precision.epsilon;
  }
  for (const Residual& residual : residuals_) restore_column(moments, residual);
  return moments;
}

}  // namespace fastreg
