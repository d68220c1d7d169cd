#include "rows/covariance.hpp"

#include <optional>

#include "kernels/linear_algebra.hpp"
#include "rows/evaluator.hpp"

namespace fastreg {
namespace {

int workers_for(int size, const Team& team) { return size >= 128 ? team.workers(size) : 1; }

// B M B', where `entry(i, j)` gives the triangular B.
template <class Entry>
Triangle congruence(const Triangle& matrix, int size, bool lower, Entry entry, Team& team) {
  const auto start = [&](int i) { return lower ? 0 : i; };
  const auto length = [&](int i) { return lower ? i + 1 : size - i; };
  std::vector<DDArray> rows;
  for (int i = 0; i < size; ++i) {
    const DDSpan row = rows.emplace_back(length(i)).data();
    for (int j = 0; j < length(i); ++j) row.set(j, entry(i, start(i) + j));
  }
  Triangle result(size);
  team.run(size, workers_for(size, team), [&](std::int64_t task, int) {
    team.checkpoint();
    const int i = static_cast<int>(task), first = start(i), stop = first + length(i);
    const ConstDDSpan row = rows[i].data();
    DDArray product(size);  // M times row i of B, as far as the rows up to i reach
    const DDSpan out = product.data();
    for (int j = first; j < stop; ++j) {
      out.set(j, dot(matrix.row(j) + first, row, j - first + 1));
      add_multiple(row[j - first], matrix.row(j), out, j);
    }
    for (int j = 0; j <= i; ++j) {
      result.row(i).set(j, dot(out + start(j), rows[j].data(), length(j)));
    }
  });
  return result;
}

// With the intercept at x = 0 in place of the constant at the shifts.
Triangle unshifted(const Solution& solution, Triangle covariance) {
  const int size = solution.width() - 1;
  DDArray column(size), first(size);
  for (int j = 0; j < size; ++j) {
    for (int i = 0; i < size; ++i) column.data().set(i, covariance.symmetric(i, j));
    first.data().set(j, solution.unshifted_constant(column.data(), size));
  }
  for (int j = 1; j < size; ++j) covariance.row(j).set(0, first.data()[j]);
  covariance.row(0).set(0, solution.unshifted_constant(first.data(), size));
  return covariance;
}

Triangle submatrix(const Triangle& matrix, std::span<const int> columns) {
  Triangle result(static_cast<int>(columns.size()));
  for (int i = 0; i < std::ssize(columns); ++i) {
    for (int j = 0; j <= i; ++j) result.row(i).set(j, matrix.symmetric(columns[i], columns[j]));
  }
  return result;
}

// The products a' V^-1 b of some vectors, where `factors` are those of V.
Triangle inverse_gram(const Factorisation& factors, std::span<const DDArray> vectors, Team& team) {
  const int size = static_cast<int>(factors.pivots.size());
  std::vector<DDArray> reduced(vectors.size(), DDArray(size));
  DDArray weighted(size);
  Triangle gram(static_cast<int>(vectors.size()));
  for (int a = 0; a < std::ssize(vectors); ++a) {
    team.checkpoint();
    for (int j = 0; j < size; ++j) {
      const DD value = dot(factors.inverse.row(j), vectors[a].data(), j + 1);
      reduced[a].data().set(j, value), weighted.data().set(j, value * factors.reciprocals[j]);
    }
    for (int b = 0; b <= a; ++b) gram.row(a).set(b, dot(weighted.data(), reduced[b].data(), size));
  }
  return gram;
}

class Tester {
 public:
  struct Result {
    DD squares, robust;
    int df = 0;
  };

  Tester(const Solution& solution, const Triangle* robust, bool by_span, Team& team)
      : solution_(solution),
        by_span_(by_span),
        team_(team),
        classical_(unshifted(solution, inverse_products(solution, team))) {
    if (robust) robust_ = unshifted(solution, *robust);
    for (int j = 0; j + 1 < solution.width(); ++j)
      floors_.push_back(std::pow(slack_of(solution, j), 2));
  }

  // The distance of the estimates from the nearest values that the hypothesis allows.
  Result test(std::span<const int> named) const {
    const Factorisation& fit = solution_.factors;
    const int last = solution_.width() - 1;
    std::vector<int> columns;
    std::vector<bool> is_named(last);
    for (const int j : named) {
      if (fit.kept(j) && !is_named[j]) columns.push_back(j);
      is_named[j] = true;
    }
    if (columns.empty()) return {};

    const int size = static_cast<int>(columns.size());
    const auto positive = [](int, DD pivot, ConstDDSpan) { return pivot.hi > 0; };
    const Factorisation classical =
        factorise(submatrix(classical_, columns), size, positive, team_);

    // The directions in which redundant columns let the estimates move, then the estimates.
    std::vector<DDArray> vectors;
    std::vector<double> floors;
    for (int j = 1; by_span_ && j < last; ++j) {
      if (fit.kept(j) || is_named[j] || !solution_.frame[j].seen()) continue;
      DDArray direction = combination_on(j, columns);
      if (inverse_gram(classical, {&direction, 1}, team_).row(0).hi[0] <= floors_[j]) continue;
      vectors.push_back(std::move(direction)), floors.push_back(floors_[j]);
    }
    const int free = static_cast<int>(vectors.size());
    vectors.push_back(combination_on(last, columns));

    int df = size;
    const auto is_new = [&](int j, DD pivot, ConstDDSpan) {
      const bool kept = j < free && df > 0 && pivot.hi > floors[j];
      df -= kept;
      return kept;
    };
    const Factorisation spans =
        factorise(inverse_gram(classical, vectors, team_), free + 1, is_new, team_);
    if (df == 0) return {};
    if (!robust_) return {spans.pivots[free], {kNaN}, df};

    bool singular = false;
    const auto is_regular = [&](int j, DD pivot, ConstDDSpan) {
      const double floor =
          kNegligibleVariance * solution_.residual_variance() * classical.pivots[j].hi +
          0x1p-96 * robust_->row(columns[j]).hi[columns[j]];
      singular |= !(pivot.hi > floor);
      return !singular;
    };
    const Factorisation robust = factorise(submatrix(*robust_, columns), size, is_regular, team_);
    if (singular) return {spans.pivots[free], {kNaN}, df};
    const auto as_before = [&](int j, DD, ConstDDSpan) { return spans.kept(j); };
    return {
        spans.pivots[free],
        factorise(inverse_gram(robust, vectors, team_), free + 1, as_before, team_).pivots[free],
        df};
  }

 private:
  // Minus the coefficients of column j on `columns`.
  DDArray combination_on(int j, std::span<const int> columns) const {
    const ConstDDSpan row = solution_.factors.inverse.row(j);
    DDArray result(columns.size());
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (columns[i] >= j) continue;
      result.data().set(i, columns[i] ? row[columns[i]] : solution_.unshifted_constant(row, j + 1));
    }
    return result;
  }

  const Solution& solution_;
  const bool by_span_;
  Team& team_;
  const Triangle classical_;
  std::optional<Triangle> robust_;
  std::vector<double> floors_;  // by column: a square that could be its rounding
};

}  // namespace

Triangle inverse_products(const Solution& solution, Team& team) {
  const Factorisation& factors = solution.factors;
  const int size = solution.width() - 1;
  Triangle result(size);
  team.run(size, workers_for(size, team), [&](std::int64_t task, int) {
    team.checkpoint();
    const int i = static_cast<int>(task);
    for (int j = i; j < size; ++j) {
      const ConstDDSpan row = factors.inverse.row(j);
      if (factors.kept(j)) add_multiple(row[i] * factors.reciprocals[j], row, result.row(i), i + 1);
    }
  });
  return result;
}

// Through the orthogonal basis: products with the whole inverse would lose half as many digits
// again.
Triangle sandwich(const Solution& solution, const Triangle& meat, double scale, Team& team) {
  const Factorisation& factors = solution.factors;
  const int size = solution.width() - 1;
  const auto forth = [&](int i, int j) {
    return factors.kept(i) ? factors.inverse.row(i)[j] * factors.reciprocals[i] : DD{};
  };
  const auto back = [&](int i, int j) {
    return factors.kept(j) ? factors.inverse.row(j)[i] : DD{};
  };
  Triangle middle = congruence(meat, size, true, forth, team);
  const DDSpan entries = middle.entries().data();
  for (std::size_t i = 0; i < middle.entries().size(); ++i) entries.set(i, entries[i] * DD{scale});
  return congruence(middle, size, false, back, team);
}

ScaledCovariance of_coefficients(const Solution& solution, Triangle covariance) {
  const Triangle matrix = unshifted(solution, std::move(covariance));
  const int first = solution.first_column(), last = solution.width() - 1;
  const std::size_t count = last - first;
  ScaledCovariance result{std::vector<double>(count * count), std::vector<int>(count)};
  for (int i = first; i < last; ++i) {
    const int row = solution.place_of(i);
    result.exponents[row] = solution.response_exponent() - solution.frame[i].exponent;
    for (int j = first; j < last; ++j) {
      result.entries[row * count + solution.place_of(j)] = matrix.symmetric(i, j).hi;
    }
  }
  return result;
}

std::vector<WaldTest> wald_tests(const Solution& solution, const Triangle* robust,
                                 std::span<const Hypothesis> hypotheses, bool by_span, Team& team) {
  const Tester tester(solution, robust, by_span, team);
  std::vector<WaldTest> tests;
  for (const Hypothesis& hypothesis : hypotheses) {
    std::vector<int> both = hypothesis.given;
    both.insert(both.end(), hypothesis.columns.begin(), hypothesis.columns.end());
    const Tester::Result joint = tester.test(both), given = tester.test(hypothesis.given);
    const int df = std::max(joint.df - given.df, 0);
    const auto gain = [&](DD more, DD less) { return df ? std::max((more - less).hi, 0.0) : 0; };
    tests.push_back({gain(joint.squares, given.squares), gain(joint.robust, given.robust), df});
  }
  return tests;
}

}  // namespace fastreg
