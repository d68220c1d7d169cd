// What each instruction set provides. The bodies are in the .inl files beside this one.
#pragma once

#include <algorithm>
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
static_assert(Prefetch::kBytes == kBlockRows * sizeof(double));
// Panel columns are padded with zeros to a multiple of this, the widest vector.
constexpr int kPadding = 8;
// Not a power of two, so that columns do not compete for the same cache sets.
constexpr std::size_t kPanelStride = kBlockRows + kPadding;

constexpr int padded(int count) { return (count + kPadding - 1) / kPadding * kPadding; }

struct Range {
  double min, max;  // NaN is ignored; min > max if there is nothing else
  bool finite;      // false if any value might be NaN or infinite
};

inline double magnitude(const Range& range) { return std::max(-range.min, range.max); }

struct LoadKernels {
  // Converts to double. 64-bit integers first lose `origin`, a multiple of 2^32, exactly.
  Range (*load)(const ColumnView& column, RowSpan rows, double origin, double* out);
  // Two neighbouring columns of row-major doubles, into neighbouring panel columns.
  void (*load_pair)(const ColumnView& first, RowSpan rows, double* out, Range* ranges);
  // The same two, where no range is needed.
  void (*convert)(const ColumnView& column, RowSpan rows, double* out);
  void (*convert_pair)(const ColumnView& first, RowSpan rows, double* out);
  // Lists the rows where a value is not finite or a weight is 0, and returns how many.
  int (*find_unused)(const double* values, const double* weights, int padded_count, int* rows);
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
  const double* low;           // the low parts of the panel, or null; they need `weighted_low`
  const double* bounds;        // per column: |weighted_i * panel_j| <= bounds_i * bounds_j
  int padded_rows;
  std::span<const Tile> tiles;
  DDSpan totals;  // plain products add to the high parts alone
  Ahead ahead;
};

struct ProductKernels {
  TileShape compensated_shape, plain_shape;
  void (*compensated)(const Products&);
  void (*plain)(const Products&);
  // Moves whole vectors of plain sums to the totals, and leaves zeros.
  void (*settle)(double* sums, int count, DDSpan totals);
  // Returns the largest w * x^2. `low` may be null.
  double (*weigh)(const double* x, const double* w, int padded_rows, double* high, double* low);
  // table[code_r] += factor_r * row r of the panel's first `padded_width` columns, unless the code
  // is negative. The panel's low parts may be null, and no factors means 1. The table's low parts
  // grow until they are renormalised.
  void (*scatter)(ConstDDSpan panel, int padded_width, const int* codes, ConstDDSpan factors,
                  int padded_rows, DDSpan table);
};

// Row by row. `out` may be an operand.
struct TermKernels {
  using Binary = void (*)(ConstDDSpan a, ConstDDSpan b, int padded_rows, DDSpan out);
  Binary add, subtract, divide;
  Binary multiply;  // the low parts may both be null
  // For normal values above 0, whose low parts may be null. `out` is no operand.
  void (*log)(ConstDDSpan x, int padded_rows, double* out);
  void (*root)(const double* x, int padded_rows, double* out);
  // For a shift that the high parts lose exactly, and a power of two.
  void (*shift_and_scale)(DDSpan values, int padded_rows, double shift, double scale);
};

constexpr int kMostNarrowColumns = 7;

// The products of so many columns with each other and with the constant.
constexpr int narrow_sums(int columns) { return columns * (columns + 3) / 2; }

struct NarrowColumn {
  const double* values;
  double* room;  // for them shifted and scaled, even in place; or null to read them as they are
  double* low;   // their low parts, to be shifted in place; or null
  double shift, scale;    // both must be exact
  double floor, ceiling;  // the values must lie between them
  std::uintptr_t ahead;   // as many bytes as the values have, to fetch
};

// Whole blocks of a few columns. Each total, extreme and square is a vector of lanes.
struct NarrowRows {
  const NarrowColumn* columns;
  int count, rows;
  ConstDDSpan before;  // the totals: a lower triangle by rows, less the constant's own sum
  DDSpan after;
  double* extremes;  // to update: for each column a vector of minima, then one of maxima
  double* squares;   // to add to: the square of each column's bound, for each row

  // Simple regression is too little work to pay for a scan of its own. For two unscaled columns
  // with as many rows again to follow, these get the extremes of those rows. Else they are null.
  double* next_extremes;
  bool is_scanned;  // whether they come with the extremes of these rows
};

// Doubles, which may be the panel's own. A strided column is read together with the value beside
// it, which goes to Packing's `spare`. If that is the next column's, it has `spare` as its source
// and a stride of 0.
struct PackedColumn {
  const char* source;
  std::ptrdiff_t stride;
  bool is_strided;
  double centre, coefficient;
  std::uintptr_t ahead;  // a piece of a later block to fetch, or memory that is at hand
};

// A whole block or half of one, for plain products. The panel gets the constant, the columns less
// their centres, and in place of the last one the sum of coefficient * column. Each row is
// multiplied by the root of its weight.
struct Packing {
  int rows;
  std::span<const PackedColumn> columns;
  double bound;           // if the terms' sizes add up to less, the sum is good to 2^-100 of it
  const double* weights;  // or null
  const double* earlier;  // for each column a vector of minima, then one of maxima
  double* extremes;       // the same, to be set, with these rows
  double* spare;          // null if no column is strided
  double* panel;
  double one = 1;
};

struct Packed {
  double bound;        // what the extremes call for
  double largest_sum;  // in size, times the root of its weight
  bool finite;         // as all the sums are
};

struct Multiple {
  int column;
  double coefficient;
};

// One more column of that panel: a compensated sum of multiples of contiguous columns, which have
// been packed. The first term is the constant's.
struct Combination {
  int rows;
  std::span<const Multiple> terms;
  const PackedColumn* columns;
  const double* extremes;
  const double* roots;  // of the weights
  double* out;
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
  TermKernels terms;
  ProductKernels products;
  // False if a value is NaN or out of its bounds. The extremes and squares are then as they were.
  bool (*narrow)(const NarrowRows&);
  Packed (*pack)(const Packing&);
  void (*combine)(const Combination&);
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
