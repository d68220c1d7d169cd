#include "bindings/common.hpp"
#include "bindings/penalties.hpp"
#include "kernels/kernel.hpp"

namespace fastreg::bindings {
namespace {

void bind_kernels(py::module_& module) {
  module.def("kernel", [] { return kernel().name; });
  module.def("available_kernels", [] {
    std::vector<std::string> names;
    for (const Kernel* available : available_kernels()) names.emplace_back(available->name);
    return names;
  });
  module.def(
      "use_kernel", [](const std::string& name) { use_kernel(name.c_str()); }, py::arg("name"));
#if defined(__clang__)
  module.attr("compiler") = "Clang " __clang_version__;
#elif defined(__GNUC__)
  module.attr("compiler") = "GCC " __VERSION__;
#else
  module.attr("compiler") = "MSVC " + std::to_string(_MSC_VER);
#endif
}

// BadValue(problem, column, row)
void bind_errors(py::module_& module) {
  PYBIND11_CONSTINIT static py::gil_safe_call_once_and_store<py::object> type;
  type.call_once_and_store_result(
      [&] { return py::exception<BadValue>(module, "BadValue", PyExc_ValueError); });
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const BadValue& bad) {
      py::set_error(type.get_stored(), py::make_tuple(bad.problem, bad.column, bad.row));
    } catch (const std::runtime_error&) {
      // pybind11 would report a failure to allocate one of Python's objects as a RuntimeError.
      if (!PyErr_ExceptionMatches(PyExc_MemoryError)) throw;
    }
  });
}

}  // namespace
}  // namespace fastreg::bindings

PYBIND11_MODULE(_core, module) {
  using namespace fastreg::bindings;
  bind_errors(module);
  bind_kernels(module);
  bind_sums(module);
  bind_merging(module);
  bind_labels(module.def_submodule("labels"));
  bind_numbering(module.attr("labels"));
  bind_effects(module.def_submodule("effects"));
  bind_storage(module.def_submodule("storage"));
  bind_rows(module.def_submodule("rows"));
  bind_selection(module.def_submodule("selection"));
  bind_penalties(module.def_submodule("penalties"));
  bind_many(module.def_submodule("many"));
}
