#include "solve/rounding.hpp"

#include <algorithm>

#include "core/precision.hpp"

namespace fastreg {
namespace {

// The bound on the sums' error is ten times what they lose, or more. So this leaves six digits.
constexpr double kLeastClearance = 1e5;

// A residual is not called 0 unless the sums can tell it from this share of the response's square.
constexpr double kLeastResolved = 0x1p-40;

double size_of(const ColumnState& column) { return std::max(-column.min.hi, column.max.hi); }

double relative_range(const ColumnState& column) {
  const double size = size_of(column);
  return size > 0 ? (scaled(column.max, 0.5) - scaled(column.min, 0.5)).hi / size * 2 : 0;
}

int degree_of(const Monomial& monomial) {
  int degree = 0;
  for (const Power& power : monomial) degree += power.degree;
  return degree;
}

bool divides(const Monomial& part, const Monomial& whole) {
  return !part.empty() && std::ranges::all_of(part, [&](const Power& power) {
    return std::ranges::any_of(whole, [&](const Power& other) {
      return other.input == power.input && other.degree >= power.degree;
    });
  });
}

}  // namespace

bool is_constant(const ColumnState& column) {
  return relative_range(column) <= widest_constant(column.epsilon, size_of(column));
}

RoundingFloor::RoundingFloor(const Moments& moments) : monomials_(moments.monomials) {
  if (moments.raw) {
    Moments raw = *moments.raw;
    std::vector<DD> shifts;
    std::vector<int> exponents;
    for (const ColumnState& column : raw.columns) shifts.push_back(column.shift);
    for (const ColumnState& column : moments.columns) exponents.push_back(column.exponent);
    raw.rebase(shifts, exponents);
    measure(raw);
  } else {
    measure(moments);
  }
  for (int j = 0; j < moments.width(); ++j) {  // with the solver's own rounding
    columns_[j].sums = std::sqrt(moments.columns[j].noise + 0x1p-101 * moments.sums.row(j).hi[j]);
  }
}

void RoundingFloor::measure(const Moments& moments) {
  const DD weight = moments.sums.row(0)[0];
  columns_.reserve(moments.width());
  for (int j = 0; j < moments.width(); ++j) {
    const ColumnState& column = moments.columns[j];
    const DD sum = moments.sums.row(j)[0], square = moments.sums.row(j)[j];
    const double shift = moments.scaled_shift(j).hi, range = relative_range(column);
    const double unshifted = std::max(square.hi + shift * (2 * sum.hi + shift * weight.hi), 0.0);
    // The zeros in the other levels' rows are no part of the spread of a level's values.
    const double spread = std::min((square - sum * sum / weight).hi, unshifted * range * range);
    columns_.push_back({std::sqrt(unshifted), shift, column.epsilon,
                        column.epsilon * column.epsilon * unshifted, 0,
                        is_constant(column) ? kInfinity : spread});
  }
  if (!monomials_.empty()) find_inputs(moments);
}

void RoundingFloor::find_inputs(const Moments& moments) {
  products_ = moments.sums;
  for (int j = 0; j < moments.width(); ++j) {
    const ColumnState& column = moments.columns[j];
    const int degree = degree_of(monomials_[j]);
    for (const Power& power : monomials_[j]) {
      if (power.input >= std::ssize(inputs_)) inputs_.resize(power.input + 1);
      Input& input = inputs_[power.input];
      input.powers.emplace_back(j, power.degree);
      if (!column.seen() || (input.lowest_degree && degree >= input.lowest_degree)) continue;
      input.lowest_degree = degree, input.epsilon = column.epsilon;
      input.relative_range = is_constant(column) ? 0 : relative_range(column) / degree;
    }
  }
}

double RoundingFloor::of_sums(const double* coefficients, int count) const {
  double length = 0;
  for (int j = 0; j < count; ++j) length += std::abs(coefficients[j]) * columns_[j].sums;
  return length * length;
}

double RoundingFloor::of_input(const double* coefficients, int count) const {
  double square = 0;
  for (int j = 0; j < count; ++j) square += coefficients[j] * coefficients[j] * columns_[j].input;
  return square;
}

// The core forms products exactly, so an input's rounding moves all its powers together. A relative
// change in it moves each column by that times its degree, and those moves may cancel.
double RoundingFloor::of_shared_input(const double* coefficients, int count) const {
  double square = 0;
  for (int j = 0; j < count; ++j) {
    if (monomials_[j].empty()) square += coefficients[j] * coefficients[j] * columns_[j].input;
  }
  for (const Input& input : inputs_) {
    std::vector<std::pair<int, DD>> moves{{0, {}}};
    for (const auto& [j, degree] : input.powers) {
      if (j >= count || coefficients[j] == 0 || input.epsilon == 0) continue;
      const DD move = scalar::two_product(coefficients[j], degree);
      moves[0].second = add_product(moves[0].second, move, {columns_[j].shift});
      moves.emplace_back(j, move);
    }
    DD moved;
    for (const auto& [i, left] : moves) {
      for (const auto& [j, right] : moves) {
        moved = add_product(moved, left * right, products_.symmetric(i, j));
      }
    }
    square += input.epsilon * input.epsilon * std::abs(moved.hi);
  }
  return square;
}

bool RoundingFloor::explains(int column, double square, const double* coefficients,
                             int count) const {
  const double left = square - of_sums(coefficients, count);
  if (!(left > 0)) return true;
  const double rounding = of_input(coefficients, count);
  if (left > rounding) return false;
  if (columns_[column].spread == kInfinity) return true;

  double coarsest = 0;
  for (int j = 0; j < count; ++j) {
    if (coefficients[j] != 0) coarsest = std::max(coarsest, columns_[j].epsilon);
  }
  const double share = negligible_share(coarsest, left <= rounding / 128);
  return left <= share * share * columns_[column].spread &&
         (monomials_.empty() || left <= of_shared_input(coefficients, count));
}

bool RoundingFloor::takes_part(int j, int column, const double* coefficients) const {
  const double spread = columns_[j].spread;
  return spread < kInfinity &&
         coefficients[j] * coefficients[j] * spread >= 0x1p-20 * columns_[column].spread;
}

int RoundingFloor::highest_power(int column, const double* coefficients, int count) const {
  int highest = 0;
  for (int j = 1; j < count; ++j) {
    const bool is_higher = degree_of(monomials_[j]) >= std::max(2, degree_of(monomials_[highest]));
    if (is_higher && takes_part(j, column, coefficients)) highest = j;
  }
  return highest;
}

int RoundingFloor::outruns_sums(int column, double square, const double* coefficients,
                                const std::vector<double>& pivots) const {
  if (monomials_.empty()) return 0;
  const double needed = kLeastClearance * of_sums(coefficients, column + 1);
  const int highest = square < needed ? highest_power(column, coefficients, column + 1) : 0;
  if (!highest || !explains(column, square, coefficients, column + 1)) return highest;

  const Monomial& monomial = monomials_[highest];
  for (int j = 1; j < column; ++j) {  // what holds a redundant factor is redundant
    if (pivots[j] == 0 && norm(j) > 0 && divides(monomials_[j], monomial)) return 0;
  }
  // What lower powers would leave of it if its inputs filled their ranges (Chebyshev).
  double length = std::abs(coefficients[highest]) * norm(highest);
  for (const Power& power : monomial) {
    double range = inputs_[power.input].relative_range;
    if (range == 0) return 0;
    // Within a level, an input may span far less than it does overall. Its pivot tells.
    for (const auto& [j, degree] : inputs_[power.input].powers) {
      if (j >= column || degree_of(monomials_[j]) > 1) continue;
      if (takes_part(j, column, coefficients))
        range = std::min(range, 8 * std::sqrt(pivots[j]) / norm(j));
    }
    length *= std::pow(range / 4, power.degree);
  }
  return length * length < needed ? highest : 0;
}

int RoundingFloor::hides_residual(int response, double square, const double* coefficients) const {
  if (monomials_.empty()) return 0;
  const double noise = of_sums(coefficients, response + 1);
  if (square >= kLeastClearance * noise || noise <= kLeastResolved * columns_[response].spread) {
    return 0;
  }
  return highest_power(response, coefficients, response);
}

}  // namespace fastreg
