#include "effects/serialise.hpp"

#include "state/bytes.hpp"

namespace fastreg {
namespace {

template <class Values>
void write_array(const Values& values, Writer writer) {
  writer.integer(std::ssize(values));
  for (const auto value : values) writer.put(value);
}

template <class Values>
void read_array(Values& values, Reader reader) {
  const auto size = reader.next<std::int64_t>();
  reader.expect(size, sizeof values[0]);
  values.resize(size);
  for (auto& value : values) reader.get(value);
}

void write_table(const Levels& levels, const Frame& frame, const Table& table, Writer writer) {
  write_array(levels.sizes(), writer), write_array(frame.shifts, writer);
  for (const int exponent : frame.exponents) writer.integer(exponent);
  for (int j = 0; j < table.width(); ++j) {
    for (std::int64_t row = 0; row < table.rows(); ++row) writer.put(table.at(row, j));
  }
}

void read_table(Levels& levels, Frame& frame, Table& table, Reader reader) {
  std::vector<std::int64_t> sizes;
  read_array(sizes, reader), read_array(frame.shifts, reader);
  require_sound(
      !frame.shifts.empty() && frame.shifts.size() <= kMaxWidth &&
          std::ranges::all_of(sizes, [&](auto size) { return size <= std::ssize(reader.in); }),
      "the size of a table is out of range");
  levels = Levels(std::move(sizes));
  for (int j = 0; j < frame.width(); ++j) frame.exponents.push_back(reader.exponent());
  reader.expect(levels.total() * frame.width(), sizeof(DD));
  table = Table(levels.total(), frame.width());
  for (int j = 0; j < table.width(); ++j) {
    for (std::int64_t row = 0; row < table.rows(); ++row) table.set(row, j, reader.next<DD>());
  }
}

bool is_sound(const LevelSums& sums) {
  const Levels& levels = sums.levels;
  const Combinations& pairs = sums.combinations;
  const std::int64_t size = pairs.size(), weighted = sums.is_weighted();
  if (std::ssize(sums.counts) != weighted * levels.total() ||
      std::ssize(pairs.starts) != (pairs.width ? levels.leading() + 1 : 0) ||
      !std::ranges::is_sorted(pairs.starts) || (pairs.width && pairs.starts[0] != 0) ||
      std::ssize(pairs.weights) != weighted * size ||
      std::ssize(pairs.counts) != !weighted * size ||
      std::ssize(pairs.others) != size * pairs.width) {
    return false;
  }
  bool sound = weighted || sums.frame.exponents[0] == 0;
  for (std::int64_t level = 0; sound && level < levels.total(); ++level) {
    const double weight = sums.sums.at(level, 0).hi;
    sound = weight >= 0 && (weighted || weight < 0x1p62) && sums.count(level) >= 0;
  }
  for (std::int64_t c = 0; sound && c < size; ++c) {
    for (int k = 0; k < pairs.width; ++k) {
      sound =
          sound && pairs.others[c * pairs.width + k] >= 0 && pairs.weight(c).hi >= 0 &&
          std::uint64_t(pairs.level_in(levels, c, k)) < std::uint64_t(levels.size(levels.other(k)));
    }
  }
  return sound;
}

}  // namespace

std::string write_level_sums(const LevelSums& sums) {
  std::string out;
  out.reserve(sums.bytes() + 24 * sums.frame.width() + 512);
  write_table(sums.levels, sums.frame, sums.sums, {out});
  const Combinations& pairs = sums.combinations;
  write_array(sums.counts, {out}), write_array(pairs.starts, {out});
  write_array(pairs.others, {out}), write_array(pairs.counts, {out});
  write_array(pairs.weights, {out});
  return out;
}

LevelSums read_level_sums(std::string_view in) {
  LevelSums sums;
  read_table(sums.levels, sums.frame, sums.sums, {in});
  Combinations& pairs = sums.combinations;
  pairs.width = sums.levels.effects() - 1;
  read_array(sums.counts, {in}), read_array(pairs.starts, {in});
  read_array(pairs.others, {in}), read_array(pairs.counts, {in});
  read_array(pairs.weights, {in});
  require_sound(in.empty() && is_sound(sums), "the sums by level do not agree");
  return sums;
}

std::string write_effects(const Effects& effects) {
  std::string out;
  write_table(effects.levels, effects.frame, effects.table, {out});
  write_array(effects.weights, {out});
  return out;
}

Effects read_effects(std::string_view in) {
  Effects effects;
  read_table(effects.levels, effects.frame, effects.table, {in});
  read_array(effects.weights, {in});
  require_sound(in.empty() && std::ssize(effects.weights) == effects.levels.total(),
                "the effects do not agree");
  return effects;
}

}  // namespace fastreg
