// Slopes pass to Python as two rows: the high parts, and the low ones.
#pragma once

#include "bindings/common.hpp"
#include "solve/slopes.hpp"

namespace fastreg::bindings {

py::array_t<double> slopes_array(const Slopes& slopes);

void bind_penalties(py::module_ module);

}  // namespace fastreg::bindings
