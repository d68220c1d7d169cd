// Numbers the distinct keys of a column.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/team.hpp"

namespace fastreg {

// Gives codes in order of first appearance, and -1 where a key is `missing` (which may be null).
// Returns the first row of each code. There must be fewer than 2^31 keys.
std::vector<std::int64_t> encode_keys(std::span<const std::int64_t> keys, const bool* missing,
                                      std::int32_t* codes, Team& team);

}  // namespace fastreg
