#include "sums/calculator.hpp"

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "core/precision.hpp"

namespace fastreg {
namespace {

constexpr double kHighestWholePower = 1024, kLeastNormal = std::numeric_limits<double>::min();

// In plain doubles. The low part enters to first order where a function would magnify it.
double rounded(Operation operation, DD a, double b) {
  switch (operation) {
    case Operation::kAdd:
      return a.hi + b;
    case Operation::kSubtract:
      return a.hi - b;
    case Operation::kMultiply:
      return a.hi * b;
    case Operation::kDivide:
      return a.hi / b;
    case Operation::kPower:
      return std::pow(a.hi, b);
    case Operation::kSqrt:
      return std::sqrt(a.hi);
    case Operation::kExp:
      return std::exp(a.hi) * (1 + a.lo);
    case Operation::kLog:
      return std::log(a.hi);
    case Operation::kLog10:
      return std::log10(a.hi) + (a.lo ? a.lo / a.hi * std::numbers::log10e : 0);
    case Operation::kAsinh:
      return std::asinh(a.hi);
    case Operation::kSin:
      return a.lo ? std::sin(a.hi) * std::cos(a.lo) + std::cos(a.hi) * std::sin(a.lo)
                  : std::sin(a.hi);
    case Operation::kCos:
      return a.lo ? std::cos(a.hi) * std::cos(a.lo) - std::sin(a.hi) * std::sin(a.lo)
                  : std::cos(a.hi);
    default:
      return std::log1p(a.hi) + (a.lo ? a.lo / (1 + a.hi) : 0);
  }
}

bool is_comparison(Operation operation) {
  return operation >= Operation::kLess && operation <= Operation::kNotEqual;
}

// BadValue's problem, for finite operands that gave no finite result.
const char* cause(Operation operation, double a, double b) {
  if (operation == Operation::kLog || operation == Operation::kLog10) return "logarithm";
  if (operation == Operation::kLog1p) return "log1p";
  if (operation == Operation::kSqrt) return "root";
  if (operation == Operation::kDivide && b == 0) return "division";
  if (operation == Operation::kPower && a == 0) return "division";
  if (operation == Operation::kPower && a < 0 && b != std::floor(b)) return "power";
  return "overflow";
}

}  // namespace

void load_exactly(const ColumnView& integers, RowSpan rows, DDSpan out) {
  const bool low_first = (std::endian::native == std::endian::little) != integers.byte_swapped;
  ColumnView high = integers, low = integers;
  high.type = integers.type == Type::kInt64 ? Type::kInt32 : Type::kUInt32;
  low.type = Type::kUInt32;
  (low_first ? high : low).data += sizeof(std::int32_t);
  kernel().load.convert(high, rows, out.hi), kernel().load.convert(low, rows, out.lo);
  for (int r = 0; r < rows.count; ++r) out.set(r, scalar::two_sum(out.hi[r] * 0x1p32, out.lo[r]));
}

Calculator::Calculator(const MatrixView& matrix) {
  int depth = 0;
  matrix.for_each_term([&](const ColumnView& column) {
    if (column.program) depth = std::max(depth, column.program->depth);
  });
  if (depth == 0) return;
  panel_ = Panel(2 * depth + 5);
  const auto pair = [&](int i) { return DDSpan{panel_[2 * i], panel_[2 * i + 1]}; };
  for (int i = 0; i < depth; ++i) stack_.push_back({pair(i)});
  result_ = pair(depth), scratch_ = pair(depth + 1), missing_ = panel_[2 * depth + 4];
}

Calculator::Result Calculator::run(const Program& program, RowSpan rows, int column, DDSpan out) {
  program_ = &program, rows_ = rows, column_ = column;
  count_ = static_cast<int>(rows.count), padded_ = padded(count_);
  depth_ = 0, knows_missing_ = false;
  for (const Step& step : program.steps) {
    operands_of(step.operation) == 0 ? push(step) : apply(step.operation);
    if (program.rounds) std::fill_n(stack_[depth_ - 1].values.lo, padded_, 0.0);
  }
  const DDSpan found = stack_[0].values;
  for (int r = 0; knows_missing_ && r < count_; ++r) {
    if (std::isnan(missing_[r])) found.set(r, {missing_[r], 0});
  }
  std::fill(std::copy_n(found.lo, count_, out.lo), out.lo + padded_, 0.0);
  std::copy_n(found.hi, count_, out.hi);
  return {kernel_.load.scan(out.hi, count_), magnitude(kernel_.load.scan(out.lo, count_)) > 0};
}

void Calculator::push(const Step& step) {
  auto& [values, is_constant, is_input] = stack_[depth_++];
  is_input = step.operation == Operation::kInput, is_constant = !is_input;
  if (is_constant) return fill(values, step.constant);
  const ColumnView& input = program_->inputs[step.input];
  const Range range = kernel_.load.load(input, rows_, 0, values.hi);
  std::fill(values.hi + count_, values.hi + padded_, 1.0);
  std::fill_n(values.lo, padded_, 0.0);
  if (is_long_integer(input.type) && magnitude(range) >= 0x1p53 && !program_->rounds) {
    load_exactly(input, rows_, values);
  }
  if (!range.finite) find_missing();
  if (input.ticks_per_day == 0 || input.ticks_per_day == 1) return;
  fill(scratch_, input.ticks_per_day);
  kernel_.terms.divide(values, scratch_, padded_, values);
}

void Calculator::apply(Operation operation) {
  const Operand& b = stack_[depth_ - 1];
  depth_ -= operands_of(operation) - 1;
  Operand& a = stack_[depth_ - 1];
  compute(operation, a, b, result_);
  if (!is_finite(result_)) {
    find_missing();
    for (int r = 0; r < count_; ++r) {
      if (std::isfinite(result_.hi[r]) || std::isnan(missing_[r])) continue;
      // Near the ends of the range, the low part can overflow where the value does not.
      result_.set(r, {rounded(operation, {a.values.hi[r]}, b.values.hi[r])});
      if (std::isfinite(result_.hi[r])) continue;
      throw BadValue(cause(operation, a.values.hi[r], b.values.hi[r]), column_, rows_[r]);
    }
  }
  std::swap(a.values, result_);
  a.is_constant = a.is_constant && b.is_constant, a.is_input = false;
}

// For one operand, `b` is `a`.
void Calculator::compute(Operation operation, const Operand& a, const Operand& b, DDSpan out) {
  if (is_comparison(operation)) return compare(operation, a, b, out);
  const ConstDDSpan x = a.values, y = b.values;
  switch (operation) {
    case Operation::kAdd:
      return kernel_.terms.add(x, y, padded_, out);
    case Operation::kSubtract:
      return kernel_.terms.subtract(x, y, padded_, out);
    case Operation::kMultiply:
      return kernel_.terms.multiply(x, y, padded_, out);
    case Operation::kDivide:
      return kernel_.terms.divide(x, y, padded_, out);
    case Operation::kNegate:
    case Operation::kAbs:
      for (int r = 0; r < padded_; ++r) {
        out.set(r, operation == Operation::kNegate || x.hi[r] < 0 ? -x[r] : x[r]);
      }
      return;
    case Operation::kSqrt:
      fill(out, 0);
      return kernel_.terms.root(x.hi, padded_, out.hi);
    case Operation::kLog:
      fill(out, 0);
      kernel_.terms.log(x, padded_, out.hi);
      if (kernel_.load.scan(x.hi, count_).min >= kLeastNormal) return;
      for (int r = 0; r < count_; ++r) {
        if (x.hi[r] < kLeastNormal) out.hi[r] = std::log(x.hi[r]);
      }
      return;
    default:
      const double exponent = y.hi[0];
      // Stored format 1 had NumPy's powers: the C library's, but for squares and reciprocals.
      const bool by_squaring = program_->rounds ? exponent == 2 || exponent == -1
                                                : std::abs(exponent) <= kHighestWholePower;
      if (operation == Operation::kPower && b.is_constant && exponent == std::floor(exponent) &&
          by_squaring) {
        return raise(x, exponent, out);
      }
      fill(out, 1);
      for (int r = 0; r < count_; ++r) out.hi[r] = rounded(operation, x[r], y.hi[r]);
  }
}

// Two columns compare exactly, to the nanosecond. Anything else compares as doubles, so that
// x / 10 == 0.3 holds for x = 3, as it does in R and NumPy.
void Calculator::compare(Operation operation, const Operand& a, const Operand& b,
                         DDSpan out) const {
  using enum Operation;
  const double below = operation == kLess || operation == kLessOrEqual || operation == kNotEqual;
  const double above =
      operation == kGreater || operation == kGreaterOrEqual || operation == kNotEqual;
  const double equal =
      operation == kLessOrEqual || operation == kGreaterOrEqual || operation == kEqual;
  const ConstDDSpan x = a.values, y = b.values;
  const bool exactly = a.is_input && b.is_input;
  for (int r = 0; r < padded_; ++r) {
    const double gap = (x.hi[r] - y.hi[r]) + (exactly ? x.lo[r] - y.lo[r] : 0);
    const double rounding = 0x1p-100 * std::abs(x.hi[r]);  // of times in days
    out.set(r, {gap > rounding ? above : gap < -rounding ? below : equal});
  }
}

// By repeated squaring.
void Calculator::raise(ConstDDSpan base, double exponent, DDSpan out) {
  const auto bits = static_cast<unsigned>(std::abs(exponent));
  if (bits == 0) return fill(out, 1);
  ConstDDSpan power = base;
  for (unsigned bit = std::bit_floor(bits) >> 1; bit; bit >>= 1, power = out) {
    kernel_.terms.multiply(power, power, padded_, out);
    if (bits & bit) kernel_.terms.multiply(out, base, padded_, out);
  }
  if (exponent > 1) return;
  fill(scratch_, 1);
  exponent < 0 ? kernel_.terms.divide(scratch_, power, padded_, out)
               : kernel_.terms.multiply(scratch_, power, padded_, out);
}

void Calculator::fill(DDSpan out, double value) const {
  std::fill_n(out.hi, padded_, value), std::fill_n(out.lo, padded_, 0.0);
}

bool Calculator::is_finite(ConstDDSpan values) const {
  return kernel_.load.scan(values.hi, count_).finite;
}

void Calculator::find_missing() {
  if (std::exchange(knows_missing_, true)) return;
  std::fill_n(missing_, count_, 0.0);
  double* const values = scratch_.hi;
  for (const ColumnView& input : program_->inputs) {
    if (std::isinf(magnitude(kernel_.load.load(input, rows_, 0, values)))) {
      const double* const bad =
          std::find_if(values, values + count_, [](double x) { return std::isinf(x); });
      if (bad < values + count_) throw BadValue("infinite", column_, rows_[bad - values]);
    }
    for (int r = 0; r < count_; ++r) missing_[r] += values[r] * 0;
  }
}

}  // namespace fastreg
