// Fetching the next block's input while this one is worked on, so that memory is never idle.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/double_double.hpp"

#if defined(_M_X64) && !defined(__GNUC__)
#include <xmmintrin.h>
#endif

namespace fastreg {

// Into the second-level cache: the first is full of the panel. Any address will do.
FASTREG_INLINE void prefetch_line([[maybe_unused]] std::uintptr_t address) {
#if defined(__GNUC__)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
#elif defined(_M_X64)
  _mm_prefetch(reinterpret_cast<const char*>(address), _MM_HINT_T1);
#endif
}

FASTREG_INLINE void prefetch_line(const void* address) {
  prefetch_line(reinterpret_cast<std::uintptr_t>(address));
}

// A piece of a block's input.
struct Prefetch {
  static constexpr int kBytes = 256;
  std::uintptr_t address;  // for the block that starts at row 0
  std::ptrdiff_t stride;
};

// The pieces that are still to fetch of the block that starts at `row`.
struct Ahead {
  std::span<const Prefetch> pieces;
  std::int64_t row = 0;

  // Hands over a share of them, to be fetched by one stage of the work.
  Ahead take(double share) {
    const Ahead taken{pieces.first(static_cast<std::size_t>(share * pieces.size())), row};
    pieces = pieces.subspan(taken.pieces.size());
    return taken;
  }
};

// Spreads the pieces evenly over a known number of turns.
class Fetcher {
 public:
  FASTREG_INLINE Fetcher(const Ahead& ahead, int turns)
      : next_(ahead.pieces.data()),
        row_(ahead.row),
        pieces_(static_cast<int>(ahead.pieces.size())),
        turns_(turns) {}

  FASTREG_INLINE void turn() {
    for (credit_ += pieces_; credit_ >= turns_; credit_ -= turns_, ++next_) {
      const std::uintptr_t address = next_->address + row_ * next_->stride;
      for (int line = 0; line < Prefetch::kBytes; line += 64) prefetch_line(address + line);
    }
  }

 private:
  const Prefetch* next_;
  std::int64_t row_;
  int pieces_, turns_, credit_ = 0;
};

}  // namespace fastreg
