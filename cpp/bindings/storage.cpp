// States to and from bytes.
#include "bindings/common.hpp"
#include "serialise.hpp"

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
  module.def("to_bytes", &to_bytes, py::arg("moments"));
  module.def("from_bytes", &from_bytes, py::arg("data"));
  py::class_<Moments>(py::type::of<Moments>()).def(py::pickle(&to_bytes, &from_bytes));
}

}  // namespace fastreg::bindings
