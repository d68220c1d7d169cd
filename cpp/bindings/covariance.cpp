// Covariances of the coefficients, and the combinations and Wald tests that use them.
#include "rows/covariance.hpp"

#include <map>

#include "bindings/rows.hpp"
#include "rows/column_sums.hpp"
#include "rows/combinations.hpp"

namespace fastreg::bindings {

namespace {

using namespace pybind11::literals;

// The weights by coefficient, and the value.
using Rows = std::vector<std::pair<std::map<int, double>, double>>;

// The solution's column for each coefficient.
std::vector<int> columns_of(const Solution& solution) {
  std::vector<int> columns(solution.params.size());
  for (int j = solution.first_column(); j + 1 < solution.width(); ++j) {
    columns[solution.place_of(j)] = j;
  }
  return columns;
}

int column_at(const std::vector<int>& columns, int coefficient) {
  require(coefficient >= 0 && coefficient < std::ssize(columns), "there is no such coefficient");
  return columns[coefficient];
}

py::list test_all(const Solution& solution, const std::optional<Packed>& packed,
                  const std::vector<std::pair<Rows, Rows>>& stated, bool by_span, int threads) {
  const std::vector<int> columns = columns_of(solution);
  const auto restrictions = [&](const Rows& rows) {
    std::vector<Restriction> found;
    for (const auto& [weights, value] : rows) {
      found.push_back({{}, value});
      for (const auto& [j, weight] : weights) {
        require(std::isfinite(weight) && std::isfinite(value), "expected finite numbers");
        found.back().weights.emplace_back(column_at(columns, j), weight);
      }
    }
    return found;
  };
  std::vector<Hypothesis> hypotheses;
  for (const auto& [tested, given] : stated) {
    hypotheses.push_back({restrictions(tested), restrictions(given)});
  }
  const Triangle robust = packed ? unpack(*packed, solution) : Triangle();
  const std::vector<WaldTest> tests = without_gil(threads, [&](Team& team) {
    return wald_tests(solution, packed ? &robust : nullptr, hypotheses, by_span, team);
  });
  py::list found;
  for (const WaldTest& test : tests) {
    found.append(py::make_tuple(test.ss, test.share, test.fvalue, test.df));
  }
  return found;
}

using Exact = std::pair<double, double>;  // a high and a low part
using ExactRows = std::vector<std::map<int, Exact>>;

DD checked(Exact value) {
  require(std::isfinite(value.first + value.second), "expected finite numbers");
  return scalar::two_sum(value.first, value.second);
}

std::vector<Weights> weights_of(const Solution& solution, const ExactRows& given) {
  const std::vector<int> columns = columns_of(solution);
  std::vector<Weights> rows;
  for (const auto& row : given) {
    Weights& weights = rows.emplace_back();
    for (const auto& [j, weight] : row)
      weights.emplace_back(column_at(columns, j), checked(weight));
  }
  return rows;
}

py::list combine_all(const Solution& solution, const std::optional<Packed>& packed,
                     const ExactRows& given, std::vector<int> fixed, int threads) {
  const std::vector<Weights> rows = weights_of(solution, given);
  const std::vector<int> columns = columns_of(solution);
  for (int& j : fixed) j = column_at(columns, j);
  const Triangle robust = packed ? unpack(*packed, solution) : Triangle();
  py::list found;
  for (const auto& [estimate, error, column] : without_gil(threads, [&](Team& team) {
         return combine(solution, packed ? &robust : nullptr, rows, fixed, team);
       })) {
    found.append(
        py::make_tuple(estimate.hi, estimate.lo, error, column ? solution.place_of(column) : -1));
  }
  return found;
}

double test_jointly(const Solution& solution, const std::optional<Packed>& packed,
                    const ExactRows& given, const std::vector<Exact>& differences, int threads) {
  const std::vector<Weights> rows = weights_of(solution, given);
  require(!rows.empty() && rows.size() <= solution.params.size(), "bad number of combinations");
  require(differences.size() == rows.size(), "expected a gap for each combination");
  std::vector<DD> gaps;
  for (const Exact& gap : differences) gaps.push_back(checked(gap));
  const Triangle robust = packed ? unpack(*packed, solution) : Triangle();
  return without_gil(threads, [&](Team& team) {
    return joint_fvalue(solution, packed ? &robust : nullptr, rows, gaps, team);
  });
}

Packed sum_columns(const py::handle& matrix, bool refuse_missing, int threads) {
  const HeldMatrix held(matrix, refuse_missing);
  const DDArray sums = without_gil(threads, [&](Team& t) { return column_sums(held.view(), t); });
  return Packed({std::size_t{2}, sums.size()}, sums.data().hi);
}

template <Triangle (*kMatrix)(const Solution&, Team&)>
Packed of_solution(const Solution& solution, int threads) {
  return pack(without_gil(threads, [&](Team& team) { return kMatrix(solution, team); }));
}

}  // namespace

void bind_covariances(py::module_& module) {
  module.def("inverse_products", of_solution<inverse_products>, "solution"_a, "threads"_a);
  module.def("classical_covariance", of_solution<classical_covariance>, "solution"_a, "threads"_a);
  module.def(
      "sandwich",
      [](const Solution& solution, const Packed& packed, double scale, int threads,
         const std::vector<double>& repair) {
        const Triangle meat = unpack(packed, solution);
        const std::size_t size = solution.width() - 1;
        require(repair.empty() || repair.size() == size * size, "the repair has the wrong size");
        return pack(without_gil(
            threads, [&](Team& team) { return sandwich(solution, meat, scale, team, repair); }));
      },
      "solution"_a, "meat"_a, "scale"_a, "threads"_a, "repair"_a = py::tuple());
  module.def(
      "whitened",
      [](const Solution& solution, const Packed& packed, int threads) {
        const Triangle meat = unpack(packed, solution);
        const auto work = [&](Team& team) { return whitened(solution, meat, team); };
        return to_square(without_gil(threads, work), solution.width() - 1);
      },
      "solution"_a, "meat"_a, "threads"_a);
  module.def(
      "standard_errors",
      [](const Solution& solution, const Packed& packed) {
        return to_array(standard_errors(solution, unpack(packed, solution)));
      },
      "solution"_a, "covariance"_a);
  module.def(
      "covariance_of_params",
      [](const Solution& solution, const Packed& packed) {
        return to_square(covariance_of_params(solution, unpack(packed, solution)),
                         std::ssize(solution.params));
      },
      "solution"_a, "covariance"_a);
  module.def(
      "variance_shares",
      [](const Solution& solution, const Packed& packed, int threads) {
        const Triangle products = unpack(packed, solution);
        return to_array(
            without_gil(threads, [&](Team& t) { return variance_shares(solution, products, t); }));
      },
      "solution"_a, "products"_a, "threads"_a);
  module.def("combinations", combine_all, "solution"_a, "robust"_a, "rows"_a, "fixed"_a,
             "threads"_a);
  module.def("joint_fvalue", test_jointly, "solution"_a, "robust"_a, "rows"_a, "gaps"_a,
             "threads"_a);
  module.def("column_sums", sum_columns, "matrix"_a, "refuse_missing"_a, "threads"_a);
  module.def("wald_tests", test_all, "solution"_a, "robust"_a, "hypotheses"_a, "by_span"_a,
             "threads"_a);
}

}  // namespace fastreg::bindings
