#include "bindings/common.hpp"

namespace fastreg::bindings {

void bind_storage(py::module_) {}

}  // namespace fastreg::bindings
