// Numbers whole numbers in the order that they turn up, over any number of batches.
#pragma once

#include <cstdint>
#include <span>

#include "core/large_array.hpp"
#include "core/team.hpp"

namespace fastreg {

// Keys that lie close together, as most ids do, are their own places in the table. Others are
// hashed.
class Index {
 public:
  // A key that is `missing` (which may be null) gets -1, and so does a new one without `grow`.
  void number(std::span<const std::int64_t> keys, const char* missing, bool grow,
              std::int32_t* codes, Team& team);

  // By their numbers.
  const LargeArray<std::int64_t>& keys() const { return keys_; }

 private:
  void make_room(std::span<const std::int64_t> keys, const char* missing, std::size_t rows,
                 std::size_t later);
  void rebuild(std::size_t slots);
  std::size_t home_of(std::int64_t key) const;
  std::size_t slot_of(std::int64_t key) const;
  bool look_up(std::span<const std::int64_t> keys, const char* missing, std::int32_t* codes) const;

  LargeArray<std::int64_t> keys_;
  LargeArray<std::int32_t> slots_{-1};  // unless hashed, the last is for keys beyond the others
  std::int64_t least_ = INT64_MAX, most_ = INT64_MIN, base_ = 0;
  int hash_shift_ = 0;  // 0 unless the keys are hashed
};

}  // namespace fastreg
