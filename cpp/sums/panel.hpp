// Room for a block of rows, column by column.
#pragma once

#include <memory>
#include <new>

#include "kernels/kernel.hpp"

namespace fastreg {

// Columns of kPanelStride doubles, aligned to cache lines and not initialised.
class Panel {
 public:
  explicit Panel(int columns = 0) {
    if (columns == 0) return;
    const std::size_t bytes = columns * kPanelStride * sizeof(double);
    values_.reset(static_cast<double*>(::operator new(bytes, kAlignment)));
  }

  double* operator[](int column) const { return values_.get() + column * kPanelStride; }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Free {
    void operator()(double* values) const { ::operator delete(values, kAlignment); }
  };
  std::unique_ptr<double, Free> values_;
};

}  // namespace fastreg
