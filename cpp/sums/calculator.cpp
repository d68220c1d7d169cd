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

// Whether an operand that is not finite is sure to make the result so.
bool passes_gaps_on(Operation operation, bool is_positive_power) {
  using enum Operation;
  return operation == kAdd || operation == kSubtract || operation == kMultiply ||
         operation == kNegate || operation == kAbs || operation == kSqrt || is_positive_power;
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
  panel_ = Panel(2 * depth + 6);
  const auto pair = [&](int i) { return DDSpan{panel_[2 * i], panel_[2 * i + 1]}; };
  for (int i = 0; i < depth; ++i) stack_.emplace_back().room = pair(i);
  result_ = pair(depth), scratch_ = pair(depth + 1), missing_ = panel_[2 * depth + 4];
  std::fill_n(panel_[2 * depth + 5], kBlockRows, 0.0);
  zeros_ = panel_[2 * depth + 5];
}

Calculator::Result Calculator::run(const Program& program, RowSpan rows, int column, DDSpan out) {
  program_ = &program, rows_ = rows, column_ = column;
  count_ = static_cast<int>(rows.count), padded_ = padded(count_);
  if (!evaluate(out)) careful_ = true, evaluate(out);
  careful_ = knows_missing_;

  Operand& found = stack_[0];
  if (found.values.hi != out.hi) std::copy_n(found.values.hi, count_, out.hi);
  if (found.values.lo != out.lo) std::copy_n(found.values.lo, count_, out.lo);
  std::fill(out.lo + count_, out.lo + padded_, 0.0);
  for (int r = 0; knows_missing_ && r < count_; ++r) {
    if (std::isnan(missing_[r])) out.set(r, {missing_[r], 0});
  }
  const bool has_low = found.values.lo != zeros_ &&
                       (out.lo[0] != 0 || magnitude(kernel_.load.scan(out.lo, count_)) > 0);
  return {knows_missing_ ? kernel_.load.scan(out.hi, count_) : range_of(found), has_low};
}

// Unless it is careful, it gives up where a value is not finite.
bool Calculator::evaluate(DDSpan out) {
  depth_ = 0, knows_missing_ = false;
  for (const Step& step : program_->steps) {
    const bool is_final = &step == &program_->steps.back() && count_ == padded_;
    if (operands_of(step.operation) == 0) {
      push(step);
    } else if (!apply(step.operation, is_final ? out : result_)) {
      return false;
    }
    if (program_->rounds) stack_[depth_ - 1].values.lo = zeros_;
  }
  return careful_ || range_of(stack_[0]).finite;
}

void Calculator::push(const Step& step) {
  Operand& operand = stack_[depth_++];
  const DDSpan room = operand.room;
  operand.is_input = step.operation == Operation::kInput, operand.is_constant = !operand.is_input;
  operand.values = {room.hi, zeros_}, operand.range.reset();
  if (operand.is_constant) {
    std::fill_n(room.hi, padded_, step.constant);
    operand.range = {step.constant, step.constant, std::isfinite(step.constant)};
    return;
  }
  const ColumnView& input = program_->inputs[step.input];
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(input.data) % alignof(double) == 0;
  if (input.is_contiguous_double() && is_aligned && !rows_.index && count_ == padded_) {
    operand.values.hi = reinterpret_cast<const double*>(input.data) + rows_.first;
  } else {
    kernel_.load.convert(input, rows_, room.hi);
    std::fill(room.hi + count_, room.hi + padded_, 1.0);
  }
  if (careful_ && !range_of(operand).finite) find_missing();
  if (is_long_integer(input.type) && !program_->rounds && magnitude(range_of(operand)) >= 0x1p53) {
    std::fill(room.lo + count_, room.lo + padded_, 0.0);
    load_exactly(input, rows_, room);
    operand.values = room;
  }
  if (input.ticks_per_day == 0 || input.ticks_per_day == 1) return;
  fill(scratch_, input.ticks_per_day);
  kernel_.terms.divide(operand.values, scratch_, padded_, room);
  operand.values = room, operand.range.reset();
}

bool Calculator::apply(Operation operation, DDSpan out) {
  Operand& b = stack_[depth_ - 1];
  depth_ -= operands_of(operation) - 1;
  Operand& a = stack_[depth_ - 1];
  const bool is_positive_power = operation == Operation::kPower && b.is_constant &&
                                 b.values.hi[0] >= 1 && b.values.hi[0] <= kHighestWholePower;
  if (!careful_ && !passes_gaps_on(operation, is_positive_power) &&
      !(range_of(a).finite && range_of(b).finite)) {
    return false;
  }
  const bool has_low = compute(operation, a, b, out);
  if (careful_ && !kernel_.load.scan(out.hi, count_).finite) explain_results(operation, a, b, out);
  a.values = {out.hi, has_low ? out.lo : zeros_}, a.range.reset();
  if (out.hi == result_.hi) std::swap(a.room, result_);
  a.is_constant = a.is_constant && b.is_constant, a.is_input = false;
  return true;
}

// Each result that is not finite must come of a missing input.
void Calculator::explain_results(Operation operation, const Operand& a, const Operand& b,
                                 DDSpan out) {
  find_missing();
  for (int r = 0; r < count_; ++r) {
    if (std::isfinite(out.hi[r]) || std::isnan(missing_[r])) continue;
    // Near the ends of the range, the low part can overflow where the value does not.
    out.set(r, {rounded(operation, {a.values.hi[r]}, b.values.hi[r])});
    if (std::isfinite(out.hi[r])) continue;
    throw BadValue(cause(operation, a.values.hi[r], b.values.hi[r]), column_, rows_[r]);
  }
}

// For one operand, `b` is `a`. Returns whether it wrote low parts.
bool Calculator::compute(Operation operation, Operand& a, const Operand& b, DDSpan out) {
  if (is_comparison(operation)) return compare(operation, a, b, out), false;
  const ConstDDSpan x = a.values, y = b.values;
  switch (operation) {
    case Operation::kAdd:
      return kernel_.terms.add(x, y, padded_, out), true;
    case Operation::kSubtract:
      return kernel_.terms.subtract(x, y, padded_, out), true;
    case Operation::kMultiply:
      return multiply(x, y, out), true;
    case Operation::kDivide:
      return kernel_.terms.divide(x, y, padded_, out), true;
    case Operation::kNegate:
    case Operation::kAbs:
      for (int r = 0; r < padded_; ++r) {
        out.set(r, operation == Operation::kNegate || x.hi[r] < 0 ? -x[r] : x[r]);
      }
      return true;
    case Operation::kSqrt:
      return kernel_.terms.root(x.hi, padded_, out.hi), false;
    case Operation::kLog:
      kernel_.terms.log({x.hi, x.lo == zeros_ ? nullptr : x.lo}, padded_, out.hi);
      if (range_of(a).finite && range_of(a).min >= kLeastNormal) return false;
      for (int r = 0; r < count_; ++r) {
        if (!std::isnormal(x.hi[r]) || x.hi[r] < 0) out.hi[r] = std::log(x.hi[r]);
      }
      return false;
    default:
      const double exponent = y.hi[0];
      // Stored format 1 had NumPy's powers: the C library's, but for squares and reciprocals.
      const bool by_squaring = program_->rounds ? exponent == 2 || exponent == -1
                                                : std::abs(exponent) <= kHighestWholePower;
      if (operation == Operation::kPower && b.is_constant && exponent == std::floor(exponent) &&
          by_squaring) {
        return raise(x, exponent, out), true;
      }
      for (int r = 0; r < count_; ++r) out.hi[r] = rounded(operation, x[r], y.hi[r]);
      std::fill(out.hi + count_, out.hi + padded_, 1.0);
      return false;
  }
}

void Calculator::multiply(ConstDDSpan a, ConstDDSpan b, DDSpan out) const {
  if (a.lo == zeros_ && b.lo == zeros_) a.lo = b.lo = nullptr;
  kernel_.terms.multiply(a, b, padded_, out);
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
    multiply(power, power, out);
    if (bits & bit) multiply(out, base, out);
  }
  if (exponent > 1) return;
  fill(scratch_, 1);
  exponent < 0 ? kernel_.terms.divide(scratch_, power, padded_, out)
               : kernel_.terms.multiply(scratch_, power, padded_, out);
}

void Calculator::fill(DDSpan out, double value) const {
  std::fill_n(out.hi, padded_, value), std::fill_n(out.lo, padded_, 0.0);
}

const Range& Calculator::range_of(Operand& operand) const {
  if (!operand.range) operand.range = kernel_.load.scan(operand.values.hi, count_);
  return *operand.range;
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
