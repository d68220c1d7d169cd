constexpr RowKernels kRowKernels{};
