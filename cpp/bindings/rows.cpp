#include "bindings/common.hpp"

namespace fastreg::bindings {

void bind_rows(py::module_) {}

}  // namespace fastreg::bindings
