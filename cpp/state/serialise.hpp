// A state as little-endian bytes, laid out as docs/stored-format.md describes.
#pragma once

#include <string>
#include <string_view>

#include "state/moments.hpp"

namespace fastreg {

// Appends to `out`.
void write_moments(const Moments& moments, std::string& out);

// Takes one state off the front of `in`. Throws std::invalid_argument if it is not a valid one,
// and allocates no more than `in` holds.
Moments read_moments(std::string_view& in);

// The same for a state on its own, which its raw sums follow if it has any.
std::string write_whole(const Moments& moments);
Moments read_whole(std::string_view in);

}  // namespace fastreg
