// Covariances of the coefficients, and Wald tests on them.
#include "rows/covariance.hpp"

#include "bindings/rows.hpp"

namespace fastreg::bindings {

void bind_covariances(py::module_& module) {
  using namespace pybind11::literals;
  module.attr("NEGLIGIBLE_VARIANCE") = kNegligibleVariance;
  module.def(
      "inverse_products",
      [](const Solution& solution, int threads) {
        return pack(without_gil(threads, [&](Team& t) { return inverse_products(solution, t); }));
      },
      "solution"_a, "threads"_a);
  module.def(
      "sandwich",
      [](const Solution& solution, const Packed& packed, double scale, int threads) {
        const Triangle meat = unpack(packed, solution);
        return pack(
            without_gil(threads, [&](Team& t) { return sandwich(solution, meat, scale, t); }));
      },
      "solution"_a, "meat"_a, "scale"_a, "threads"_a);
  module.def(
      "of_coefficients",
      [](const Solution& solution, const Packed& packed) {
        const auto [entries, exponents] = of_coefficients(solution, unpack(packed, solution));
        return py::make_tuple(to_square(entries, std::ssize(exponents)), to_array(exponents));
      },
      "solution"_a, "covariance"_a);
  module.def(
      "wald_tests",
      [](const Solution& solution, const std::optional<Packed>& packed,
         const std::vector<std::pair<std::vector<int>, std::vector<int>>>& positions, bool by_span,
         int threads) {
        std::vector<int> columns(solution.params.size());
        for (int j = solution.first_column(); j + 1 < solution.width(); ++j) {
          columns[solution.place_of(j)] = j;
        }
        const auto columns_at = [&](std::vector<int> coefficients) {
          for (int& j : coefficients) {
            require(j >= 0 && j < std::ssize(solution.params), "there is no such coefficient");
            j = columns[j];
          }
          return coefficients;
        };
        std::vector<Hypothesis> hypotheses;
        for (const auto& [tested, given] : positions) {
          hypotheses.push_back({columns_at(tested), columns_at(given)});
        }
        const Triangle robust = packed ? unpack(*packed, solution) : Triangle();
        const std::vector<WaldTest> tests = without_gil(threads, [&](Team& team) {
          return wald_tests(solution, packed ? &robust : nullptr, hypotheses, by_span, team);
        });
        py::list found;
        for (const WaldTest& test : tests) {
          found.append(py::make_tuple(test.squares, test.robust, test.df));
        }
        return found;
      },
      "solution"_a, "robust"_a, "hypotheses"_a, "by_span"_a, "threads"_a);
}

}  // namespace fastreg::bindings
