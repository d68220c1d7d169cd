#include "state/moments.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>

namespace fastreg {
namespace {

// Below the exponent of any column that holds something.
constexpr int kEmptyExponent = -4000;

// The exponent that brings a column's sum of squares about `shift` near 1.
int natural_exponent(const Moments& moments, int j, DD shift) {
  const auto norm_exponent = [&](int i) {
    const double square = moments.sums.row(i)[i].hi;
    return square > 0 ? moments.columns[i].exponent + std::ilogb(square) / 2 : kEmptyExponent;
  };
  int exponent = norm_exponent(j);
  const double move = (moments.columns[j].shift - shift).hi;
  if (move != 0) exponent = std::max(exponent, norm_exponent(0) + std::ilogb(move));
  // A constant column has no squares; this keeps its scaled shift finite.
  if (shift.hi != 0) exponent = std::max(exponent, norm_exponent(0) + std::ilogb(shift.hi) - 100);
  return exponent;
}

// A column that strays beyond a factor of two of its shift has no offset worth removing.
bool shift_suits(DD shift, const ColumnState& column) {
  const double low = column.min.hi / shift.hi, high = column.max.hi / shift.hi;
  return std::min(low, high) >= 0.5 && std::max(low, high) <= 2;
}

// Widens the range of column j by that of `other`'s column k. Returns the exponent for their sum,
// and sets its shift.
int join_column(Moments& moments, int j, const Moments& other, int k, DD& shift) {
  ColumnState& column = moments.columns[j];
  column.min = std::min(column.min, other.columns[k].min);
  column.max = std::max(column.max, other.columns[k].max);
  column.epsilon = std::max(column.epsilon, other.columns[k].epsilon);
  shift = column.shift.hi != 0 && shift_suits(column.shift, column) ? column.shift : DD{};
  const int natural =
      std::max(natural_exponent(moments, j, shift), natural_exponent(other, k, shift));
  // Ordinary data keeps its exponents, which spares both sides a pass over their sums.
  return std::abs(natural - column.exponent) <= 64 ? column.exponent : natural;
}

template <class ShiftOf>
void move_shifts(Moments& moments, ShiftOf shift_of) {
  std::vector<DD> shifts(moments.width());
  std::vector<int> exponents(moments.width());
  for (int j = 0; j < moments.width(); ++j) {
    if (j > 0) shifts[j] = shift_of(j);
    exponents[j] = natural_exponent(moments, j, shifts[j]);
  }
  moments.rebase(shifts, exponents);
}

}  // namespace

std::int64_t add_counts(std::int64_t a, std::int64_t b) {
  if (b > std::numeric_limits<std::int64_t>::max() - a) {
    throw std::overflow_error("The number of observations passes the limit of 2^63.");
  }
  return a + b;
}

DD Moments::scaled_shift(int column) const {
  return times_power_of_two(columns[column].shift, columns[0].exponent - columns[column].exponent);
}

Moments Moments::select(std::span<const int> chosen) const {
  Moments result(static_cast<int>(chosen.size()));
  result.count = count;
  result.dropped = dropped;
  result.log_weight_sum = log_weight_sum;
  result.spent_df = spent_df;
  if (raw) result.raw = std::make_shared<Moments>(raw->select(chosen));
  if (!monomials.empty()) result.monomials.resize(chosen.size());
  int unmoved = 0;
  while (unmoved < result.width() && chosen[unmoved] == unmoved) ++unmoved;
  for (int i = 0; i < result.width(); ++i) {
    if (chosen[i] < 0) continue;
    if (!monomials.empty()) result.monomials[i] = monomials[chosen[i]];
    result.columns[i] = columns[chosen[i]];
    const DDSpan row = result.sums.row(i);
    if (i < unmoved) {
      std::copy_n(sums.row(i).hi, i + 1, row.hi), std::copy_n(sums.row(i).lo, i + 1, row.lo);
      continue;
    }
    for (int j = 0; j <= i; ++j) {
      if (chosen[j] >= 0) row.set(j, sums.symmetric(chosen[i], chosen[j]));
    }
  }
  return result;
}

void Moments::rebase(std::span<const DD> shifts, std::span<const int> exponents) {
  struct Change {
    double factor;
    DD move, old_sum;
  };
  std::vector<Change> changes(width());
  std::vector<int> moved;
  bool any_scaled = false;
  for (int i = 0; i < width(); ++i) {
    ColumnState& column = columns[i];
    const DDSpan row = sums.row(i);
    Change& change = changes[i];
    const int step = column.exponent - exponents[i];
    change.factor = row[i].hi > 0 || step == 0 ? std::ldexp(1.0, step) : 0;
    any_scaled = any_scaled || step != 0;
    change.move = times_power_of_two(column.shift - shifts[i], exponents[0] - exponents[i]);
    for (int j = 0; any_scaled && j <= i; ++j) {
      row.set(j, scaled(scaled(row[j], change.factor), changes[j].factor));
    }
    change.old_sum = row[0];
    column.noise = column.noise * change.factor * change.factor;
    column.shift = shifts[i];
    column.exponent = exponents[i];

    // (u_i + move_i)(u_j + move_j) = u_i u_j + move_i u_j + move_j (u_i + move_i)
    if (change.move.hi != 0) {
      const double old_square = row[i].hi;
      for (int j = 0; j <= i; ++j) row.set(j, add_product(row[j], change.move, changes[j].old_sum));
      moved.push_back(i);
      const double added_square = change.move.hi * change.move.hi * sums.row(0)[0].hi;
      column.noise += 0x1p-102 * (old_square + added_square);
    }
    for (const int j : moved) row.set(j, add_product(row[j], changes[j].move, row[0]));
  }
}

void Moments::normalise(bool keep_shifts) {
  move_shifts(*this, [&](int j) { return keep_shifts ? columns[j].shift : DD{}; });
}

void Moments::centre() {
  if (count == 0) return;
  move_shifts(*this, [&](int j) {
    const DD offset = sums.row(j)[0] / sums.row(0)[0];
    return columns[j].shift + times_power_of_two(offset, columns[j].exponent - columns[0].exponent);
  });
}

void Moments::merge(Moments other) {
  if (other.width() != width()) throw std::invalid_argument("the states differ in width");
  const std::int64_t total = add_counts(count, other.count);
  dropped = other.dropped = add_counts(dropped, other.dropped);
  if (count == 0) std::swap(*this, other);
  if (other.count == 0) return;

  std::vector<DD> shifts(width());
  std::vector<int> exponents(width());
  for (int j = 0; j < width(); ++j) exponents[j] = join_column(*this, j, other, j, shifts[j]);
  rebase(shifts, exponents);
  other.rebase(shifts, exponents);

  const DDSpan mine = sums.entries().data(), theirs = other.sums.entries().data();
  for (std::size_t i = 0, n = sums.entries().size(); i < n; ++i) mine.set(i, mine[i] + theirs[i]);
  for (int j = 0; j < width(); ++j) {
    const double square = sums.row(j)[j].hi;
    columns[j].noise += other.columns[j].noise + 0x1p-106 * square;
  }
  count = total;
  log_weight_sum = log_weight_sum + other.log_weight_sum;
}

void Moments::merge(const Moments& other, std::span<const int> places) {
  std::vector<int> sources(width(), -1);
  for (int k = 0; k < other.width(); ++k) sources[places[k]] = k;
  bool is_sparse = count > 0 && other.count > 0 && other.width() < width();
  // About a shift, a column of zeros has sums too.
  for (int j = 0; j < width(); ++j) is_sparse &= sources[j] >= 0 || columns[j].shift.hi == 0;
  if (!is_sparse) return merge(other.select(sources));

  const std::int64_t total = add_counts(count, other.count);
  dropped = add_counts(dropped, other.dropped);
  std::vector<DD> shifts(width()), their_shifts;
  std::vector<int> exponents(width()), their_exponents;
  for (int j = 0; j < width(); ++j) {
    const int k = sources[j];
    exponents[j] = k < 0 ? columns[j].exponent : join_column(*this, j, other, k, shifts[j]);
  }
  bool must_move = false;
  for (const int j : places) {
    their_shifts.push_back(shifts[j]), their_exponents.push_back(exponents[j]);
    const ColumnState& column = other.columns[sources[j]];
    must_move |= column.exponent != exponents[j] || (column.shift - shifts[j]).hi != 0;
  }
  rebase(shifts, exponents);
  std::optional<Moments> moved;
  if (must_move) moved.emplace(other).rebase(their_shifts, their_exponents);
  const Moments& more = moved ? *moved : other;

  for (int k = 0; k < other.width(); ++k) {
    const ConstDDSpan theirs = more.sums.row(k);
    const int i = places[k];
    for (int l = 0; l <= k; ++l) {
      if (theirs.hi[l] == 0) continue;  // as between most levels
      const DDSpan entry = sums.row(std::max(i, places[l])) + std::min(i, places[l]);
      entry.set(0, entry[0] + theirs[l]);
    }
    columns[i].noise += more.columns[k].noise + 0x1p-106 * sums.row(i)[i].hi;
  }
  count = total;
  log_weight_sum = log_weight_sum + other.log_weight_sum;
}

void Moments::combine(int column, int first, int second, double sign) {
  const ColumnState &a = columns[first], &b = columns[second];
  const int exponent = std::max(a.exponent, b.exponent);
  const double left = std::ldexp(1.0, a.exponent - exponent);
  const double right = std::ldexp(sign, b.exponent - exponent);
  const auto product_with = [&](int j) {
    return scaled(sums.symmetric(first, j), left) + scaled(sums.symmetric(second, j), right);
  };
  const DDSpan row = sums.row(column);
  for (int j = 0; j < column; ++j) row.set(j, product_with(j));
  row.set(column, product_with(column));

  const auto error_of = [&](int j) {
    return std::sqrt(columns[j].noise + 0x1p-102 * sums.row(j).hi[j]);
  };
  const double error = left * error_of(first) + std::abs(right) * error_of(second);
  columns[column] = {a.shift + scaled(b.shift, sign), exponent,
                     std::max(a.epsilon, b.epsilon),  error * error,
                     std::min(a.min, b.min),          std::max(a.max, b.max)};
}

void Moments::note_roundings(double additions) {
  for (int j = 0; j < width(); ++j) {
    columns[j].noise += 0x1p-107 * (16 + additions) * sums.row(j)[j].hi;
  }
}

void Moments::divide_column(int column, double divisor) {
  ColumnState& state = columns[column];
  if (!state.seen()) return;
  const DD by{divisor};
  for (int j = 0; j <= column; ++j) sums.row(column).set(j, sums.row(column)[j] / by);
  for (int i = column; i < width(); ++i) sums.row(i).set(column, sums.row(i)[column] / by);
  state.noise = state.noise / divisor / divisor + 0x1p-102 * sums.row(column)[column].hi;
  state.shift = state.shift / by;
  state.min = state.min / by;
  state.max = state.max / by;
  state.epsilon = std::max(state.epsilon, 0x1p-98);
}

}  // namespace fastreg
