#include "labels/index.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "labels/encoder.hpp"

namespace fastreg {
namespace {

constexpr std::size_t kPartRows = 1 << 14;

std::uint64_t distance(std::int64_t from, std::int64_t to) {
  return static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(from);
}

}  // namespace

inline std::size_t Index::home_of(std::int64_t key) const {
  if (hash_shift_) return hash_of(hash_of(key)) >> hash_shift_;
  return std::min<std::uint64_t>(distance(base_, key), slots_.size() - 1);
}

// The key's slot, or the empty one where it belongs.
inline std::size_t Index::slot_of(std::int64_t key, std::size_t at) const {
  while (hash_shift_ && slots_[at] >= 0 && keys_[slots_[at]] != key) {
    at = (at + 1) & (slots_.size() - 1);
  }
  return at;
}

void Index::rebuild(std::size_t slots) {
  slots_ = {};
  slots_.assign(slots, -1);
  for (std::size_t code = 0; code < keys_.size(); ++code) {
    std::size_t at = home_of(keys_[code]);
    while (slots_[at] >= 0) at = (at + 1) & (slots - 1);
    slots_[at] = static_cast<std::int32_t>(code);
  }
}

// For these keys, which are some of so many `rows`.
void Index::make_room(std::span<const std::int64_t> keys, const char* missing, std::size_t rows) {
  const std::size_t most_keys = keys_.size() + keys.size();
  if (most_keys > INT32_MAX) throw std::overflow_error("There are over 2^31 labels.");
  bool fits = true;
  std::int64_t least = least_, most = most_;
  for (std::size_t row = 0; row < keys.size(); ++row) {
    if (missing && missing[row]) continue;
    least = std::min(least, keys[row]), most = std::max(most, keys[row]);
  }
  least_ = least, most_ = most;
  if (least > most) return;
  if (!hash_shift_) fits = std::max(home_of(least), home_of(most)) + 1 < slots_.size();
  const std::uint64_t span = distance(least, most);
  if (fits && (!hash_shift_ ? span < slots_.size() : 2 * most_keys <= slots_.size())) return;

  if (span < 4 * (keys_.size() + rows)) {  // with room on both sides, so that it is seldom rebuilt
    hash_shift_ = 0;
    base_ = static_cast<std::int64_t>(static_cast<std::uint64_t>(least) - span / 2);
    return rebuild(2 * span + 2);
  }
  const std::size_t slots = std::bit_ceil(4 * most_keys + 1);
  hash_shift_ = 64 - std::countr_zero(slots);
  rebuild(slots);
}

template <bool kGrow>
void Index::number_part(std::span<const std::int64_t> keys, const char* missing,
                        std::int32_t* codes) {
  // This loop has no branch to guess, so its cache misses overlap.
  for (std::size_t row = 0; row < keys.size(); ++row) codes[row] = slots_[home_of(keys[row])];
  for (std::size_t row = 0; row < keys.size(); ++row) {
    if (missing && missing[row]) {
      codes[row] = -1;
    } else if (hash_shift_ || (kGrow && codes[row] < 0)) {
      std::int32_t& code = slots_[slot_of(keys[row], home_of(keys[row]))];
      if (kGrow && code < 0) {
        keys_.push_back(keys[row]);
        code = static_cast<std::int32_t>(keys_.size() - 1);
      }
      codes[row] = code;
    }
  }
}

void Index::number(std::span<const std::int64_t> keys, const char* missing, bool grow,
                   std::int32_t* codes, Team& team) {
  const std::int64_t parts = (keys.size() + kPartRows - 1) / kPartRows;
  team.run(parts, grow ? 1 : team.workers(parts / 16 + 1), [&](std::int64_t task, int) {
    team.checkpoint();
    const std::size_t first = task * kPartRows;
    const auto part = keys.subspan(first, std::min(kPartRows, keys.size() - first));
    const char* const gaps = missing ? missing + first : nullptr;
    if (!grow) return number_part<false>(part, gaps, codes + first);
    make_room(part, gaps, keys.size());
    number_part<true>(part, gaps, codes + first);
  });
}

}  // namespace fastreg
