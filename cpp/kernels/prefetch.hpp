// Fetching the next block's input while this one is worked on, so that memory is never idle.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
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

// Into the first-level cache, for a kernel with no panel to speak of.
FASTREG_INLINE void prefetch_near([[maybe_unused]] std::uintptr_t address) {
#if defined(__GNUC__)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 3);
#elif defined(_M_X64)
  _mm_prefetch(reinterpret_cast<const char*>(address), _MM_HINT_T0);
#endif
}

// A piece of a block's input, as long as a column of doubles.
struct Prefetch {
  static constexpr int kBytes = 2048;
  std::uintptr_t address;  // for the block that starts at row 0
  std::ptrdiff_t stride;
};

// The pieces that are still to fetch of the block that starts at `row`.
struct Ahead {
  std::span<const Prefetch> pieces;
  std::int64_t row = 0;
  int bytes = Prefetch::kBytes;  // of a piece; only Streams takes shorter ones

  int size() const { return static_cast<int>(pieces.size()); }
  std::uintptr_t address(int piece) const {
    return pieces[piece].address + row * pieces[piece].stride;
  }

  // All at once. Values smaller than doubles fill only part of a piece.
  void fetch(int piece) const {
    const std::ptrdiff_t filled = std::abs(pieces[piece].stride) * (Prefetch::kBytes / 8);
    for (int line = 0; line < filled && line < Prefetch::kBytes; line += 64) {
      prefetch_line(address(piece) + line);
    }
  }

  // Hands over a share of them, to be fetched by one stage of the work.
  Ahead take(double share) {
    const Ahead taken{pieces.first(static_cast<std::size_t>(share * pieces.size())), row, bytes};
    pieces = pieces.subspan(taken.pieces.size());
    return taken;
  }
};

// Spreads the pieces evenly over a known number of turns.
class Fetcher {
 public:
  FASTREG_INLINE Fetcher(const Ahead& ahead, int turns) : ahead_(ahead), turns_(turns) {}

  FASTREG_INLINE void turn() {
    for (credit_ += kParts * ahead_.size(); credit_ >= turns_; credit_ -= turns_, ++part_) {
      const std::uintptr_t address = ahead_.address(part_ / kParts) + part_ % kParts * kPartBytes;
      for (unsigned line = 0; line < kPartBytes; line += 64) prefetch_line(address + line);
    }
  }

 private:
  static constexpr unsigned kPartBytes = 256, kParts = Prefetch::kBytes / kPartBytes;

  Ahead ahead_;
  int turns_, credit_ = 0;
  unsigned part_ = 0;
};

// The same for loops too tight to branch in. Each takes two streams and moves along them by
// `step` bytes an iteration.
class Streams {
 public:
  FASTREG_INLINE Streams(const Ahead& ahead, int loops, int iterations)
      : ahead_(ahead),
        slots_(2 * loops),
        parts_(std::clamp(slots_ / std::max(ahead.size(), 1), 1,
                          std::max(ahead.bytes / 4 / iterations, 1))),
        step_((ahead.bytes - 1) / (parts_ * iterations) + 1),
        part_bytes_(step_ * iterations) {}

  FASTREG_INLINE std::uintptr_t step() const { return step_; }

  // A turn with nothing to fetch gets memory that is already at hand.
  FASTREG_INLINE std::uintptr_t next(const void* at_hand) {
    credit_ += parts_ * ahead_.size();
    if (credit_ < slots_) return reinterpret_cast<std::uintptr_t>(at_hand);
    credit_ -= slots_;
    const std::uintptr_t address = ahead_.address(piece_) + part_ * part_bytes_;
    if (++part_ == parts_) part_ = 0, ++piece_;
    return address;
  }

 private:
  Ahead ahead_;
  int slots_, parts_, step_, part_bytes_, credit_ = 0, piece_ = 0, part_ = 0;
};

}  // namespace fastreg
