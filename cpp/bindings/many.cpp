#include "bindings/common.hpp"

namespace fastreg::bindings {

void bind_many(py::module_) {}

}  // namespace fastreg::bindings
