#include "sums/plain/plain_summer.hpp"

#include <cstring>

#include "kernels/linear_algebra.hpp"
#include "sums/shift_scale.hpp"

namespace fastreg {
namespace {

// Room for values to grow before a block has to be packed twice.
constexpr double kBoundMargin = 4;

// Up to here packing takes about half the time, and so fetches half of a later block. Beyond, the
// products fetch it all: a piece of each of many columns at once would only hold packing up.
constexpr int kWidestSharingFetches = 24;

// Up to here half a block at a time keeps more of the panel in the first cache, and memory busy.
constexpr int kWidestInHalfBlocks = 64;

// Centres that drift stay for so many rows.
constexpr int kRowsPerCentre = 512;

// The residual of a predictor reads the raw values again, so the panel cannot hold them.
bool rereads(const PlainPlan& plan) { return !plan.replaced().empty(); }

}  // namespace

PlainSummer::PlainSummer(const PlainPlan& plan, const MatrixView& original, Team& team)
    : plan_(plan),
      matrix_(plan.matrix),
      original_(original),
      team_(team),
      kernel_(kernel()),
      width_(matrix_.dense_width()),
      block_rows_(width_ <= kWidestInHalfBlocks ? kBlockRows / 2 : kBlockRows),
      prefetches_(plan_prefetches(matrix_, block_rows_)),
      panel_(width_ + 1),
      raw_(rereads(plan) ? width_ + 1 : 0),
      staging_(matrix_, block_rows_, rereads(plan) ? raw_ : panel_,
               !rereads(plan) && !plan.follows_drift),
      weights_(matrix_, block_rows_),
      columns_(width_),
      sums_(width_, width_, true, false),
      extremes_(width_),
      before_block_(width_),
      drift_(plan.follows_drift ? 2 * width_ : 0) {
  for (const auto& [j, coefficient] : plan.residuals.back().terms) {
    columns_[j].coefficient = coefficient;
  }
  for (int j = 1; j < width_; ++j) columns_[j].ahead = reinterpret_cast<std::uintptr_t>(panel_[j]);
  sums_.expect_rows(matrix_.rows);
}

std::optional<PlainSums> PlainSummer::sum(RowSpan rows) {
  start();
  Pacer pacer(team_, width_);
  try {
    for (std::int64_t done = 0; done < rows.count; done += block_rows_) {
      if (!add_block(rows.part(done, block_rows_)) || (done == 0 && !is_ordinary())) return {};
      pacer.step();
    }
  } catch (const BadValue&) {
    return {};  // Summer numbers the columns as the user does
  }
  return is_ordinary() ? std::optional(finish(rows.count)) : std::nullopt;
}

void PlainSummer::start() {
  moments_ = Moments(width_);
  sums_.clear();
  left_out_.clear();
  staging_.restart();
  bound_ = 0, summed_ = 0;
  for (int j = 1; j < width_; ++j) {
    columns_[j].centre = plan_.centres[j];
    extremes_.set(j, kInfinity, -kInfinity);
  }
}

bool PlainSummer::add_block(RowSpan rows) {
  // The next block is too soon for memory to answer.
  Ahead ahead{rows.index ? std::span<const Prefetch>() : prefetches_, rows.first + 2 * block_rows_,
              block_rows_ * int{sizeof(double)}};
  if (width_ <= kWidestSharingFetches) {
    const Ahead early = ahead.take(0.5);
    for (int j = 1, piece = 0; j < width_; ++j) {
      if (piece * (width_ - 1) < j * early.size()) columns_[j].ahead = early.address(piece++);
    }
  }
  if (!weights_.load(rows) || !pack(rows)) return false;
  if (largest_residual_ > plan_.largest_residual) {
    left_out_.push_back(rows);
    return true;
  }
  for (const Residual& residual : plan_.replaced()) {
    kernel_.combine({block_rows_, residual.terms, columns_.data(), extremes_.data(), panel_[0],
                     panel_[residual.column()]});
  }
  for (const int row : unused_) {
    for (int j = 0; j < width_; ++j) panel_[j][row] = 0;
  }
  weights_.add_to(moments_, unused_);
  moments_.dropped = add_counts(moments_.dropped, dropped_);
  sums_.add({panel_[0], nullptr}, block_rows_, nullptr, nullptr, ahead, team_);
  if ((summed_ += block_rows_) % kRowsPerCentre == 0 && plan_.follows_drift) add_drift();
  return true;
}

bool PlainSummer::pack(RowSpan rows) {
  double* const spare = staging_.stage(rows, columns_.data());
  if (plan_.follows_drift && summed_ % kRowsPerCentre == 0) move_centres();
  std::swap(before_block_, extremes_);
  const Packed packed = kernel_.pack({block_rows_, columns_, bound_, weights_.products(),
                                      before_block_.data(), extremes_.data(), spare, panel_[0]});
  largest_residual_ = packed.largest_sum;
  unused_.clear();
  dropped_ = 0;
  if ((!packed.finite || weights_.may_have_zeros()) && !leave_out_unused_rows(rows)) return false;
  staging_.note_fractions(rows, unused_);
  if (packed.bound <= bound_ || !raise_bound()) return true;
  return is_ordinary() && pack(rows);
}

// To the block's last value, which lies among the rows that will share it.
void PlainSummer::move_centres() {
  for (int j = plan_.indicators + 1; j < width_ - 1; ++j) {
    for (int row = block_rows_ - 1; row >= 0; --row) {
      double value;
      std::memcpy(&value, columns_[j].source + row * sizeof value, sizeof value);
      if (!std::isfinite(value)) continue;
      columns_[j].centre = value;
      break;
    }
  }
}

// With z the values about their present centres, which lie m from the plan's:
// (z + m)(z + m)' = zz' + m (z + m/2)' + (z + m/2) m'.
void PlainSummer::add_drift() {
  const DDSpan sums = drift_.data(), moves = sums + width_;
  sums_.move_first_column(sums);
  const DD half_weight = scaled(sums[0], 0.5);
  for (int i = 0; i < width_; ++i) {
    const DDSpan row = moments_.sums.row(i);
    row.set(0, row[0] + sums[i]);
    if (i == 0) continue;
    moves.set(i, scalar::two_sum(columns_[i].centre, -plan_.centres[i]));
    sums.set(i, add_product(sums[i], half_weight, moves[i]));
    add_multiple(moves[i], sums, row, i + 1);
    add_multiple(sums[i], moves, row, i + 1);
  }
}

// A missing value makes its row's residual NaN, and a weight of 0 leaves 0 for the constant.
bool PlainSummer::leave_out_unused_rows(RowSpan rows) {
  const double *const roots = panel_[0], *const residuals = panel_[width_ - 1];
  unused_.resize(block_rows_);
  unused_.resize(kernel_.load.find_unused(residuals, roots, block_rows_, unused_.data()));
  for (const int row : unused_) {
    if (row < rows.count && !std::isfinite(residuals[row])) {
      if (matrix_.refuse_missing) return false;
      dropped_ += weights_.dropped_with(row);
    }
  }
  // Only where the block moved an extreme can a row that does not count have been the cause.
  for (int j = 1; j < width_; ++j) {
    if (extremes_.agrees(before_block_, j)) continue;
    if (extremes_.size(j) > ShiftScale::kLargest) return false;  // infinity is not missing
    const Range block = kernel_.load.scan(staging_.reload(j, rows, unused_), block_rows_);
    const Range earlier = before_block_.range(j);
    extremes_.set(j, std::min(earlier.min, block.min), std::max(earlier.max, block.max));
  }
  return true;
}

// Whether it was too low for the rows that count.
bool PlainSummer::raise_bound() {
  double needed = std::abs(columns_[0].coefficient);
  for (int j = 1; j < width_; ++j) needed += std::abs(columns_[j].coefficient) * extremes_.size(j);
  if (needed <= bound_) return false;
  bound_ = kBoundMargin * needed;
  return true;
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
void PlainSummer::add_debts_of_terms(PlainSums& sums) const {
  const auto lost = [&](int j) {
    return staging_.was_rounded(j) ? 0x1p-53 * extremes_.size(j) : 0;
  };
  const auto add_debt = [&](int j, double error) {
    sums.debts[j] += debt_of(0x1p82 * error * error * sums.moments.sums.row(0).hi[0], 0);
  };
  for (int j = 1; j < width_; ++j) add_debt(j, lost(j));
  for (const Residual& residual : plan_.residuals) {
    double error = 0;
    for (const auto& [j, coefficient] : residual.terms) error += std::abs(coefficient) * lost(j);
    add_debt(residual.column(), error);
  }
}

PlainSums PlainSummer::finish(std::int64_t rows) {
  if (plan_.follows_drift) add_drift();
  Triangle multiplied(plan_.follows_drift ? width_ : 0);
  Triangle& products = plan_.follows_drift ? multiplied : moments_.sums;
  sums_.move_to(products);
  PlainSums sums{Moments(), std::vector<double>(width_), {}};
  if (!left_out_.empty()) {
    if (!general_) general_.emplace(original_, team_);
    general_->start(matrix_.rows);
    for (const RowSpan& block : left_out_) general_->add(block);
    sums.compensated = general_->finish();
  }
  for (int j = 1; j < width_; ++j) {
    if (plan_.follows_drift) add_multiple({1}, products.row(j), moments_.sums.row(j), j + 1);
    sums.debts[j] = debt_of(products.row(j).hi[j], moments_.sums.row(j).hi[j]);
  }

  moments_.columns[0].min = moments_.columns[0].max = {1};
  for (int j = 1; j < width_; ++j) {
    ColumnState& column = moments_.columns[j];
    const Range range = extremes_.range(j);
    const Precision precision = precision_of(staging_.view(j).type);
    const bool is_exact = !staging_.has_fractions(j) && magnitude(range) <= precision.largest_whole;
    column.min = {range.min}, column.max = {range.max};
    column.epsilon = is_exact ? 0 : precision.epsilon;
  }
  moments_.note_roundings(static_cast<double>(rows) / block_rows_ * (plan_.follows_drift ? 4 : 1));
  sums.moments = std::move(moments_);
  add_debts_of_terms(sums);
  return sums;
}

}  // namespace fastreg
