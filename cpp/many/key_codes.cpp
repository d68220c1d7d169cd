#include "many/key_codes.hpp"

#include <utility>

namespace fastreg {
namespace {

// Open addressing, at most half full.
class KeyTable {
 public:
  struct Entry {
    std::int64_t key = 0;
    std::int32_t code = -1;
  };

  // The key's entry, or the empty one where it belongs.
  Entry& find(std::int64_t key) {
    // Fibonacci hashing spreads runs of integers evenly; the fold brings in a float's high bits.
    const auto bits = static_cast<std::uint64_t>(key);
    std::size_t at = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15 >> shift_;
    // Growing steps, so that keys which the hash bunches do not queue behind each other.
    for (std::size_t step = 1; entries_[at].key != key && entries_[at].code >= 0; ++step) {
      at = (at + step) & (entries_.size() - 1);
    }
    return entries_[at];
  }

  void make_room(std::size_t keys) {
    if (2 * keys <= entries_.size()) return;
    --shift_;
    for (const Entry& entry : std::exchange(entries_, std::vector<Entry>(2 * entries_.size()))) {
      if (entry.code >= 0) find(entry.key) = entry;
    }
  }

 private:
  int shift_ = 64 - 8;
  std::vector<Entry> entries_ = std::vector<Entry>(1 << 8);
};

}  // namespace

std::vector<std::int64_t> encode_keys(std::span<const std::int64_t> keys, const bool* missing,
                                      std::int32_t* codes, Team& team) {
  KeyTable table;
  std::vector<std::int64_t> first_rows;
  for (std::size_t row = 0; row < keys.size(); ++row) {
    if (row % 65536 == 0) team.checkpoint();
    if (missing && missing[row]) {
      codes[row] = -1;
    } else if (KeyTable::Entry& entry = table.find(keys[row]); entry.code >= 0) {
      codes[row] = entry.code;
    } else {
      entry = {keys[row], codes[row] = static_cast<std::int32_t>(first_rows.size())};
      first_rows.push_back(static_cast<std::int64_t>(row));
      table.make_room(first_rows.size());
    }
  }
  return first_rows;
}

}  // namespace fastreg
