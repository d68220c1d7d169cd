#include "sums/level_summer.hpp"

#include <numeric>
#include <utility>

namespace fastreg {
namespace {

// Each group has buffers of its own, and pays for its first block and its last.
constexpr int kMostGroupColumns = 4096, kLeastRowsPerGroup = 4 * kBlockRows;
// Not a power of two, so that queues do not compete for the same cache sets.
constexpr std::size_t kQueueStride = kBlockRows + 8;

// The position of an item, which is appended if it is new.
template <class Item, class Same>
int place_of(std::vector<Item>& items, const Item& item, Same same) {
  const auto place = std::ranges::find_if(items, same) - items.begin();
  if (place == std::ssize(items)) items.push_back(item);
  return static_cast<int>(place);
}

}  // namespace

std::optional<Grouping> Grouping::of(const MatrixView& matrix, std::int64_t rows) {
  if (matrix.cells.empty() || rows < 16 * kLeastRowsPerGroup) return {};
  if (matrix.paired_width() != matrix.dense_width()) return {};
  Grouping grouping{matrix, {}, {}};
  grouping.numbers.cells.clear(), grouping.numbers.responses = 0;
  int scatters = 0;  // those with values count double
  for (const CellsView& term : matrix.cells) {
    const int factor = place_of(
        grouping.factors, {term.codes, term.size, grouping.groups},
        [&](const Factor& other) { return other.size == term.size && other.codes == term.codes; });
    if (grouping.factors[factor].step == grouping.groups) grouping.groups *= term.size;
    if (grouping.groups == 0 || grouping.groups > kMostGroupColumns) return {};
    const auto is_values = [&](const ColumnView& column) { return column == *term.values; };
    grouping.terms.push_back(
        {factor, term.values ? 1 + place_of(grouping.numbers.dense, *term.values, is_values) : 0});
    scatters += term.values ? 2 : 1;
  }
  const std::int64_t width = grouping.numbers.width(), groups = grouping.groups;
  const bool is_quicker = scatters * (8 + width) > 20 + 3 * width;
  const bool is_affordable =
      groups * width <= kMostGroupColumns && groups * kLeastRowsPerGroup <= rows;
  return is_quicker && is_affordable ? std::optional(std::move(grouping)) : std::nullopt;
}

LevelSummer::LevelSummer(const MatrixView& matrix, const Grouping& grouping, Team& team)
    : matrix_(matrix),
      grouping_(grouping),
      team_(team),
      prefetches_(plan_prefetches(matrix)),
      codes_(2),
      summers_(grouping.groups + 1),
      queues_(summers_.size() * kQueueStride) {}

std::optional<Moments> LevelSummer::sum(RowSpan rows) {
  const int none = grouping_.groups;
  started_.assign(none + 1, false), lengths_.assign(none + 1, 0);
  rows_per_group_ = (rows.index ? rows.count : matrix_.rows) / none;
  std::int64_t* const queues = queues_.data();
  int* const lengths = lengths_.data();
  Pacer pacer(team_, grouping_.numbers.width());
  std::vector<std::pair<int, Moments>> groups;
  try {
    for (std::int64_t done = 0; done < rows.count; done += kBlockRows) {
      constexpr int kTurnRows = 8;
      const RowSpan block = rows.part(done, kBlockRows);
      number_groups(block);
      Fetcher fetcher(rows.index ? Ahead{} : Ahead{prefetches_, block.first + kBlockRows},
                      kBlockRows / kTurnRows);
      for (int r = 0; r < block.count; ++r) {
        if (r % kTurnRows == 0) fetcher.turn();
        const int group = numbers_[r], length = lengths[group]++;
        queues[group * kQueueStride + length] = block[r];
        if (length + 1 == kBlockRows) add_queue(group);
      }
      pacer.step();
    }
    for (int group = 0; group <= none; ++group) {
      if (lengths[group] > 0) add_queue(group);
      if (started_[group] && group < none) groups.emplace_back(group, summers_[group]->finish());
    }
  } catch (const BadValue&) {
    return {};
  }
  Moments moments = spread(groups);
  if (started_[none]) moments.merge(summers_[none]->finish());
  return moments;
}

// A code that is missing or out of range puts its row in no group.
void LevelSummer::number_groups(RowSpan block) {
  const int count = static_cast<int>(block.count), none = grouping_.groups;
  double* const codes = codes_[0];
  std::fill_n(numbers_, count, 0);
  for (const auto& [view, size, step] : grouping_.factors) {
    const Range range = kernel().load.load(view, block, 0, codes);
    if (range.finite && range.min >= 0 && range.max < size) {
      for (int r = 0; r < count; ++r) codes[r] *= step;
    } else {
      for (int r = 0; r < count; ++r) {
        codes[r] = codes[r] >= 0 && codes[r] < size ? codes[r] * step : none;
      }
    }
    for (int r = 0; r < count; ++r) {
      numbers_[r] = std::min(numbers_[r] + static_cast<int>(codes[r]), none);
    }
  }
}

void LevelSummer::add_queue(int group) {
  std::unique_ptr<Summer>& summer = summers_[group];
  if (!summer) {
    summer =
        std::make_unique<Summer>(group < grouping_.groups ? grouping_.numbers : matrix_, team_);
  }
  if (!std::exchange(started_[group], true)) summer->start(rows_per_group_);
  summer->add({0, std::exchange(lengths_[group], 0), &queues_[group * kQueueStride]});
}

// Puts each group's sums in the places of its cells.
Moments LevelSummer::spread(std::span<const std::pair<int, Moments>> groups) const {
  const int dense = matrix_.dense_width(), width = dense + static_cast<int>(matrix_.cells.size());
  std::vector<int> sources(dense);
  std::iota(sources.begin(), sources.end(), 0);
  std::vector<int> places = sources;
  for (const Grouping::Term& term : grouping_.terms) sources.push_back(term.column);
  places.resize(width);

  // The frame of all the rows serves each group. Cells have no shift, as other rows hold 0.
  Moments all(grouping_.numbers.width());
  for (const auto& [group, moments] : groups) all.merge(moments);
  Moments result(matrix_.width());
  result.count = all.count, result.dropped = all.dropped;
  result.log_weight_sum = all.log_weight_sum;
  if (all.count == 0) return result;
  std::vector<DD> shifts(width);
  std::vector<int> exponents(width);
  all.normalise(true);
  for (int j = 0; j < dense; ++j) {
    shifts[j] = all.columns[j].shift, exponents[j] = all.columns[j].exponent;
  }
  all.normalise(false);
  for (int j = dense; j < width; ++j) exponents[j] = all.columns[sources[j]].exponent;

  for (const auto& [group, moments] : groups) {
    if (moments.count == 0) continue;
    Moments part = moments.select(sources);
    part.rebase(shifts, exponents);
    for (int t = 0, first = dense; dense + t < width; first += matrix_.cells[t++].size) {
      const Grouping::Factor& factor = grouping_.factors[grouping_.terms[t].factor];
      places[dense + t] = first + group / factor.step % factor.size;
    }
    for (int i = 0; i < width; ++i) {
      ColumnState& column = result.columns[places[i]];
      const double noise = column.noise + part.columns[i].noise;
      column = all.columns[sources[i]];
      column.shift = shifts[i], column.exponent = exponents[i], column.noise = noise;
      const DDSpan row = result.sums.row(places[i]);
      for (int j = 0; j <= i; ++j) row.set(places[j], row[places[j]] + part.sums.row(i)[j]);
    }
  }
  result.note_roundings(static_cast<double>(groups.size()));
  return result;
}

}  // namespace fastreg
