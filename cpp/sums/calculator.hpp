// Computes a formula's terms, a block of rows at a time.
//
// Sums, products, quotients and whole powers are formed in double-double, from the columns as they
// came. Other functions take that argument, and round their result to a double.
#pragma once

#include <optional>

#include "sums/panel.hpp"

namespace fastreg {

// A column of 64-bit integers, without the rounding that doubles would bring.
void load_exactly(const ColumnView& integers, RowSpan rows, DDSpan out);

class Calculator {
 public:
  // With room for the programs of this matrix.
  explicit Calculator(const MatrixView& matrix);

  struct Result {
    Range range;
    bool has_low;  // whether a double would round any value
  };

  // A row with a missing input gets NaN. Any other that has no finite result is a BadValue, which
  // names `column`. The low parts are 0 in those rows and in the padding.
  Result run(const Program& program, RowSpan rows, int column, DDSpan out);

 private:
  struct Operand {
    ConstDDSpan values;  // in its room, or the user's own; the low parts may be `zeros_`
    DDSpan room;
    bool is_constant = false, is_input = false;
    std::optional<Range> range;
  };

  bool evaluate(DDSpan out);
  void push(const Step& step);
  bool apply(Operation operation, DDSpan out);
  void explain_results(Operation operation, const Operand& a, const Operand& b, DDSpan out);
  bool compute(Operation operation, Operand& a, const Operand& b, DDSpan out);
  void compare(Operation operation, const Operand& a, const Operand& b, DDSpan out) const;
  void multiply(ConstDDSpan a, ConstDDSpan b, DDSpan out) const;
  void raise(ConstDDSpan base, double exponent, DDSpan out);
  void fill(DDSpan out, double value) const;
  const Range& range_of(Operand& operand) const;
  void find_missing();

  const Kernel& kernel_ = kernel();
  Panel panel_;
  std::vector<Operand> stack_;
  DDSpan result_{}, scratch_{};
  double* missing_ = nullptr;  // NaN where an input is, else 0
  const double* zeros_ = nullptr;
  bool careful_ = false;  // whether every step is checked, as it is while blocks have gaps

  // For the block.
  const Program* program_ = nullptr;
  RowSpan rows_;
  int count_ = 0, padded_ = 0, column_ = 0, depth_ = 0;
  bool knows_missing_ = false;
};

}  // namespace fastreg
