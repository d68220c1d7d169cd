#include "state/serialise.hpp"

#include <bit>
#include <cstring>
#include <stdexcept>

namespace fastreg {
namespace {

// Every field is one word: a signed integer or a double.
constexpr std::size_t kWordBytes = 8, kHeadWords = 5, kColumnWords = 9;
// Wider than any that rows can give, and narrow enough that sums of exponents cannot overflow.
constexpr std::int64_t kMaxExponent = 1 << 14;

std::size_t byte_count(std::size_t width) {
  return kWordBytes * (kHeadWords + width * kColumnWords + width * (width + 1));
}

std::uint64_t little_endian(std::uint64_t word) {
  if constexpr (std::endian::native == std::endian::little) return word;
  std::uint64_t swapped = 0;
  for (std::size_t i = 0; i < kWordBytes; ++i, word >>= 8) swapped = swapped << 8 | (word & 0xff);
  return swapped;
}

void require(bool condition, const char* fault) {
  if (!condition) throw std::invalid_argument(fault);
}

// Both trust their caller to have made sure of the room.
struct Writer {
  char* next;

  void integer(std::int64_t value) {
    const std::uint64_t word = little_endian(value);
    std::memcpy(next, &word, kWordBytes);
    next += kWordBytes;
  }
  void real(double value) { integer(std::bit_cast<std::int64_t>(value)); }
  void pair(DD value) { real(value.hi), real(value.lo); }
};

struct Reader {
  const char* next;

  std::int64_t integer() {
    std::uint64_t word;
    std::memcpy(&word, next, kWordBytes);
    next += kWordBytes;
    return little_endian(word);
  }
  double real() {
    const double value = std::bit_cast<double>(integer());
    require(std::isfinite(value), "a number is not finite");
    return value;
  }
  DD pair() { return {real(), real()}; }  // braces evaluate in order
};

void write_column(const ColumnState& column, Writer& writer) {
  writer.pair(column.shift);
  writer.integer(column.exponent);
  writer.real(column.epsilon);
  writer.real(column.noise);
  writer.pair(column.seen() ? column.min : DD{1});
  writer.pair(column.seen() ? column.max : DD{-1});
}

ColumnState read_column(Reader& reader) {
  ColumnState column;
  column.shift = reader.pair();
  const std::int64_t exponent = reader.integer();
  require(exponent >= -kMaxExponent && exponent <= kMaxExponent, "a scale is out of range");
  column.exponent = static_cast<int>(exponent);
  column.epsilon = reader.real();
  column.noise = reader.real();
  require(column.epsilon >= 0 && column.epsilon < 1 && column.noise >= 0,
          "a bound on rounding is out of range");
  const DD min = reader.pair(), max = reader.pair();
  if (min.hi <= max.hi) column.min = min, column.max = max;
  return column;
}

}  // namespace

void write_moments(const Moments& moments, std::string& out) {
  const std::size_t start = out.size();
  out.resize(start + byte_count(moments.width()));
  Writer writer{out.data() + start};
  writer.integer(moments.width());
  writer.integer(moments.count);
  writer.integer(moments.dropped);
  writer.pair(moments.log_weight_sum);
  for (const ColumnState& column : moments.columns) write_column(column, writer);
  const DDArray& sums = moments.sums.entries();
  for (std::size_t i = 0; i < sums.size(); ++i) writer.pair(sums.data()[i]);
}

Moments read_moments(std::string_view& in) {
  require(in.size() >= kWordBytes, "the sums are cut short");
  Reader reader{in.data()};
  const std::int64_t width = reader.integer();
  require(width >= 1 && width <= kMaxWidth, "the number of columns is out of range");
  require(in.size() >= byte_count(width), "the sums are cut short");

  Moments moments(static_cast<int>(width));
  moments.count = reader.integer();
  moments.dropped = reader.integer();
  require(moments.count >= 0 && moments.dropped >= 0, "a count of rows is negative");
  moments.log_weight_sum = reader.pair();
  for (ColumnState& column : moments.columns) column = read_column(reader);
  DDArray& sums = moments.sums.entries();
  for (std::size_t i = 0; i < sums.size(); ++i) sums.data().set(i, reader.pair());
  require(moments.count == 0 || sums.data()[0].hi > 0, "the rows have no weight");
  in.remove_prefix(byte_count(width));
  return moments;
}

}  // namespace fastreg
