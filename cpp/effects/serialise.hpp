// Sums by level and effects as bytes, in the layout of docs/stored-format.md.
#pragma once

#include <string>
#include <string_view>

#include "effects/absorb.hpp"

namespace fastreg {

std::string write_level_sums(const LevelSums& sums);
std::string write_effects(const Effects& effects);

// These throw std::invalid_argument unless the bytes are just one sound state.
LevelSums read_level_sums(std::string_view in);
Effects read_effects(std::string_view in);

}  // namespace fastreg
