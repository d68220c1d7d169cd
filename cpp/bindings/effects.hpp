// Checks that the bindings of fixed effects share with those of later passes.
#pragma once

#include "bindings/common.hpp"
#include "effects/absorb.hpp"

namespace fastreg::bindings {

using LevelCodes = std::vector<Array<std::int32_t>>;

// Codes for each effect, so many as `length_of` it says, from `least` up to its number of levels.
template <class Length>
std::vector<const std::int32_t*> checked_codes(const LevelCodes& codes, const Levels& levels,
                                               std::int32_t least, Length length_of) {
  require(std::ssize(codes) == levels.effects(), "expected codes for each effect");
  std::vector<const std::int32_t*> pointers;
  for (int f = 0; f < levels.effects(); ++f) {
    require(codes[f].size() == length_of(f), "the codes have the wrong length");
    const auto size = static_cast<std::int32_t>(levels.size(f));
    int wrong = 0;
    for (const std::int32_t code : std::span(codes[f].data(), codes[f].size())) {
      wrong |= (code < least) | (code >= size);
    }
    require(!wrong, "there is no such level");
    pointers.push_back(codes[f].data());
  }
  return pointers;
}

// So many of `width` columns, the constant first; -1 stands for none.
inline void check_sources(const std::vector<int>& columns, int count, int width, int least = -1) {
  const auto exists = [&](int column) { return column >= least && column < width; };
  require(std::ssize(columns) == count && columns[0] == 0 && std::ranges::all_of(columns, exists),
          "expected a source for each column");
}

}  // namespace fastreg::bindings
