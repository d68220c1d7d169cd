// Little-endian numbers in a string of bytes.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

#include "core/double_double.hpp"

namespace fastreg {

inline void require_sound(bool condition, const char* fault) {
  if (!condition) throw std::invalid_argument(fault);
}

struct Writer {
  template <class Number>
  void put(Number value) {
    char bytes[sizeof value];
    std::memcpy(bytes, &value, sizeof value);
    if constexpr (std::endian::native == std::endian::big) std::ranges::reverse(bytes);
    out.append(bytes, sizeof value);
  }
  void put(DD value) { put(value.hi), put(value.lo); }
  void integer(std::int64_t value) { put(value); }

  std::string& out;
};

// It throws std::invalid_argument at the end of the bytes, and at a float that is not finite.
struct Reader {
  // To be called before room is made for so many values.
  void expect(std::int64_t count, std::size_t size) const {
    require_sound(count >= 0 && std::uint64_t(count) <= in.size() / size, "the sums are cut short");
  }

  template <class Number>
  void get(Number& value) {
    expect(1, sizeof value);
    char bytes[sizeof value];
    in.remove_prefix(in.copy(bytes, sizeof value));
    if constexpr (std::endian::native == std::endian::big) std::ranges::reverse(bytes);
    std::memcpy(&value, bytes, sizeof value);
    require_sound(std::isfinite(static_cast<double>(value)), "a number is not finite");
  }
  void get(DD& value) { get(value.hi), get(value.lo); }

  template <class Value>
  Value next() {
    Value value;
    return get(value), value;
  }

  std::int64_t integer(std::int64_t least, std::int64_t most, const char* fault) {
    const auto value = next<std::int64_t>();
    return require_sound(value >= least && value <= most, fault), value;
  }

  // Wider than any that rows can give, and narrow enough that sums of exponents cannot overflow.
  int exponent() {
    return static_cast<int>(integer(-(1 << 14), 1 << 14, "a scale is out of range"));
  }

  std::string_view& in;
};

}  // namespace fastreg
