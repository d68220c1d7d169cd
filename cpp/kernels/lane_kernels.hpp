#pragma once

namespace fastreg {

struct LaneKernels {};

}  // namespace fastreg
