// What each instruction set provides. The bodies are in the .inl files beside this one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/column_view.hpp"
#include "core/double_double.hpp"
#include "kernels/lane_kernels.hpp"
#include "kernels/prefetch.hpp"
#include "kernels/row_kernels.hpp"

namespace fastreg {

// Rows are worked on a block at a time, from a panel that stays in cache.
constexpr int kBlockRows = 256;
// Simple regression has no panel to fill the cache, and little work to pay for a block's upkeep.
constexpr int kSimpleRows = 4 * kBlockRows;
// Panel columns are padded with zeros to a multiple of this, the widest vector.
constexpr int kPadding = 8;
// Not a power of two, so that columns do not compete for the same cache sets.
constexpr std::size_t kPanelStride = kBlockRows + kPadding;

constexpr int padded(int count) { return (count + kPadding - 1) / kPadding * kPadding; }

struct Range {
  double min, max;  // NaN is ignored; min > max if there is nothing else
  bool finite;      // false if any value might be NaN or infinite
};

struct LoadKernels {
  // Converts to double. 64-bit integers first lose `origin`, a multiple of 2^32, exactly.
  Range (*load)(const ColumnView& column, RowSpan rows, double origin, double* out);
  // Two neighbouring columns of row-major doubles, into neighbouring panel columns.
  void (*load_pair)(const ColumnView& first, RowSpan rows, double* out, Range* ranges);
  Range (*scan)(const double* values, int count);
  bool (*all_whole)(const double* values, int padded_count);
  void (*shift_and_scale)(double* values, int padded_count, double shift, double scale);
  // For positive, normal values.
  double (*sum_of_logs)(const double* values, int padded_count);
};

// A register tile of the lower triangle: `height` columns from `i` against `width` from `j`.
// Where i == j it is itself a triangle. Its sums lie by rows from `offset` in the totals.
struct Tile {
  std::uint16_t i, j, height, width;
  std::uint32_t offset;
};

struct TileShape {
  int height, width;
};

struct Products {
  const double* panel;
  const double* weighted;      // the panel times the weights, or the panel again
  const double* weighted_low;  // what rounding took from `weighted`, or null
  const double* bounds;        // per column: |weighted_i * panel_j| <= bounds_i * bounds_j
  int padded_rows;
  std::span<const Tile> tiles;
  DDSpan totals;
  Ahead ahead;
};

struct ProductKernels {
  TileShape compensated_shape, plain_shape;
  void (*compensated)(const Products&);
  void (*plain)(const Products&);
  // kSimpleRows rows of [1, x, y], straight from the input, into the totals of its one tile.
  void (*simple)(const double* x, const double* y, const double* shifts, const double* bounds,
                 DDSpan totals);
  // Returns the largest w * x^2. `low` may be null.
  double (*weigh)(const double* x, const double* w, int padded_rows, double* high, double* low);
  // out = sum of coefficient_j * column_j, correctly rounded but for 2^-100 of `bound`, which is
  // at least the sum of the terms' sizes. `out` may be one of the columns.
  void (*combine)(const double* panel, const double* coefficients, int columns, int padded_rows,
                  double bound, double* out, Ahead ahead);
  // table[code_r] += factor_r * row r of the panel's first `padded_width` columns, unless the code
  // is negative. No factors means 1.
  void (*scatter)(const double* panel, int padded_width, const int* codes, ConstDDSpan factors,
                  int padded_rows, DDSpan table);
};

// Counts are at least kPadding; linear_algebra.hpp takes any.
struct AlgebraKernels {
  DD (*dot)(ConstDDSpan a, ConstDDSpan b, int count);
  void (*add_multiple)(DD factor, ConstDDSpan x, DDSpan y, int count);
  double (*plain_dot)(const double* a, const double* b, int count);
};

struct Kernel {
  const char* name;
  int lanes;
  LoadKernels load;
  ProductKernels products;
  AlgebraKernels algebra;
  RowKernels rows;
  LaneKernels many;
};

// Those that this CPU can run, fastest first.
std::vector<const Kernel*> available_kernels();

// The fastest, or the one that FASTREG_KERNEL names. Throws if that one cannot run here.
const Kernel& kernel();

// Overrides that choice, so that one process can test them all.
void use_kernel(const char* name);

}  // namespace fastreg
