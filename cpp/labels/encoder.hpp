// Numbers the distinct keys of a column in the order that they turn up, whatever the thread count.
//
// Rows come in waves of growing length. Threads look up a wave's keys in the table as it stands,
// and then one thread adds those that were not there, in the order of the rows.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "core/team.hpp"

namespace fastreg {

// Fibonacci hashing spreads runs of integers evenly; the fold brings in a float's high bits.
inline std::uint64_t hash_of(std::uint64_t bits) {
  return (bits ^ bits >> 32) * 0x9e3779b97f4a7c15;
}

template <class Key>
class Encoder {
 public:
  // The next rows of the column. `key_at(row)` gives no key where one is missing: its code is -1.
  template <class KeyAt>
  void add(std::int64_t rows, KeyAt key_at, std::int32_t* codes, Team& team) {
    for (std::int64_t start = 0, stop; start < rows; start = stop) {
      stop = std::min(rows, start + std::max(kTaskRows, 3 * (earlier_rows_ + start)));
      std::vector<Leftovers> left((stop - start + kTaskRows - 1) / kTaskRows);
      team.run(std::ssize(left), [&](std::int64_t task, int) {
        const std::int64_t first = start + task * kTaskRows;
        left[task] = look_up(first, std::min(first + kTaskRows, stop), key_at, codes);
      });
      const auto settle = [&](std::int64_t row) { codes[row] = insert(key_at(row), row); };
      for (const Leftovers& each : left) {
        team.checkpoint();
        std::ranges::for_each(each.unknown, settle);
        for (std::int64_t row = each.unvisited; row < each.stop; ++row) settle(row);
      }
    }
    earlier_rows_ += rows;
  }

  // The row in which each code first appears.
  const std::vector<std::int64_t>& first_rows() const { return first_rows_; }

 private:
  static constexpr std::int64_t kTaskRows = 1 << 15;
  static constexpr std::size_t kMostUnknown = kTaskRows / 16;  // past this, looking first is waste

  struct Entry {
    Key key{};
    std::int32_t code = -1;
  };

  struct Leftovers {
    std::vector<std::int64_t> unknown;
    std::int64_t unvisited = 0, stop = 0;
  };

  template <class KeyAt>
  Leftovers look_up(std::int64_t row, std::int64_t stop, KeyAt key_at, std::int32_t* codes) const {
    std::vector<std::int64_t> unknown(kMostUnknown);
    std::size_t count = 0;
    for (; row < stop && count < kMostUnknown; ++row) {
      const std::optional<Key> key = key_at(row);
      codes[row] = key ? entries_[place_of(*key)].code : -1;
      if (key && codes[row] < 0) [[unlikely]] {
        unknown[count++] = row;
      }
    }
    return {{unknown.begin(), unknown.begin() + count}, row, stop};
  }

  // The key's entry, or the empty one where it belongs.
  std::size_t place_of(const Key& key) const {
    std::size_t at = hash_of(key) >> shift_;
    // Growing steps, so that keys which the hash bunches do not queue behind each other.
    for (std::size_t step = 1; !(entries_[at].key == key) && entries_[at].code >= 0; ++step) {
      at = (at + step) & (entries_.size() - 1);
    }
    return at;
  }

  std::int32_t insert(const std::optional<Key>& key, std::int64_t row) {
    if (!key) return -1;
    Entry& entry = entries_[place_of(*key)];
    if (entry.code >= 0) return entry.code;
    if (first_rows_.size() == INT32_MAX) throw std::overflow_error("There are over 2^31 labels.");
    const auto code = static_cast<std::int32_t>(first_rows_.size());
    entry = {*key, code};
    first_rows_.push_back(earlier_rows_ + row);
    // A collision costs a mispredicted branch, so a table that fits in the cache is kept sparse.
    if (first_rows_.size() * (entries_.size() < 1 << 14 ? 16 : 2) > entries_.size()) grow();
    return code;
  }

  void grow() {
    --shift_;
    for (const Entry& entry : std::exchange(entries_, std::vector<Entry>(2 * entries_.size()))) {
      if (entry.code >= 0) entries_[place_of(entry.key)] = entry;
    }
  }

  std::size_t shift_ = 64 - 8;
  std::vector<Entry> entries_ = std::vector<Entry>(1 << 8);
  std::vector<std::int64_t> first_rows_;
  std::int64_t earlier_rows_ = 0;
};

}  // namespace fastreg
