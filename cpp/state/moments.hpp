// The state: weighted cross-products of [1, columns...], and its one merge.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "core/double_double.hpp"

namespace fastreg {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// The most columns in a state. A model's own limit is lower, and the Python layer enforces it.
constexpr int kMaxWidth = 8192;

struct ColumnState {
  // With them, sums(i, j) * 2^(exponent_i + exponent_j) = sum of w (x_i - shift_i)(x_j - shift_j).
  DD shift;
  int exponent = 0;
  // How much of a value could be rounding that it came with; 0 for whole numbers.
  double epsilon = 0;
  // The error that summing left in sums(i, j) is below sqrt(noise_i * noise_j).
  double noise = 0;
  // Over the rows that count. A cell of a factor term has the range of the term's values.
  DD min{kInfinity}, max{-kInfinity};

  bool seen() const { return min.hi <= max.hi; }
};

// A column as a product of whole powers of some variables, which are numbered from 0.
struct Power {
  int input, degree;
};
using Monomial = std::vector<Power>;

struct Moments {
  explicit Moments(int width = 1) : columns(width), sums(width) {}

  int width() const { return static_cast<int>(columns.size()); }

  // The state of these columns alone, the constant first. -1 stands for a column of zeros.
  Moments select(std::span<const int> chosen) const;

  void merge(Moments other);
  // Adds `other`'s column k to column places[k], and leaves the rest of the sums untouched. The
  // places are distinct, and the first is 0.
  void merge(const Moments& other, std::span<const int> places);

  // Makes `column` the sum of two earlier ones or, for a sign of -1, their difference. Each row
  // must be 0 in the result, or have the value that one of the two has.
  void combine(int column, int first, int second, double sign);

  // Expresses the same sums about other shifts and exponents.
  void rebase(std::span<const DD> shifts, std::span<const int> exponents);

  // Rebases so that the diagonal is near 1, about the present shifts or about zero.
  void normalise(bool keep_shifts);

  // Rebases so that the diagonal is near 1, about the means.
  void centre();

  // Changes a column's unit, without the digits that converting each row would cost.
  void divide_column(int column, double divisor);

  // Adds to the noise what so many additions to each sum may have left.
  void note_roundings(double additions);

  // The shift of a column in the units of `sums`.
  DD scaled_shift(int column) const;

  std::int64_t count = 0;    // observations
  std::int64_t dropped = 0;  // rows left out for a missing value
  DD log_weight_sum;         // for the likelihood
  std::vector<ColumnState> columns;
  Triangle sums;
  // For the solver, and neither merged nor stored: none, or one for each column.
  std::vector<Monomial> monomials;
  // Where effects or instruments have changed the sums, which then no longer merge: the same
  // columns as the rows had them, to judge rounding by; and the rank of the effects.
  std::shared_ptr<const Moments> raw;
  std::int64_t spent_df = 0;
};

// Throws std::overflow_error where a count would pass 2^63.
std::int64_t add_counts(std::int64_t a, std::int64_t b);

}  // namespace fastreg
