#include "sums/dense_sums.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace fastreg {
namespace {

// So many columns stay in the second-level cache while all the others pass them.
constexpr int kCachedColumns = 96;

constexpr int kMostRecentStretches = 32;

int row_length(const Tile& tile, int i) { return tile.i == tile.j ? i + 1 : tile.width; }

}  // namespace

DenseSums::DenseSums(int width, int paired, bool plain, bool weighted)
    : kernels_(kernel().products),
      width_(width),
      plain_(plain),
      weighted_(weighted ? width : 0),
      weighted_low_(weighted ? width : 0) {
  const TileShape shape = plain ? kernels_.plain_shape : kernels_.compensated_shape;
  const int lanes = kernel().lanes;
  std::uint32_t offset = 0;
  const auto add_tile = [&](int i, int j, int height, int tile_width, int sums) {
    using Short = std::uint16_t;
    tiles_.push_back({Short(i), Short(j), Short(height), Short(tile_width), offset});
    offset += (sums + lanes - 1) / lanes * lanes;
  };
  // The odd columns come first, where they make one small triangle and no ragged row of tiles.
  const int first_height = (width - 1) % shape.height + 1;
  for (int start = 0; start < width; start += kCachedColumns) {
    const int stop = start + kCachedColumns;
    for (int i = 0, height = first_height; i < width; i += height, height = shape.height) {
      for (int j = start, tile_width; j < std::min({i, stop, paired}); j += tile_width) {
        // A tile of one column has too few sums to keep the arithmetic busy.
        const int left = std::min({i, stop, paired}) - j;
        tile_width = left == shape.width + 1 ? (left + 1) / 2 : std::min(shape.width, left);
        add_tile(i, j, height, tile_width, height * tile_width);
      }
      if (start <= i && i < stop) add_tile(i, i, height, height, height * (height + 1) / 2);
    }
  }
  totals_ = DDArray(offset);
  if (plain) recent_.resize(offset);
}

void DenseSums::add(ConstDDSpan panel, int padded_rows, const double* weights, double* bounds,
                    Ahead ahead, Team& team) {
  for (int j = 0; weights && j < width_; ++j) {
    double* const lost = weighted_low_[j];
    bounds[j] = std::sqrt(
        kernels_.weigh(panel.hi + j * kPanelStride, weights, padded_rows, weighted_[j], lost));
    if (!panel.lo) continue;
    for (int r = 0; r < padded_rows; ++r) lost[r] += weights[r] * panel.lo[j * kPanelStride + r];
  }
  const ConstDDSpan weighted = weights ? ConstDDSpan{weighted_[0], weighted_low_[0]} : panel;
  for (int first = 0; first < padded_rows; first += stretch_rows_) {
    const int count = std::min(stretch_rows_, padded_rows - first);
    const auto from_first = [&](const double* column) { return column ? column + first : nullptr; };
    multiply({panel.hi + first, weighted.hi + first, from_first(weighted.lo), from_first(panel.lo),
              bounds, count, tiles_, plain_ ? DDSpan{recent_.data(), nullptr} : totals_.data(),
              ahead.take(double(count) / (padded_rows - first))},
             team);
    if (plain_ && ++recent_stretches_ == kMostRecentStretches) settle();
  }
}

void DenseSums::settle() {
  if (std::exchange(recent_stretches_, 0) == 0) return;
  kernels_.settle(recent_.data(), static_cast<int>(recent_.size()), totals_.data());
}

void DenseSums::clear() {
  settle();
  totals_.zero();
}

// One block of thousands of columns is long enough to keep Ctrl-C waiting, so it goes in parts.
void DenseSums::multiply(Products job, Team& team) {
  constexpr std::size_t kTilesBetweenChecks = 1 << 14;
  for (std::span<const Tile> rest = job.tiles; !rest.empty(); job.ahead = {}) {
    job.tiles = rest.first(std::min(rest.size(), kTilesBetweenChecks));
    plain_ ? kernels_.plain(job) : kernels_.compensated(job);
    rest = rest.subspan(job.tiles.size());
    if (!rest.empty()) team.checkpoint();
  }
}

// The error grows with the stretch and averages out over many of them. So few rows get short
// stretches, which they can well afford.
void DenseSums::expect_rows(std::int64_t rows) {
  const bool is_cheap = !plain_ && width_ <= 32;
  stretch_rows_ = std::min(kBlockRows, 64 * kernel().lanes);
  if (is_cheap && rows <= 32768) stretch_rows_ = rows <= 2048 ? 32 : 64;
}

void DenseSums::move_first_column(DDSpan out) {
  const DDSpan totals = totals_.data();
  for (const Tile& tile : tiles_) {
    if (tile.j >= kCachedColumns) break;
    std::size_t at = tile.offset;
    for (int i = 0; tile.j == 0 && i < tile.height; at += row_length(tile, i++)) {
      out.set(tile.i + i, totals[at] + DD{std::exchange(recent_[at], 0)});
      totals.set(at, {});
    }
  }
}

void DenseSums::move_to(Triangle& sums) {
  settle();
  const DDSpan totals = totals_.data();
  for (const Tile& tile : tiles_) {
    std::size_t at = tile.offset;
    for (int i = 0; i < tile.height; ++i) {
      const DDSpan row = sums.row(tile.i + i) + tile.j;
      for (int j = 0; j < row_length(tile, i); ++j) row.set(j, totals[at++]);
    }
  }
  clear();
}

double sum_of_log_weights(const double* weights, const double* counts, int padded_rows,
                          double least) {
  if (!counts && least >= std::numeric_limits<double>::min())
    return kernel().load.sum_of_logs(weights, padded_rows);
  double logs = 0;
  for (int r = 0; r < padded_rows; ++r) logs += (counts ? counts[r] : 1) * std::log(weights[r]);
  return logs;
}

}  // namespace fastreg
