#include "rows/covariance.hpp"

#include <optional>

#include "kernels/linear_algebra.hpp"
#include "rows/evaluator.hpp"

namespace fastreg {
namespace {

// A robust variance below this share of the classical one is the rounding of a true 0.
constexpr double kNegligibleVariance = 1e-22;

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

// The covariance that a meat gives to the coefficients of the orthogonalised predictors.
Triangle orthogonal(const Solution& solution, const Triangle& meat, Team& team) {
  const Factorisation& factors = solution.factors;
  const auto forth = [&](int i, int j) {
    return factors.kept(i) ? factors.inverse.row(i)[j] * factors.reciprocals[i] : DD{};
  };
  return congruence(meat, solution.width() - 1, true, forth, team);
}

// Of such a predictor; 0 for a redundant one.
double length_of(const Solution& solution, int j) {
  return solution.factors.kept(j) ? std::sqrt(solution.factors.pivots[j].hi) : 0;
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

// R V R'
Triangle restricted(const Triangle& matrix, std::span<const Restriction> rows) {
  Triangle result(static_cast<int>(rows.size()));
  for (int i = 0; i < std::ssize(rows); ++i) {
    for (int j = 0; j <= i; ++j) {
      DD sum;
      for (const auto& [a, left] : rows[i].weights) {
        for (const auto& [b, right] : rows[j].weights) {
          sum = add_product(sum, scalar::two_product(left, right), matrix.symmetric(a, b));
        }
      }
      result.row(i).set(j, sum);
    }
  }
  return result;
}

// On the kept columns alone, in the units of the sums, with a largest weight near 1.
Restriction in_frame(const Solution& solution, Restriction row) {
  std::erase_if(row.weights, [&](const auto& each) {
    return each.second == 0 || !solution.factors.kept(each.first);
  });
  if (row.weights.empty()) return row;
  const auto unit = [&](int j) {
    return solution.response_exponent() - solution.frame[j].exponent;
  };
  int largest = std::numeric_limits<int>::min();
  for (const auto& [j, weight] : row.weights)
    largest = std::max(largest, std::ilogb(weight) + unit(j));
  for (auto& [j, weight] : row.weights) weight = std::ldexp(weight, unit(j) - largest);
  row.value = std::ldexp(row.value, -largest);
  return row;
}

bool holds_exactly(const Solution& solution, const Restriction& row) {
  double sum = 0;
  for (const auto& [j, weight] : row.weights) {
    if (solution.factors.kept(j)) sum += weight * solution.params[solution.place_of(j)];
  }
  return sum == row.value;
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
  Result test(std::span<const Restriction> restrictions) const {
    const Factorisation& fit = solution_.factors;
    const int last = solution_.width() - 1;
    std::vector<Restriction> rows;
    std::vector<bool> is_named(last);
    for (const Restriction& restriction : restrictions) {
      for (const auto& [j, weight] : restriction.weights) is_named[j] = true;
      if (rows.emplace_back(in_frame(solution_, restriction)).weights.empty()) rows.pop_back();
    }
    if (rows.empty()) return {};

    const int size = static_cast<int>(rows.size());
    const Triangle variances = restricted(classical_, rows);
    int df = 0;
    const auto is_independent = [&](int j, DD pivot, ConstDDSpan) {
      const bool kept = pivot.hi > 0x1p-101 * variances.row(j).hi[j];
      df += kept;
      return kept;
    };
    const Factorisation classical = factorise(variances, size, is_independent, team_);

    // The directions in which redundant columns let the estimates move, then the estimates.
    std::vector<DDArray> vectors;
    std::vector<double> floors;
    for (int j = 1; by_span_ && j < last; ++j) {
      if (fit.kept(j) || is_named[j] || !solution_.frame[j].seen()) continue;
      DDArray direction = combination_on(j, rows);
      if (inverse_gram(classical, {&direction, 1}, team_).row(0).hi[0] <= floors_[j]) continue;
      vectors.push_back(std::move(direction)), floors.push_back(floors_[j]);
    }
    const int free = static_cast<int>(vectors.size());
    vectors.push_back(combination_on(last, rows));
    const DDSpan gaps = vectors.back().data();
    for (int i = 0; i < size; ++i) gaps.set(i, gaps[i] + DD{rows[i].value});

    const auto is_new = [&](int j, DD pivot, ConstDDSpan) {
      const bool kept = j < free && df > 0 && pivot.hi > floors[j];
      df -= kept;
      return kept;
    };
    const Factorisation spans =
        factorise(inverse_gram(classical, vectors, team_), free + 1, is_new, team_);
    if (df == 0) return {};
    if (!robust_) return {spans.pivots[free], {kNaN}, df};

    const Triangle robust_variances = restricted(*robust_, rows);
    bool singular = false;
    const auto is_regular = [&](int j, DD pivot, ConstDDSpan) {
      if (!classical.kept(j)) return false;
      const double floor =
          kNegligibleVariance * solution_.residual_variance() * classical.pivots[j].hi +
          0x1p-96 * robust_variances.row(j).hi[j];
      singular |= !(pivot.hi > floor);
      return !singular;
    };
    const Factorisation robust = factorise(robust_variances, size, is_regular, team_);
    if (singular) return {spans.pivots[free], {kNaN}, df};
    const auto as_before = [&](int j, DD, ConstDDSpan) { return spans.kept(j); };
    return {
        spans.pivots[free],
        factorise(inverse_gram(robust, vectors, team_), free + 1, as_before, team_).pivots[free],
        df};
  }

 private:
  // Minus R times the coefficients of column j.
  DDArray combination_on(int j, std::span<const Restriction> rows) const {
    const ConstDDSpan row = solution_.factors.inverse.row(j);
    DDArray result(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      for (const auto& [column, weight] : rows[i].weights) {
        if (column >= j) continue;
        const DD entry = column ? row[column] : solution_.unshifted_constant(row, j + 1);
        result.data().set(i, add_product(result.data()[i], entry, {weight}));
      }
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

std::vector<double> whitened(const Solution& solution, const Triangle& meat, Team& team) {
  const int size = solution.width() - 1;
  const Triangle middle = orthogonal(solution, meat, team);
  std::vector<double> square;
  for (int i = 0; i < size; ++i) {
    for (int j = 0; j < size; ++j) {
      square.push_back(middle.symmetric(i, j).hi * length_of(solution, i) * length_of(solution, j));
    }
  }
  return square;
}

// Through the orthogonal basis: products with the whole inverse would lose half as many digits
// again.
Triangle sandwich(const Solution& solution, const Triangle& meat, double scale, Team& team,
                  std::span<const double> repair) {
  const Factorisation& factors = solution.factors;
  const int size = solution.width() - 1;
  const auto back = [&](int i, int j) {
    return factors.kept(j) ? factors.inverse.row(j)[i] : DD{};
  };
  Triangle middle = orthogonal(solution, meat, team);
  for (int i = 0; i < size && !repair.empty(); ++i) {
    for (int j = 0; j <= i; ++j) {
      const double lengths = length_of(solution, i) * length_of(solution, j);
      if (lengths > 0) middle.row(i).set(j, middle.row(i)[j] + DD{repair[i * size + j] / lengths});
    }
  }
  const DDSpan entries = middle.entries().data();
  for (std::size_t i = 0; i < middle.entries().size(); ++i) entries.set(i, entries[i] * DD{scale});
  return congruence(middle, size, false, back, team);
}

Triangle classical_covariance(const Solution& solution, Team& team) {
  Triangle result = inverse_products(solution, team);
  const DDSpan entries = result.entries().data();
  const DD variance{solution.df_residual > 0 ? solution.residual_variance() : 0};
  for (std::size_t i = 0; i < result.entries().size(); ++i) entries.set(i, entries[i] * variance);
  return result;
}

std::vector<double> standard_errors(const Solution& solution, const Triangle& covariance) {
  const Triangle matrix = unshifted(solution, covariance);
  std::vector<double> errors = solution.standard_errors;
  for (int j = solution.first_column(); j + 1 < solution.width(); ++j) {
    double& error = errors[solution.place_of(j)];
    const double found = std::ldexp(std::sqrt(std::max(matrix.row(j).hi[j], 0.0)),
                                    solution.response_exponent() - solution.frame[j].exponent);
    if (!std::isnan(error)) error = found < error * std::sqrt(kNegligibleVariance) ? 0 : found;
  }
  return errors;
}

std::vector<double> covariance_of_params(const Solution& solution, const Triangle& covariance) {
  const Triangle matrix = unshifted(solution, covariance);
  const std::vector<double> errors = standard_errors(solution, covariance);
  std::vector<double> entries(errors.size() * errors.size());
  for (int i = solution.first_column(); i + 1 < solution.width(); ++i) {
    for (int j = solution.first_column(); j + 1 < solution.width(); ++j) {
      const int row = solution.place_of(i), column = solution.place_of(j);
      if (!(errors[row] > 0 && errors[column] > 0)) continue;
      const int exponent = 2 * solution.response_exponent() - solution.frame[i].exponent -
                           solution.frame[j].exponent;
      entries[row * errors.size() + column] = std::ldexp(matrix.symmetric(i, j).hi, exponent);
    }
  }
  return entries;
}

std::vector<double> variance_shares(const Solution& solution, const Triangle& products,
                                    Team& team) {
  const Triangle part = unshifted(solution, sandwich(solution, products, 1, team));
  const std::vector<double> whole = solution.unit_variances(solution.width() - 1);
  std::vector<double> shares(solution.params.size());
  for (int j = solution.first_column(); j + 1 < solution.width(); ++j) {
    if (whole[j] > 0) shares[solution.place_of(j)] = part.row(j).hi[j] / whole[j];
  }
  return shares;
}

std::vector<WaldTest> wald_tests(const Solution& solution, const Triangle* robust,
                                 std::span<const Hypothesis> hypotheses, bool by_span, Team& team) {
  const Tester tester(solution, robust, by_span, team);
  std::vector<WaldTest> tests;
  for (const Hypothesis& hypothesis : hypotheses) {
    std::vector<Restriction> both = hypothesis.given;
    both.insert(both.end(), hypothesis.tested.begin(), hypothesis.tested.end());
    const Tester::Result joint = tester.test(both), given = tester.test(hypothesis.given);
    const int df = std::max(joint.df - given.df, 0);
    const auto gain = [&](DD more, DD less) { return df ? std::max((more - less).hi, 0.0) : 0; };
    const auto holds = [&](const Restriction& row) { return holds_exactly(solution, row); };

    // The fit as it improves on the restricted one.
    Goodness step = solution.goodness();
    step.explained =
        solution.exact && std::ranges::all_of(both, holds) ? 0 : gain(joint.squares, given.squares);
    step.df_model = df;
    double fvalue = solution.constant_response ? kNaN : step.fvalue();
    if (robust && !solution.exact && df > 0) fvalue = gain(joint.robust, given.robust) / df;
    tests.push_back({step.ss_regression(), step.rsquared(), fvalue, df});
  }
  return tests;
}

}  // namespace fastreg
