#include "state/serialise.hpp"

#include "state/bytes.hpp"

namespace fastreg {
namespace {

ColumnState read_column(Reader reader) {
  ColumnState column;
  reader.get(column.shift), column.exponent = reader.exponent();
  reader.get(column.epsilon), reader.get(column.noise);
  require_sound(column.epsilon >= 0 && column.epsilon < 1 && column.noise >= 0,
                "a bound on rounding is out of range");
  const DD min = reader.next<DD>(), max = reader.next<DD>();
  if (min.hi <= max.hi) column.min = min, column.max = max;
  return column;
}

}  // namespace

void write_moments(const Moments& moments, std::string& out) {
  Writer writer{out};
  const DDArray& sums = moments.sums.entries();
  writer.integer(moments.width()), writer.put(moments.count), writer.put(moments.dropped);
  writer.put(moments.log_weight_sum);
  for (const ColumnState& column : moments.columns) {
    writer.put(column.shift), writer.integer(column.exponent);
    writer.put(column.epsilon), writer.put(column.noise);
    writer.put(column.seen() ? column.min : DD{1}), writer.put(column.seen() ? column.max : DD{-1});
  }
  for (std::size_t i = 0; i < sums.size(); ++i) writer.put(sums.data()[i]);
}

Moments read_moments(std::string_view& in) {
  Reader reader{in};
  const auto width = reader.integer(1, kMaxWidth, "the number of columns is out of range");
  reader.expect(width * (width + 1), sizeof(double));
  Moments moments(static_cast<int>(width));
  moments.count = reader.integer(0, INT64_MAX, "a count of rows is negative");
  moments.dropped = reader.integer(0, INT64_MAX, "a count of rows is negative");
  reader.get(moments.log_weight_sum);
  for (ColumnState& column : moments.columns) column = read_column(reader);
  DDArray& sums = moments.sums.entries();
  for (std::size_t i = 0; i < sums.size(); ++i) sums.data().set(i, reader.next<DD>());
  require_sound(moments.count == 0 || sums.data()[0].hi > 0, "the rows have no weight");
  return moments;
}

std::string write_whole(const Moments& moments) {
  std::string out;
  write_moments(moments, out);
  if (moments.raw) write_moments(*moments.raw, out), Writer{out}.put(moments.spent_df);
  return out;
}

Moments read_whole(std::string_view in) {
  Moments moments = read_moments(in);
  if (in.empty()) return moments;
  moments.raw = std::make_shared<Moments>(read_moments(in));
  moments.spent_df = Reader{in}.integer(0, moments.count, "the effects' rank is out of range");
  require_sound(moments.raw->width() == moments.width() && moments.raw->count == moments.count,
                "the raw sums are of other rows");
  require_sound(in.empty(), "something follows the sums");
  return moments;
}

}  // namespace fastreg
