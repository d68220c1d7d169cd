// States to and from bytes, and stored fits solved again.
#include "bindings/common.hpp"
#include "solve/restore.hpp"
#include "sums/serialise.hpp"

namespace fastreg::bindings {
namespace {

py::bytes to_bytes(const Moments& moments) {
  std::string out;
  without_gil(1, [&](Team&) { write_moments(moments, out); });
  return out;
}

Moments from_bytes(const py::bytes& data) {
  std::string_view in = data;
  Moments moments = without_gil(1, [&](Team&) { return read_moments(in); });
  if (!in.empty()) throw py::value_error("something follows the sums");
  return moments;
}

// For sums of terms that were rounded to doubles first: that joins the bound on their error.
Moments with_rounded_terms(Moments moments, const std::vector<std::size_t>& columns) {
  const RoundingFloor floor(moments);
  for (const std::size_t j : columns) {
    ColumnState& column = moments.columns.at(j);
    const double rounding = column.epsilon ? 0x1p-52 * floor.norm(static_cast<int>(j)) : 0;
    column.noise += rounding * rounding;
  }
  return moments;
}

}  // namespace

void bind_storage(py::module_ module) {
  using namespace pybind11::literals;
  py::class_<Moments>(py::type::of<Moments>())
      .def(py::init(&from_bytes), "data"_a)
      .def("__bytes__", &to_bytes)
      .def("__reduce__", [](const Moments& self) {
        return py::make_tuple(py::type::of<Moments>(), py::make_tuple(to_bytes(self)));
      });
  module.def(
      "is_shifted",
      [](const Moments& moments, std::size_t j) { return moments.columns.at(j).shift.hi != 0; },
      "moments"_a, "column"_a);
  module.def("with_rounded_terms", with_rounded_terms, "moments"_a, "columns"_a);
  module.def(
      "restore",
      [](const Moments& moments, bool intercept, const std::vector<int>& places,
         const std::vector<double>& params, const std::vector<double>& errors, double ss_regression,
         double ss_residual, int threads) {
        check_places(places, moments, intercept);
        return without_gil(threads, [&](Team& team) {
          return restore(moments, intercept, {params, errors, ss_regression, ss_residual, places},
                         team);
        });
      },
      "moments"_a, "intercept"_a, "places"_a, "params"_a, "standard_errors"_a, "ss_regression"_a,
      "ss_residual"_a, "threads"_a);
}

}  // namespace fastreg::bindings
