// A vector for millions of entries, aligned to cache lines.
#pragma once

#include <cstddef>
#include <new>
#include <vector>

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace fastreg {

// It asks for huge pages, as NumPy does: faulting in small ones takes longer than filling them.
template <class T>
struct LargeAllocator {
  using value_type = T;
  static constexpr std::size_t kHugePage = 1 << 21;

  LargeAllocator() = default;
  template <class Other>
  LargeAllocator(const LargeAllocator<Other>&) {}
  bool operator==(const LargeAllocator&) const = default;

  static bool is_huge(std::size_t count) { return count * sizeof(T) >= 2 * kHugePage; }
  static std::align_val_t alignment(std::size_t count) {
    return std::align_val_t{is_huge(count) ? kHugePage : 64};
  }

  T* allocate(std::size_t count) {
    void* const memory = ::operator new(count * sizeof(T), alignment(count));
#if defined(MADV_HUGEPAGE)
    if (is_huge(count)) madvise(memory, count * sizeof(T), MADV_HUGEPAGE);
#endif
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, std::size_t count) { ::operator delete(memory, alignment(count)); }
};

template <class T>
using LargeArray = std::vector<T, LargeAllocator<T>>;

}  // namespace fastreg
