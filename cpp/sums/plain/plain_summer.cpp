#include "sums/plain/plain_summer.hpp"

#include "sums/shift_scale.hpp"

namespace fastreg {
namespace {

// Room for values to grow before a block has to be packed twice.
constexpr double kBoundMargin = 4;

// With more columns, the products take long enough to fetch all the next block by themselves.
constexpr int kPiecesWhilePacking = 32;

}  // namespace

PlainSummer::PlainSummer(const MatrixView& matrix, std::span<const Residual> residuals, Team& team)
    : matrix_(matrix),
      residuals_(residuals),
      team_(team),
      kernel_(kernel()),
      width_(matrix.dense_width()),
      prefetches_(plan_prefetches(matrix)),
      panel_(width_),
      // A further residual reads the raw values again, so the panel cannot hold them.
      raw_(residuals.size() > 1 ? width_ : 0),
      staging_(matrix, residuals.size() > 1 ? raw_ : panel_),
      weights_(matrix),
      columns_(width_),
      sums_(width_, width_, true, false),
      extremes_(width_),
      before_block_(width_) {
  for (PackedColumn& column : columns_) column.ahead = reinterpret_cast<std::uintptr_t>(panel_[0]);
  sums_.expect_rows(matrix.rows);
}

std::optional<Moments> PlainSummer::sum(RowSpan rows) {
  start(rows.part(0, kBlockRows));
  Pacer pacer(team_, width_);
  for (std::int64_t done = 0; done < rows.count; done += kBlockRows) {
    if (!add_block(rows.part(done, kBlockRows)) || (done == 0 && !is_ordinary())) return {};
    pacer.step();
  }
  return is_ordinary() ? finish(rows.count) : std::nullopt;
}

void PlainSummer::start(RowSpan first_block) {
  moments_ = Moments(width_);
  sums_.clear();
  staging_.restart();
  bounds_.assign(residuals_.size(), 0);
  for (int j = 1; j < width_; ++j) {
    const double* const values = staging_.reload(j, first_block, {});
    columns_[j].centre = rough_centre(values, static_cast<int>(first_block.count));
    extremes_.set(j, kInfinity, -kInfinity);
  }
}

bool PlainSummer::add_block(RowSpan rows) {
  const Ahead ahead{prefetches_, rows.first + kBlockRows};
  // From the end, which the products may not get to.
  for (int j = 1; j < std::min({width_, ahead.size() + 1, kPiecesWhilePacking}); ++j) {
    columns_[j].ahead = ahead.address(ahead.size() - j);
  }
  if (!weights_.load(rows) || !pack(rows)) return false;
  weights_.add_to(moments_, unused_);
  moments_.dropped = add_counts(moments_.dropped, dropped_);
  sums_.add({panel_[0], nullptr}, kBlockRows, nullptr, nullptr, ahead, team_);
  return true;
}

bool PlainSummer::pack(RowSpan rows) {
  double* const spare = staging_.stage(rows, columns_.data());
  before_block_ = extremes_;
  bool all_count = !weights_.may_have_zeros(), within_bounds = true;
  // From the last, since each overwrites the panel's columns before it.
  for (std::size_t r = residuals_.size(); r-- > 0;) {
    const std::vector<double>& coefficients = residuals_[r].combination;
    for (std::size_t j = 0; j < coefficients.size(); ++j) columns_[j].coefficient = coefficients[j];
    const Packed packed = kernel_.pack({std::span(columns_).first(coefficients.size()), bounds_[r],
                                        weights_.products(), extremes_.data(), spare, panel_[0]});
    all_count = all_count && packed.finite;
    within_bounds = within_bounds && packed.bound <= bounds_[r];
  }
  unused_.clear();
  dropped_ = 0;
  if (!all_count && !leave_out_unused_rows(rows)) return false;
  staging_.note_fractions(rows, unused_);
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
      dropped_ += weights_.dropped_with(row);
    }
    for (int j = 0; j < width_; ++j) panel_[j][row] = 0;
  }
  // Only where the block moved an extreme can a row that does not count have been the cause.
  for (int j = 1; j < width_; ++j) {
    if (extremes_.agrees(before_block_, j)) continue;
    if (extremes_.size(j) > ShiftScale::kLargest) return false;  // infinity is not missing
    const Range block = kernel_.load.scan(staging_.reload(j, rows, unused_), kBlockRows);
    const Range earlier = before_block_.range(j);
    extremes_.set(j, std::min(earlier.min, block.min), std::max(earlier.max, block.max));
  }
  return true;
}

// Whether any bound was too low for the rows that count.
bool PlainSummer::raise_bounds() {
  bool raised = false;
  for (std::size_t r = 0; r < residuals_.size(); ++r) {
    const std::vector<double>& coefficients = residuals_[r].combination;
    double needed = std::abs(coefficients[0]);
    for (int j = 1; j < std::ssize(coefficients); ++j) {
      needed += std::abs(coefficients[j]) * extremes_.size(j);
    }
    if (needed <= bounds_[r]) continue;
    bounds_[r] = kBoundMargin * needed;
    raised = true;
  }
  return raised;
}

// Integers beyond 2^53 need an origin to keep their last digits.
bool PlainSummer::is_ordinary() const {
  for (int j = 1; j < width_; ++j) {
    const double size = extremes_.size(j);
    if (!ShiftScale::is_ordinary(size) || (!is_float(staging_.view(j).type) && size >= 0x1p53))
      return false;
  }
  return true;
}

// Plain products drop the low parts of computed terms. They may where those are far below the
// spread of each column that was summed, residuals included, even in the largest row.
bool PlainSummer::may_round_terms() const {
  const auto lost = [&](int j) {
    return staging_.was_rounded(j) ? 0x1p-53 * extremes_.size(j) : 0;
  };
  const auto is_slight = [&](double error, int j) {
    return error * error * moments_.sums.row(0).hi[0] <= 0x1p-82 * moments_.sums.row(j).hi[j];
  };
  for (int j = 1; j < width_; ++j) {
    if (!is_slight(lost(j), j)) return false;
  }
  return std::ranges::all_of(residuals_, [&](const Residual& residual) {
    double error = 0;
    for (int j = 1; j <= residual.column(); ++j)
      error += std::abs(residual.combination[j]) * lost(j);
    return is_slight(error, residual.column());
  });
}

std::optional<Moments> PlainSummer::finish(std::int64_t rows) {
  if (moments_.count == 0) return std::move(moments_);
  sums_.move_to(moments_.sums);
  if (!is_well_conditioned(moments_.sums, width_) || !may_round_terms()) return {};

  moments_.columns[0].min = moments_.columns[0].max = {1};
  for (int j = 1; j < width_; ++j) {
    ColumnState& column = moments_.columns[j];
    const Range range = extremes_.range(j);
    const Precision precision = precision_of(staging_.view(j).type);
    const bool is_exact = !staging_.has_fractions(j) && magnitude(range) <= precision.largest_whole;
    column.shift = {columns_[j].centre}, column.min = {range.min}, column.max = {range.max};
    column.epsilon = is_exact ? 0 : precision.epsilon;
  }
  moments_.note_roundings(static_cast<double>(rows) / sums_.stretch_rows());
  for (const Residual& residual : residuals_) restore_column(moments_, residual);
  return std::move(moments_);
}

}  // namespace fastreg
