#include "labels/index.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "labels/encoder.hpp"

namespace fastreg {
namespace {

constexpr std::size_t kPartRows = 1 << 11;

std::uint64_t distance(std::int64_t from, std::int64_t to) {
  return static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(from);
}

}  // namespace

inline std::size_t Index::home_of(std::int64_t key) const {
  if (hash_shift_) return hash_of(hash_of(key)) >> hash_shift_;
  return std::min<std::uint64_t>(distance(base_, key), slots_.size() - 1);
}

// The key's slot, or the empty one where it belongs.
inline std::size_t Index::slot_of(std::int64_t key) const {
  std::size_t at = home_of(key);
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

// For these keys. The batch has so many `rows`, and `later` ones are likely to bring a key each.
void Index::make_room(std::span<const std::int64_t> keys, const char* missing, std::size_t rows,
                      std::size_t later) {
  const std::size_t most_keys = keys_.size() + keys.size();
  if (most_keys > INT32_MAX) throw std::overflow_error("There are over 2^31 labels.");
  std::int64_t least = least_, most = most_;
  for (std::size_t row = 0; row < keys.size(); ++row) {
    if (missing && missing[row]) continue;
    least = std::min(least, keys[row]), most = std::max(most, keys[row]);
  }
  least_ = least, most_ = most;
  const std::uint64_t span = distance(least, most);
  const bool fits = hash_shift_ ? 2 * most_keys <= slots_.size()
                                : std::max(home_of(least), home_of(most)) + 1 < slots_.size() &&
                                      span < slots_.size();
  if (fits) return;

  if (span / 4 < most_keys + rows) {  // with room on both sides, so that it is seldom rebuilt
    hash_shift_ = 0;
    base_ = static_cast<std::int64_t>(static_cast<std::uint64_t>(least) - span / 2);
    return rebuild(2 * span + 2);
  }
  const std::size_t slots = std::bit_ceil(std::max(4 * most_keys, 2 * (most_keys + later)));
  hash_shift_ = 64 - std::countr_zero(slots);
  keys_.reserve(most_keys + later);
  rebuild(slots);
}

// Sets the codes of the keys that are at home, and -1 for the others. Says whether there are any.
// These loops have no branch to guess, so their cache misses overlap.
bool Index::look_up(std::span<const std::int64_t> keys, const char* missing,
                    std::int32_t* codes) const {
  for (std::size_t row = 0; row < keys.size(); ++row) codes[row] = slots_[home_of(keys[row])];
  for (std::size_t row = 0; hash_shift_ && !keys_.empty() && row < keys.size(); ++row) {
    codes[row] |= -std::int32_t{keys_[std::max(codes[row], 0)] != keys[row]};
  }
  std::int32_t signs = 0;
  for (std::size_t row = 0; !missing && row < keys.size(); ++row) signs |= codes[row];
  for (std::size_t row = 0; missing && row < keys.size(); ++row) {
    missing[row] ? codes[row] = -1 : signs |= codes[row];
  }
  return signs < 0;
}

void Index::number(std::span<const std::int64_t> keys, const char* missing, bool grow,
                   std::int32_t* codes, Team& team) {
  const std::int64_t parts = (keys.size() + kPartRows - 1) / kPartRows;
  const std::size_t known = keys_.size();
  team.run(parts, grow ? 1 : team.workers(parts / 128 + 1), [&](std::int64_t task, int) {
    const std::size_t first = task * kPartRows, stop = std::min(first + kPartRows, keys.size());
    const auto part = keys.subspan(first, stop - first);
    const char* const gaps = missing ? missing + first : nullptr;
    if (task % 64 == 0) team.checkpoint();
    if (!look_up(part, gaps, codes + first)) return;
    const bool are_all_new = first > 1 << 18 && keys_.size() - known > first / 8 * 7;
    if (grow) make_room(part, gaps, keys.size(), are_all_new ? keys.size() - stop : 0);
    for (std::size_t row = first; row < stop; ++row) {
      if (codes[row] >= 0 || (missing && missing[row])) continue;
      std::int32_t& code = slots_[slot_of(keys[row])];
      if (grow && code < 0) {
        keys_.push_back(keys[row]);
        code = static_cast<std::int32_t>(keys_.size() - 1);
      }
      codes[row] = code;
    }
  });
}

}  // namespace fastreg
