// Covariances of the coefficients, and Wald tests on them.
#include "rows/covariance.hpp"

#include <map>

#include "bindings/rows.hpp"

namespace fastreg::bindings {

namespace {

using namespace pybind11::literals;

// The weights by coefficient, and the value.
using Rows = std::vector<std::pair<std::map<int, double>, double>>;

py::list test_all(const Solution& solution, const std::optional<Packed>& packed,
                  const std::vector<std::pair<Rows, Rows>>& stated, bool by_span, int threads) {
  std::vector<int> columns(solution.params.size());
  for (int j = solution.first_column(); j + 1 < solution.width(); ++j) {
    columns[solution.place_of(j)] = j;
  }
  const auto restrictions = [&](const Rows& rows) {
    std::vector<Restriction> found;
    for (const auto& [weights, value] : rows) {
      found.push_back({{}, value});
      for (const auto& [j, weight] : weights) {
        require(j >= 0 && j < std::ssize(columns), "there is no such coefficient");
        require(std::isfinite(weight) && std::isfinite(value), "expected finite numbers");
        found.back().weights.emplace_back(columns[j], weight);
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
      [](const Solution& solution, const Packed& packed, double scale, int threads) {
        const Triangle meat = unpack(packed, solution);
        return pack(
            without_gil(threads, [&](Team& t) { return sandwich(solution, meat, scale, t); }));
      },
      "solution"_a, "meat"_a, "scale"_a, "threads"_a);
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
  module.def("wald_tests", test_all, "solution"_a, "robust"_a, "hypotheses"_a, "by_span"_a,
             "threads"_a);
}

}  // namespace fastreg::bindings
