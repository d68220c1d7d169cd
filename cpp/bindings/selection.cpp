#include "bindings/common.hpp"

namespace fastreg::bindings {

void bind_selection(py::module_) {}

}  // namespace fastreg::bindings
