constexpr LaneKernels kLaneKernels{};
