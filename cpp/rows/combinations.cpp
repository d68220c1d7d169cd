#include "rows/combinations.hpp"

#include <optional>

#include "kernels/linear_algebra.hpp"
#include "rows/evaluator.hpp"

namespace fastreg {
namespace {

// A robust variance below this share of the classical one is the rounding of a true 0.
constexpr double kNegligibleShare = 1e-22;

// Weights on the frame's coefficients, of which the largest is near 1.
struct Framed {
  Framed(const Solution& solution, const Weights& given) : weights(solution.width() - 1) {
    const DDSpan a = weights.data();
    for (const auto& [j, weight] : given) a.set(j, weight);
    constant = a[0];
    const auto unit = [&](int j) {
      return solution.response_exponent() - solution.frame[j].exponent;
    };
    std::optional<int> largest;
    for (int j = 0; j < size(); ++j) {
      if (j && constant.hi != 0) a.set(j, add_product(a[j], -constant, solution.frame[j].shift));
      if (a.hi[j] == 0 || !std::isfinite(a.hi[j])) continue;
      used.push_back(j);
      const int own = std::ilogb(a.hi[j]) + unit(j);
      largest = std::max(largest.value_or(own), own);
    }
    exponent = largest.value_or(0);
    for (const int j : used) a.set(j, times_power_of_two(a[j], unit(j) - exponent));
  }

  int size() const { return static_cast<int>(weights.size()); }

  // With the first `count` entries of `row`.
  DD times(ConstDDSpan row, int count) const {
    if (std::ssize(used) * 8 > count) return dot(row, weights.data(), count);
    DD sum;
    for (const int j : used) {
      if (j < count) sum = add_product(sum, row[j], weights.data()[j]);
    }
    return sum;
  }

  DDArray weights;
  std::vector<int> used;
  DD constant;       // the intercept's weight, as it was given
  int exponent = 0;  // results in the frame are in units of 2^exponent
};

// A covariance of two combinations is the dot product of one's `left` and the other's `right`.
struct Sides {
  DDArray left, right;
  DD with(const Sides& other) const {
    return dot(left.data(), other.right.data(), static_cast<int>(left.size()));
  }
};

Sides classical_sides(const Solution& solution, const Framed& row) {
  Sides sides{DDArray(row.size()), DDArray(row.size())};
  const DD variance{solution.residual_variance()};
  for (int j = 0; j < row.size(); ++j) {
    if (!solution.factors.kept(j)) continue;
    const DD reduced = row.times(solution.factors.inverse.row(j), j + 1);
    sides.left.data().set(j, reduced);
    sides.right.data().set(j, reduced * solution.factors.reciprocals[j] * variance);
  }
  return sides;
}

Sides robust_sides(const Triangle& covariance, const Framed& row) {
  Sides sides{row.weights, DDArray(row.size())};
  const DDSpan product = sides.right.data();
  for (int j = 0; j < row.size(); ++j) product.set(j, row.times(covariance.row(j), j + 1));
  for (const int j : row.used) add_multiple(row.weights.data()[j], covariance.row(j), product, j);
  return sides;
}

// The weights must obey each relation among the columns, as a row must to get a prediction.
int undetermined_by(const Solution& solution, const Framed& row, std::span<const int> redundant) {
  const ConstDDSpan a = row.weights.data();
  double largest = 0;
  for (const int j : row.used) {
    if (solution.factors.kept(j)) largest = std::max(largest, std::abs(a.hi[j]));
  }
  for (const int j : redundant) {
    const ConstDDSpan relation = solution.factors.inverse.row(j);
    const bool is_alone = std::all_of(relation.hi, relation.hi + j, [](double x) { return !x; });
    if (is_alone && a.hi[j] != 0 && (row.constant.hi == 0 || solution.frame[j].shift.hi == 0)) {
      return j;  // a column with no size of its own to compare with the others
    }
    const double left = std::sqrt(std::abs(solution.factors.pivots[j].hi) * solution.count);
    const double slack = 16 * slack_of(solution, j) + left;
    if (std::abs(row.times(relation, j + 1).hi) > slack * largest) return j;
  }
  return 0;
}

Triangle covariances(std::span<const Sides> sides, Team& team) {
  Triangle result(static_cast<int>(sides.size()));
  team.run(std::ssize(sides), team.workers(std::ssize(sides)), [&](std::int64_t i, int) {
    team.checkpoint();
    for (int j = 0; j <= i; ++j) result.row(static_cast<int>(i)).set(j, sides[i].with(sides[j]));
  });
  return result;
}

}  // namespace

std::vector<Combined> combine(const Solution& solution, const Triangle* robust,
                              std::span<const Weights> rows, std::span<const int> fixed,
                              Team& team) {
  const int last = solution.width() - 1;
  std::vector<int> redundant;
  for (int j = 1; j < last; ++j) {
    if (!solution.factors.kept(j) && !std::ranges::count(fixed, j)) redundant.push_back(j);
  }
  std::vector<Combined> found(rows.size());
  team.run(std::ssize(rows), team.workers(std::ssize(rows)), [&](std::int64_t i, int) {
    team.checkpoint();
    const Framed row(solution, rows[i]);
    const DD change = -row.times(solution.factors.inverse.row(last), last);
    const Sides classical = classical_sides(solution, row);
    double variance = solution.df_residual > 0 ? classical.with(classical).hi : kNaN;
    if (robust && solution.df_residual > 0) {
      const Sides sides = robust_sides(*robust, row);
      const double own = sides.with(sides).hi;
      variance = own < kNegligibleShare * variance ? 0 : own;
    }
    found[i] = {add_product(times_power_of_two(change, row.exponent), row.constant,
                            solution.frame[last].shift),
                std::ldexp(std::sqrt(variance), row.exponent),
                undetermined_by(solution, row, redundant)};
  });
  return found;
}

double joint_fvalue(const Solution& solution, const Triangle* robust, std::span<const Weights> rows,
                    std::span<const DD> gaps, Team& team) {
  const int size = static_cast<int>(rows.size());
  std::vector<Sides> classical, own;
  DDArray scaled_gaps(size);
  for (int i = 0; i < size; ++i) {
    team.checkpoint();
    const Framed row(solution, rows[i]);
    classical.push_back(classical_sides(solution, row));
    if (robust) own.push_back(robust_sides(*robust, row));
    scaled_gaps.data().set(i, times_power_of_two(gaps[i], -row.exponent));
  }
  bool singular = false;
  const auto factors_of = [&](const Triangle& matrix, const Factorisation* before) {
    const auto is_regular = [&](int j, DD pivot, ConstDDSpan) {
      const double floor = before ? kNegligibleShare * before->pivots[j].hi : 0;
      singular |= !(pivot.hi > floor + 0x1p-96 * matrix.row(j).hi[j]);
      return !singular;
    };
    return factorise(matrix, size, is_regular, team);
  };
  Factorisation factors = factors_of(covariances(classical, team), nullptr);
  if (robust && !singular) factors = factors_of(covariances(own, team), &factors);
  if (singular) return kNaN;
  double squares = 0;
  for (int j = 0; j < size; ++j) {
    const double reduced = dot(factors.inverse.row(j), scaled_gaps.data(), j + 1).hi;
    squares += reduced * reduced * factors.reciprocals[j].hi;
  }
  return squares / size;
}

}  // namespace fastreg
