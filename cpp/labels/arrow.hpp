// Text columns as pandas, Polars and pyarrow lend them, through Arrow's C stream interface.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace fastreg::arrow {

// The interface fixes the layout of these three.
struct Schema {
  const char *format, *name, *metadata;
  std::int64_t flags, n_children;
  Schema **children, *dictionary;
  void (*release)(Schema*);
  void* private_data;
};

struct Array {
  std::int64_t length, null_count, offset, n_buffers, n_children;
  const char** buffers;
  Array **children, *dictionary;
  void (*release)(Array*);
  void* private_data;
};

struct Stream {
  int (*get_schema)(Stream*, Schema*);
  int (*get_next)(Stream*, Array*);
  const char* (*get_last_error)(Stream*);
  void (*release)(Stream*);
  void* private_data;
};

// Gives back what was lent.
template <class Lent>
struct Held : Lent {
  Held() : Lent{} {}
  Held(const Held&) = delete;
  ~Held() {
    if (this->release) this->release(this);
  }
};

template <class T>
T load(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

inline bool is_null(const Array& array, std::int64_t row) {
  const std::int64_t bit = array.offset + row;
  return array.null_count != 0 && array.buffers[0] &&
         !(array.buffers[0][bit >> 3] >> (bit & 7) & 1);
}

// The formats "u" and "U": each string ends where the next one starts.
template <class Offset>
struct PackedText {
  std::string_view operator()(const Array& array, std::int64_t row) const {
    const char* const offsets = array.buffers[1] + (array.offset + row) * sizeof(Offset);
    const Offset start = load<Offset>(offsets), stop = load<Offset>(offsets + sizeof(Offset));
    return {array.buffers[2] + start, static_cast<std::size_t>(stop - start)};
  }
};

// The format "vu": a length, then up to 12 bytes of text, or else a prefix and where the text is.
struct ViewedText {
  std::string_view operator()(const Array& array, std::int64_t row) const {
    const char* const view = array.buffers[1] + (array.offset + row) * 16;
    const std::size_t size = load<std::uint32_t>(view);
    if (size <= 12) return {view + 4, size};
    return {array.buffers[2 + load<std::int32_t>(view + 8)] + load<std::int32_t>(view + 12), size};
  }
};

}  // namespace fastreg::arrow
