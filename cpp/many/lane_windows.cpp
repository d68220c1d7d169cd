#include "many/lane_windows.hpp"

#include <algorithm>

namespace fastreg {
namespace {

constexpr int kWidest = 64, kPlaces = 2 * Segment::kLongest + 1;
// How many windows ahead a scattered row of the table is fetched.
constexpr int kAhead = 3;

}  // namespace

bool LaneWindows::takes(const FitTable& table) {
  return LaneSolver::takes(table) && table.arrangement().columns.size() <= kWidest;
}

LaneWindows::LaneWindows(const WindowRows& rows, const Moments& overall, FitTable& table)
    : rows_(rows),
      timeline_(rows.timeline),
      matrix_(rows.matrix),
      overall_(overall),
      arrays_(table.arrays()),
      columns_(table.arrangement().columns),
      intercept_(table.intercept()),
      solver_(table),
      block_(matrix_),
      width_(static_cast<int>(columns_.size())),
      lanes_(solver_.lanes()),
      states_(lanes_),
      values_(kPlaces * width_ * lanes_),
      sums_{width_, AlignedArray(kPlaces * lanes_)},
      squares_{width_ - 1, AlignedArray(kPlaces * lanes_)},
      core_squares_(solver_.triangle_size()),
      masses_(2 * kPlaces * lanes_),
      ticks_(matrix_.width(), 1.0),
      shifts_(matrix_.width()),
      exponents_(matrix_.width()) {
  for (const int j : columns_) {
    Source source{j};
    for (int t = 0; t < std::ssize(matrix_.cells); ++t) {
      const int cell = j - matrix_.first_column_of_term(t);
      if (cell >= 0) source = {block_.value_slot(t), t, cell};
    }
    if (const double ticks = block_.slot(source.slot).view.ticks_per_day) ticks_[j] = ticks;
    const ColumnState& column = overall.columns[j];
    const bool is_small = column.epsilon == 0 && std::max(-column.min.hi, column.max.hi) <= 0x1p20;
    if (j > 0 && (is_small || source.term >= 0))
      solver_.set_exact(static_cast<int>(sources_.size()));
    sources_.push_back(source);
  }
}

void LaneWindows::sum_heads(Running& running, ConstDDSpan core) {
  const std::size_t size = solver_.triangle_size();
  if (running.suffixes.size() < (head_ + 1) * size) {
    running.suffixes = AlignedDDArray((head_ + 1) * size);
    running.prefix = running.gathered = AlignedDDArray(size);
  }
  const auto suffix = [&](int place) { return running.suffixes.data() + place * size; };
  std::copy_n(core.hi, size, suffix(head_).hi), std::copy_n(core.lo, size, suffix(head_).lo);
  const auto add_row = kernel().many.add_row;
  for (int place = head_ - 1; place >= 0; --place) {
    add_row(running.width, &running.weights[place * lanes_], &values_[place * width_ * lanes_],
            suffix(place + 1), suffix(place));
  }
  running.prefix.zero();
}

// Each lane's window starts at its place in `heads`; and all at `shared`, unless that is negative.
LaneSolver::Parts LaneWindows::parts(Running& running, const int* heads, int shared) {
  const std::size_t size = solver_.triangle_size(), lanes = lanes_;
  if (shared >= 0) return {running.suffixes.data() + shared * size, running.prefix.data()};
  const DDSpan out = running.gathered.data();
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    if (heads[lane] < 0) continue;
    const ConstDDSpan own = running.suffixes.data() + heads[lane] * size;
    for (std::size_t at = lane; at < size; at += lanes) out.set(at, own[at]);
  }
  return {out, running.prefix.data()};
}

void LaneWindows::fit(std::span<Segment* const> batch, Team& team) {
  const int used = static_cast<int>(batch.size()), terms = static_cast<int>(matrix_.cells.size());
  head_ = tail_ = 0;
  for (const Segment* segment : batch) {
    head_ = std::max(head_, static_cast<int>(segment->head().size()));
    tail_ = std::max(tail_, static_cast<int>(segment->tail().size()));
  }
  for (int lane = 0; lane < used; ++lane) load(lane, *batch[lane]);
  const bool decays = rows_.decay.has_value();
  sum_heads(sums_, solver_.sums());
  if (decays) sum_heads(squares_, core_squares_.data());

  const auto add_row = kernel().many.add_row;
  double tail_masses[2 * kPadding] = {}, masses[2 * kPadding] = {};
  for (int step = 0, place = head_; step < tail_; ++step, ++place) {
    for (Running* running : {&sums_, &squares_}) {
      add_row(running->width, &running->weights[place * lanes_], &values_[place * width_ * lanes_],
              running->prefix.data(), running->prefix.data());
      if (!decays) break;
    }
    for (int i = 0; decays && i < 2 * lanes_; ++i)
      tail_masses[i] += masses_[(place + 1) * 2 * lanes_ + i];

    int heads[kPadding], least = kPlaces, most = -1;
    std::fill_n(heads, kPadding, -1);
    for (int lane = 0; lane < used; ++lane) {
      const Segment& segment = *batch[lane];
      Lane& state = states_[lane];
      const std::int64_t position = segment.core.stop + step;
      for (int t = 0; t < terms; ++t) state.last_seen[state.cells[step * terms + t]] = position;
      if (state.next == segment.windows.size()) continue;
      const Stretch window = segment.windows[state.next];
      if (window.stop != position + 1) continue;
      const int head = heads[lane] = head_ - static_cast<int>(segment.core.start - window.start);
      least = std::min(least, head), most = std::max(most, head);
      solver_.set_count(lane, timeline_.observations(window));
      for (int i = lane; decays && i < 2 * lanes_; i += lanes_) {
        masses[i] = masses_[head * 2 * lanes_ + i] + tail_masses[i];
      }
      if (position + kAhead < std::ssize(timeline_.order)) {
        const std::int64_t row = timeline_.order[position + kAhead];
        const std::int64_t first = row * arrays_.coefficients,
                           last = first + arrays_.coefficients - 1;
        prefetch_line(arrays_.params + first), prefetch_line(arrays_.params + last);
        prefetch_line(arrays_.errors + first), prefetch_line(arrays_.errors + last);
        prefetch_line(&arrays_.summaries[row].r_squared);
        prefetch_line(&arrays_.summaries[row].status_and_dropped);
      }
    }
    if (most < 0) continue;
    const int shared = least == most ? most : -1;
    if (decays) {
      solver_.solve(parts(sums_, heads, shared), parts(squares_, heads, shared), masses);
    } else {
      solver_.solve(parts(sums_, heads, shared));
    }
    for (int lane = 0; lane < used; ++lane) {
      if (heads[lane] < 0) continue;
      const Stretch window = batch[lane]->windows[states_[lane].next++];
      if (!states_[lane].is_usable ||
          !solver_.record(lane, timeline_.row_at(window.stop - 1), timeline_.dropped_in(window))) {
        record_redundant(lane, *batch[lane], window, team);
      }
    }
  }
}

void LaneWindows::record_redundant(int lane, Segment& segment, Stretch window, Team& team) {
  const Lane& state = states_[lane];
  if (!state.is_usable || !solver_.is_clear(lane) || !is_in_range(lane)) {
    return segment.pending.push_back(window);
  }
  bool lacks_levels = false;
  for (int j = matrix_.dense_width(); j < state.core.width(); ++j) {
    lacks_levels |= state.last_seen[j] < window.start && !state.core.columns[j].seen();
  }
  solver_.record_redundant(lane, timeline_.row_at(window.stop - 1), timeline_.dropped_in(window),
                           lacks_levels, team);
}

// A column may seem to be nothing only because its values or their weights are lost beside others.
bool LaneWindows::is_in_range(int lane) {
  std::optional<bool>& known = states_[lane].is_in_range;
  if (known) return *known;
  const auto is_faint = [](double value) { return value != 0 && std::abs(value) < 0x1p-200; };
  bool any = false;
  for (int place = 0; place < head_ + tail_; ++place) {
    any |= is_faint(sums_.weights[place * lanes_ + lane]);
    for (int j = 1; j < width_; ++j) any |= is_faint(values_[(place * width_ + j) * lanes_ + lane]);
  }
  return *(known = !any);
}

}  // namespace fastreg
