#include "many/stretch_sums.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "many/meat.hpp"

namespace fastreg {

WindowRows::WindowRows(const MatrixView& matrix, const Timeline& timeline, Team& team)
    : matrix(matrix), timeline(timeline), decayed_(matrix), squared_(matrix) {
  if (timeline.rule.halflife > 0) weigh(team);
  grow_tree(team);
}

void WindowRows::weigh(Team& team) {
  const double* const decays = decay.emplace(timeline, team).weights();
  const std::int64_t rows = timeline.starts.back();
  decayed_weights_.resize(matrix.weights ? rows : 0), squared_weights_.resize(rows);
  team.run((rows + kLeafRows - 1) / kLeafRows, [&](std::int64_t task, int) {
    const std::int64_t stop = std::min(rows, (task + 1) * kLeafRows);
    Panel own(1);
    for (std::int64_t first = task * kLeafRows; first < stop; first += kBlockRows) {
      const RowSpan span = RowSpan{0, stop}.part(first, kBlockRows);
      if (matrix.weights) kernel().load.load(*matrix.weights, span, 0, own[0]);
      for (std::int64_t i = first; i < first + span.count; ++i) {
        const double weight =
            matrix.weights ? decayed_weights_[i] = decays[i] * own[0][i - first] : decays[i];
        squared_weights_[i] = weight * decays[i];
      }
    }
  });
  const auto view = [](const double* values) {
    return ColumnView{reinterpret_cast<const char*>(values), sizeof(double)};
  };
  decayed_.weights = view(matrix.weights ? decayed_weights_.data() : decays);
  squared_.weights = view(squared_weights_.data());
}

void WindowRows::grow_tree(Team& team) {
  const WindowRule& rule = timeline.rule;
  const auto fits_a_window = [&](std::int64_t node, std::int64_t size) {
    const std::int64_t first = node * size, last = first + size - 1;
    if (timeline.group_at(first).stop <= last) return false;
    const std::uint64_t span = rule.is_timed ? timeline.ticks(first, last) : last - first;
    return span < static_cast<std::uint64_t>(rule.length);
  };
  std::vector<std::vector<StretchSums>> tree;
  for (std::int64_t size = kLeafRows; size <= timeline.starts.back(); size *= 2) {
    std::vector<StretchSums> level(timeline.starts.back() / size);
    std::vector<std::int64_t> wanted;
    for (std::int64_t node = 0; node < std::ssize(level); ++node) {
      if (fits_a_window(node, size)) wanted.push_back(node);
    }
    if (wanted.empty()) break;
    team.run(std::ssize(wanted), tree.empty() ? team.workers(std::ssize(wanted)) : 1,
             [&](std::int64_t task, int) {
               const std::int64_t node = wanted[task];
               if (tree.empty()) {
                 level[node] = StretchSummer(*this, team).sum({node * size, (node + 1) * size});
               } else {
                 merge(level[node] = tree.back()[2 * node], tree.back()[2 * node + 1]);
               }
             });
    tree.push_back(std::move(level));
  }
  tree_ = std::move(tree);
}

void WindowRows::move_to(StretchSums& sums, std::int64_t anchor) const {
  if (sums.anchor == anchor || sums.rows.width() == 0) return;
  const double age = decay->age(std::exchange(sums.anchor, anchor), anchor);
  const double factor = std::exp2(-age);
  scale_weights(sums.rows, 1, -age), scale_weights(sums.squares, 1, -2 * age);
  sums.mass *= factor, sums.square_mass *= factor * factor;
}

void WindowRows::merge(StretchSums& sums, StretchSums other) const {
  if (sums.rows.width() == 0) std::swap(sums, other);
  if (other.rows.width() == 0) return;
  if (decay) {
    if (sums.anchor < other.anchor) std::swap(sums, other);  // the later rows' shifts prevail
    move_to(other, sums.anchor);
    sums.squares.merge(std::move(other.squares));
    sums.mass += other.mass, sums.square_mass += other.square_mass;
  }
  sums.rows.merge(std::move(other.rows));
}

StretchSummer::StretchSummer(const WindowRows& rows, Team& team)
    : rows_(rows), team_(team), summer_(rows.decayed_, team) {
  if (rows.decay) square_summer_.emplace(rows.squared_, team);
}

StretchSums StretchSummer::read(Stretch rows) {
  StretchSums sums;
  if (rows.size() > 0 && !rows_.decay) sums.rows = summer_.sum({rows.start, rows.size()});
  for (std::int64_t start = rows.start; rows_.decay && start < rows.stop;) {
    const Stretch epoch = rows_.decay->epoch_at(start);
    const RowSpan span{start, std::min(epoch.stop, rows.stop) - start};
    StretchSums part{summer_.sum(span), square_summer_->sum(span), 0, 0, epoch.start};
    for (; start < span.first + span.count; ++start) {
      const double weight = rows_.decay->weights()[start];
      const double mass = weight * rows_.timeline.observations({start, start + 1});
      part.mass += mass, part.square_mass += mass * weight;
    }
    rows_.merge(sums, std::move(part));
  }
  return sums;
}

StretchSums StretchSummer::sum(Stretch rows) {
  constexpr std::int64_t kLeaf = WindowRows::kLeafRows;
  std::uint64_t leaf = (rows.start + kLeaf - 1) / kLeaf;
  const std::uint64_t stop = rows.stop / kLeaf;
  if (rows_.tree_.empty() || leaf >= stop) return read(rows);
  StretchSums sums = read({rows.start, static_cast<std::int64_t>(leaf) * kLeaf});
  while (leaf < stop) {
    const int level =
        std::min(std::countr_zero(leaf), static_cast<int>(std::bit_width(stop - leaf)) - 1);
    rows_.merge(sums, rows_.tree_.at(level)[leaf >> level]);
    leaf += std::uint64_t{1} << level;
  }
  rows_.merge(sums, read({static_cast<std::int64_t>(stop) * kLeaf, rows.stop}));
  return sums;
}

void StretchSummer::sweep(std::span<const Stretch> stretches, const Visit& visit) {
  for (std::size_t first = 0, stop = 0; first < stretches.size(); first = stop) {
    const std::int64_t pivot = stretches[first].stop;
    for (++stop; stop < stretches.size() && stretches[stop].start < pivot;) ++stop;
    sweep(stretches.subspan(first, stop - first), {pivot, pivot}, {},
          [&](std::size_t i, StretchSums sums) { visit(first + i, std::move(sums)); });
  }
}

void StretchSummer::sweep(std::span<const Stretch> stretches, Stretch core, StretchSums sums,
                          const Visit& visit) {
  std::vector<StretchSums> suffixes;  // one for each distinct start
  for (auto each = stretches.rbegin(); each != stretches.rend(); ++each) {
    if (!suffixes.empty() && each->start == core.start) continue;
    rows_.merge(sums, sum({each->start, std::exchange(core.start, each->start)}));
    suffixes.push_back(sums);
    team_.checkpoint();
  }
  StretchSums prefix;
  const bool only_grows = suffixes.size() == 1;
  if (only_grows) prefix = std::move(sums);
  for (std::size_t i = 0; i < stretches.size(); ++i) {
    rows_.merge(prefix, sum({std::exchange(core.stop, stretches[i].stop), stretches[i].stop}));
    if (only_grows) {
      sums = {};
    } else if (i + 1 < stretches.size() && stretches[i + 1].start == stretches[i].start) {
      sums = suffixes.back();
    } else {
      sums = std::move(suffixes.back()), suffixes.pop_back();
    }
    rows_.merge(sums, prefix);
    visit(i, std::move(sums));
    team_.checkpoint();
  }
}

}  // namespace fastreg
