// Accumulate, merge and solve. Python sees states and solutions as immutable.
#include <numeric>

#include "bindings/common.hpp"
#include "solve/cholesky.hpp"
#include "solve/correlation.hpp"
#include "sums/accumulate.hpp"
#include "sums/calculator.hpp"

namespace fastreg::bindings {
namespace {

using namespace pybind11::literals;
using Columns = std::optional<std::vector<int>>;

void check_columns(const Moments& moments, const Columns& columns) {
  if (!columns) return;
  const auto exists = [&](int column) { return column >= -1 && column < moments.width(); };
  if (columns->empty() || columns->size() > kMaxWidth || columns->front() != 0 ||
      !std::all_of(columns->begin(), columns->end(), exists)) {
    throw py::value_error("columns must start with the constant, and exist or be -1");
  }
}

Moments chosen(const Moments& moments, const Columns& columns) {
  return columns ? moments.select(*columns) : moments;
}

// With a further column for each of `combinations`: see Moments::combine.
Moments extended(const Moments& moments,
                 const std::vector<std::tuple<int, int, int>>& combinations) {
  std::vector<int> columns(moments.width());
  std::iota(columns.begin(), columns.end(), 0);
  for (const auto& [first, second, sign] : combinations) {
    require(std::min(first, second) >= 0 && std::max(first, second) < std::ssize(columns) &&
                (sign == 1 || sign == -1),
            "expected two earlier columns and a sign");
    columns.push_back(-1);
  }
  check_columns(moments, columns);
  return without_gil(1, [&](Team&) {
    Moments result = moments.select(columns);
    int column = moments.width();
    for (const auto& [first, second, sign] : combinations)
      result.combine(column++, first, second, sign);
    return result;
  });
}

// The one term of a matrix, rounded to doubles.
Array<double> computed_values(const py::handle& matrix) {
  const HeldMatrix held(matrix, false);
  const MatrixView& view = held.view();
  require(view.dense.size() == 1 && view.dense[0].program, "expected one computed term");
  Array<double> values(view.rows);
  double* const out = values.mutable_data();
  without_gil(1, [&](Team& team) {
    Calculator calculator(view);
    const Panel low(1);
    for (std::int64_t row = 0; row < view.rows; row += kBlockRows) {
      const RowSpan rows = RowSpan{0, view.rows}.part(row, kBlockRows);
      calculator.run(*view.dense[0].program, rows, 1, {out + row, low[0]});
      team.checkpoint();
    }
  });
  return values;
}

template <class T, class Item>
auto per_column(Item item) {
  return [item](const Moments& moments) {
    std::vector<T> values;
    for (const ColumnState& column : moments.columns) values.push_back(item(column));
    return values;
  };
}

void bind_moments(py::module_& module) {
  py::class_<Moments>(module, "Moments")
      .def_property_readonly("width", [](const Moments& m) { return m.width(); })
      .def_readonly("count", &Moments::count)
      .def_readonly("dropped", &Moments::dropped)
      .def_readonly("spent_df", &Moments::spent_df)
      .def_property_readonly("log_weight_sum", [](const Moments& m) { return m.log_weight_sum.hi; })
      .def("seen", per_column<bool>([](const ColumnState& column) { return column.seen(); }))
      .def("ranges", per_column<std::pair<double, double>>([](const ColumnState& column) {
             return std::pair(column.min.hi, column.max.hi);
           }))
      .def(
          "select",
          [](const Moments& self, const std::vector<int>& columns, const Monomials& monomials) {
            check_columns(self, columns);
            Moments result = without_gil(1, [&](Team&) { return self.select(columns); });
            result.monomials = checked_monomials(monomials, columns.size());
            return result;
          },
          "columns"_a, "monomials"_a = py::tuple())
      .def("extended", extended, "combinations"_a)
      .def(
          "merged",
          [](const Moments& self, const Moments& other, const Columns& mine,
             const Columns& theirs) {
            check_columns(self, mine), check_columns(other, theirs);
            return without_gil(1, [&](Team&) {
              Moments total = chosen(self, mine);
              total.merge(chosen(other, theirs));
              return total;
            });
          },
          "other"_a, "mine"_a = py::none(), "theirs"_a = py::none())
      .def(
          "solve",
          [](const Moments& self, bool intercept, int threads, const std::vector<int>& places) {
            check_places(places, self, intercept);
            return without_gil(threads,
                               [&](Team& team) { return solve(self, intercept, team, places); });
          },
          "intercept"_a, "threads"_a, "places"_a = py::tuple())
      .def(
          "cross_products",
          [](const Moments& self, bool centred) {
            const auto work = [&](Team&) { return cross_products(self, centred); };
            return to_square(without_gil(1, work), self.width());
          },
          "centred"_a)
      .def("correlations", [](const Moments& self) {
        const Correlations result = without_gil(1, [&](Team&) { return correlations(self); });
        return py::make_tuple(to_square(result.r, self.width() - 1),
                              to_square(result.unexplained, self.width() - 1));
      });
}

py::array_t<double> read_only(const std::vector<double>& values) {
  py::array_t<double> array = to_array(values);
  py::detail::array_proxy(array.ptr())->flags &= ~py::detail::npy_api::NPY_ARRAY_WRITEABLE_;
  return array;
}

void bind_solution(py::module_& module) {
  py::class_<Goodness> goodness(module, "Goodness");
  using Measure = double (Goodness::*)() const;
  for (const auto& [name, measure] : std::initializer_list<std::pair<const char*, Measure>>{
           {"ss_regression", &Goodness::ss_regression},
           {"ss_residual", &Goodness::ss_residual},
           {"ss_total", &Goodness::ss_total},
           {"resid_sd", &Goodness::resid_sd},
           {"rsquared", &Goodness::rsquared},
           {"rsquared_adj", &Goodness::rsquared_adj},
           {"fvalue", &Goodness::fvalue},
           {"llf", &Goodness::llf},
           {"aic", &Goodness::aic},
           {"bic", &Goodness::bic}}) {
    goodness.def_property_readonly(
        name, [measure = measure](const Goodness& self) { return (self.*measure)(); });
  }
  py::class_<Solution>(module, "Solution")
      .def_property_readonly("params", [](const Solution& s) { return read_only(s.params); })
      .def_property_readonly("standard_errors",
                             [](const Solution& s) { return read_only(s.standard_errors); })
      .def_property_readonly("t_values", [](const Solution& s) { return read_only(s.t_values()); })
      .def_readonly("rank", &Solution::rank)
      .def_readonly("df_residual", &Solution::df_residual)
      .def_readonly("too_high", &Solution::too_high)
      .def_readonly("exact", &Solution::exact)
      .def_readonly("constant_response", &Solution::constant_response)
      .def_property_readonly("goodness", [](const Solution& s) { return s.goodness(); })
      .def_property_readonly("overall", [](const Solution& s) { return s.overall(); })
      .def_property_readonly(
          "regular", [](const Solution& s) { return !s.exact && s.rank == std::ssize(s.params); })
      .def("redundancies",
           [](const Solution& s) {
             const py::ssize_t count = std::ssize(s.params);
             return to_array(s.redundancies()).reshape({count - s.rank, count}).cast<py::array>();
           })
      .def("covariance_factor", [](const Solution& s) {
        return to_square(s.covariance_factor(), std::ssize(s.params));
      });
}

}  // namespace

void bind_sums(py::module_& module) {
  bind_solution(module);
  bind_moments(module);
  module.def("computed_values", computed_values, "matrix"_a);
  module.def(
      "accumulate",
      [](const py::handle& matrix, bool refuse_missing, int threads, bool every_digit) {
        const HeldMatrix held(matrix, refuse_missing);
        return without_gil(threads, [&](Team& team) {
          return accumulate(held.view(), {0, held.view().rows}, team, every_digit);
        });
      },
      "matrix"_a, "refuse_missing"_a, "threads"_a, "every_digit"_a = false);
}

}  // namespace fastreg::bindings
