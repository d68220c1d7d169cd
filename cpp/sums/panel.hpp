// Room for a block of rows, column by column, and for whatever else the kernels keep in vectors.
#pragma once

#include <memory>
#include <new>

#include "kernels/kernel.hpp"

namespace fastreg {

constexpr std::align_val_t kCacheLine{64};

// A vector that straddles two cache lines is slow to store, and slower to load again.
template <class T>
struct LineAllocator {
  using value_type = T;

  LineAllocator() = default;
  template <class Other>
  LineAllocator(const LineAllocator<Other>&) {}

  T* allocate(std::size_t n) { return static_cast<T*>(::operator new(n * sizeof(T), kCacheLine)); }
  void deallocate(T* values, std::size_t) { ::operator delete(values, kCacheLine); }
  bool operator==(const LineAllocator&) const = default;
};
using AlignedArray = std::vector<double, LineAllocator<double>>;
using AlignedDDArray = DDStorage<AlignedArray>;

// Columns of kPanelStride doubles, aligned to cache lines and not initialised.
class Panel {
 public:
  explicit Panel(int columns = 0) {
    if (columns == 0) return;
    const std::size_t bytes = columns * kPanelStride * sizeof(double);
    values_.reset(static_cast<double*>(::operator new(bytes, kCacheLine)));
  }

  double* operator[](int column) const { return values_.get() + column * kPanelStride; }

 private:
  struct Free {
    void operator()(double* values) const { ::operator delete(values, kCacheLine); }
  };
  std::unique_ptr<double, Free> values_;
};

}  // namespace fastreg
