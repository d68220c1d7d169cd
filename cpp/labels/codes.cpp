#include "labels/codes.hpp"

#include <bit>
#include <type_traits>

#include "labels/encoder.hpp"

namespace fastreg {
namespace {

using arrow::load;

template <class T>
std::vector<std::int64_t> encode_as(const ColumnView& column, std::int64_t rows,
                                    std::int32_t* codes, Team& team) {
  const auto key_at = [column](std::int64_t row) -> std::optional<std::uint64_t> {
    if (column.missing && column.missing[row * column.missing_stride]) return {};
    const T value = load<T>(column.data + row * column.stride);
    if constexpr (std::is_floating_point_v<T>) {
      if (value != value) return {};
      return std::bit_cast<std::uint64_t>(value + 0.0);
    } else {
      return value;
    }
  };
  Encoder<std::uint64_t> encoder;
  encoder.add(rows, key_at, codes, team);
  return encoder.first_rows();
}

// Two words that may overlap hold all of a text of up to 16 bytes, so most labels compare at once.
struct Text {
  Text() = default;
  explicit Text(std::string_view whole) : whole(whole) {
    const char *const start = whole.data(), *const stop = start + whole.size();
    if (whole.size() >= 8) {
      head = load<std::uint64_t>(start), tail = load<std::uint64_t>(stop - 8);
    } else if (whole.size() >= 4) {
      head = load<std::uint32_t>(start), tail = load<std::uint32_t>(stop - 4);
    } else if (!whole.empty()) {
      head = load<std::uint8_t>(start) | load<std::uint8_t>(start + whole.size() / 2) << 8;
      tail = load<std::uint8_t>(stop - 1);
    }
  }

  bool operator==(const Text& other) const {
    return ((head ^ other.head) | (tail ^ other.tail) | (whole.size() ^ other.whole.size())) == 0 &&
           (whole.size() <= 16 || whole == other.whole);
  }

  std::string_view whole;
  std::uint64_t head = 0, tail = 0;
};

inline std::uint64_t hash_of(const Text& text) {
  std::uint64_t hash = fastreg::hash_of(text.head) + text.whole.size();
  for (std::size_t at = 8; at + 8 < text.whole.size(); at += 8) {
    hash = fastreg::hash_of(hash ^ load<std::uint64_t>(text.whole.data() + at));
  }
  return fastreg::hash_of(hash ^ text.tail);
}

template <class TextAt>
std::vector<std::string_view> encode_as(const TextChunks& chunks, std::int32_t* codes, Team& team) {
  Encoder<Text> encoder;
  std::vector<std::string_view> levels;
  std::int64_t start = 0;
  for (const arrow::Array& chunk : chunks) {
    const auto key_at = [chunk](std::int64_t row) -> std::optional<Text> {
      if (arrow::is_null(chunk, row)) return {};
      return Text(TextAt{}(chunk, row));
    };
    encoder.add(chunk.length, key_at, codes + start, team);
    while (levels.size() < encoder.first_rows().size()) {
      levels.push_back(TextAt{}(chunk, encoder.first_rows()[levels.size()] - start));
    }
    start += chunk.length;
  }
  return levels;
}

}  // namespace

std::vector<std::int64_t> encode_numbers(const ColumnView& column, std::int64_t rows,
                                         std::int32_t* codes, Team& team) {
  if (column.byte_swapped || column.type == Type::kFloat16 || column.type == Type::kLongDouble) {
    throw std::invalid_argument("expected integers, bools, float32 or float64 in native order");
  }
  if (column.type == Type::kFloat64) return encode_as<double>(column, rows, codes, team);
  if (column.type == Type::kFloat32) return encode_as<float>(column, rows, codes, team);
  if (column.item_size == 8) return encode_as<std::uint64_t>(column, rows, codes, team);
  if (column.item_size == 4) return encode_as<std::uint32_t>(column, rows, codes, team);
  if (column.item_size == 2) return encode_as<std::uint16_t>(column, rows, codes, team);
  return encode_as<std::uint8_t>(column, rows, codes, team);
}

std::vector<std::string_view> encode_text(std::string_view format, const TextChunks& chunks,
                                          std::int32_t* codes, Team& team) {
  if (format == "u") return encode_as<arrow::PackedText<std::int32_t>>(chunks, codes, team);
  if (format == "U") return encode_as<arrow::PackedText<std::int64_t>>(chunks, codes, team);
  if (format == "vu") return encode_as<arrow::ViewedText>(chunks, codes, team);
  throw std::invalid_argument("expected a column of text");
}

}  // namespace fastreg
