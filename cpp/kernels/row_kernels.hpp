#pragma once

namespace fastreg {

struct RowKernels {};

}  // namespace fastreg
