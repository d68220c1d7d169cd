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
  module.def(
      "restore",
      [](const Moments& moments, bool intercept, const std::vector<double>& params,
         const std::vector<double>& errors, double ss_regression, double ss_residual, int threads) {
        return without_gil(threads, [&](Team& team) {
          return restore(moments, intercept, {params, errors, ss_regression, ss_residual}, team);
        });
      },
      "moments"_a, "intercept"_a, "params"_a, "standard_errors"_a, "ss_regression"_a,
      "ss_residual"_a, "threads"_a);
}

}  // namespace fastreg::bindings
