// Users' columns, seen in place: pointer, type and stride.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <vector>

namespace fastreg {

enum class Type : std::uint8_t {
  kFloat64,
  kFloat32,
  kFloat16,
  kLongDouble,
  kInt64,
  kInt32,
  kInt16,
  kInt8,
  kUInt64,
  kUInt32,
  kUInt16,
  kUInt8,
  kBool,
};

struct Program;

// A column in memory or, with a program, a column of doubles that is computed from some.
struct ColumnView {
  const char* data = nullptr;
  std::ptrdiff_t stride = 0;  // in bytes
  Type type = Type::kFloat64;
  int item_size = 8;
  bool byte_swapped = false;
  const char* missing = nullptr;  // a byte per row, or none
  std::ptrdiff_t missing_stride = 0;
  double ticks_per_day = 0;  // not 0 for dates and times
  const Program* program = nullptr;
  // If not 0, the values are the codes of a factor with so many levels, and are read as 1 for
  // `level` and 0 for the others. A negative code is missing, and one past the last infinite.
  int levels = 0, level = 0;

  bool is_native_double() const {
    return type == Type::kFloat64 && !byte_swapped && !missing && !program;
  }
  bool is_contiguous_double() const { return is_native_double() && stride == sizeof(double); }
  bool operator==(const ColumnView& other) const;
};

// In the order of their number of operands. The Python layer names them in the same order.
enum class Operation : std::uint8_t {
  kInput,
  kConstant,
  kNegate,
  kAbs,
  kSqrt,
  kExp,
  kLog,
  kLog10,
  kLog1p,
  kAsinh,
  kSin,
  kCos,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kEqual,
  kNotEqual,
  kPower,
};

inline int operands_of(Operation operation) {
  return (operation > Operation::kConstant) + (operation >= Operation::kAdd);
}

struct Step {
  Operation operation;
  int input = 0;
  double constant = 0;

  bool operator==(const Step&) const = default;
};

// A formula's arithmetic, for a stack machine.
struct Program {
  std::vector<ColumnView> inputs;
  std::vector<Step> steps;
  int depth = 0;        // of the stack
  bool rounds = false;  // each step to a double, as the fits of stored format 1 did

  bool operator==(const Program&) const = default;
};

// The same values, read in the same way.
inline bool ColumnView::operator==(const ColumnView& other) const {
  if (program || other.program) return program && other.program && *program == *other.program;
  return data == other.data && stride == other.stride && type == other.type &&
         byte_swapped == other.byte_swapped && missing == other.missing &&
         missing_stride == other.missing_stride && ticks_per_day == other.ticks_per_day &&
         levels == other.levels && level == other.level;
}

// Side by side in the rows of one array of doubles.
inline bool are_neighbours(const ColumnView& left, const ColumnView& right) {
  return left.is_native_double() && right.is_native_double() && left.stride == right.stride &&
         left.stride != sizeof(double) && right.data == left.data + sizeof(double);
}

constexpr double kLargestCount = 0x1p53;

// A term with factors: each row puts its value (or 1) in the one column that its code names.
struct CellsView {
  ColumnView codes;  // negative where missing
  int size = 0;
  std::optional<ColumnView> values;
};

// Columns are numbered: the constant, then `dense`, then the cells of each term in turn.
struct MatrixView {
  std::int64_t rows = 0;
  std::vector<ColumnView> dense;
  int responses = 0;  // the last so many of `dense`
  std::vector<CellsView> cells;
  std::optional<ColumnView> weights, counts;
  bool refuse_missing = false;

  int dense_width() const { return 1 + static_cast<int>(dense.size()); }
  // No fit needs the product of two responses. Where those would be most of the work, this is the
  // first response, and they are left undefined. Else it is the dense width.
  int paired_width() const {
    return responses > 6 && 2 * responses > dense_width() ? dense_width() - responses
                                                          : dense_width();
  }
  int first_column_of_term(std::size_t term) const {
    int column = dense_width();
    for (std::size_t t = 0; t < term; ++t) column += cells[t].size;
    return column;
  }
  int width() const { return first_column_of_term(cells.size()); }

  // The dense columns, then the values of the terms with factors.
  template <class Visit>
  void for_each_term(Visit visit) const {
    for (const ColumnView& column : dense) visit(column);
    for (const CellsView& term : cells) {
      if (term.values) visit(*term.values);
    }
  }
};

// Rows first, first + 1, ...; or, with an index, the rows that it lists at those places.
struct RowSpan {
  std::int64_t first = 0, count = 0;
  const std::int64_t* index = nullptr;

  std::int64_t operator[](std::int64_t i) const { return index ? index[first + i] : first + i; }
  RowSpan part(std::int64_t start, std::int64_t most) const {
    return {first + start, count - start < most ? count - start : most, index};
  }
};

// A value that cannot be summed. The Python layer words the message.
struct BadValue : std::exception {
  static constexpr int kWeights = -1, kCounts = -2;

  BadValue(const char* problem, int column, std::int64_t row)
      : problem(problem), column(column), row(row) {}
  const char* what() const noexcept override { return problem; }

  const char* problem;  // such as "infinite", "missing" or "logarithm"
  int column;           // for a term with factors, its first column
  std::int64_t row;
};

}  // namespace fastreg
