#include "effects/combinations.hpp"

#include <bit>

#include "labels/encoder.hpp"

namespace fastreg {
namespace {

template <class T>
void move_down(LargeArray<T>& values, std::int64_t from, std::int64_t count, std::int64_t to) {
  if (!values.empty() && from != to) std::copy_n(values.begin() + from, count, values.begin() + to);
}

template <class T>
void cut(LargeArray<T>& values, std::size_t size) {
  if (values.empty()) return;
  values.resize(size);
  if (size < values.capacity() / 2) values.shrink_to_fit();
}

}  // namespace

// Among the leading levels [first, stop), whose combinations reach to `end`. Returns the new end.
std::int64_t Combinations::add_up_repeats(std::int64_t first, std::int64_t stop, std::int64_t end,
                                          Team& team) {
  // A hash table of one level's combinations. It is never cleared: those before the level's first,
  // `least`, are left from earlier levels and count as empty.
  std::vector<std::int64_t> slots(256, -1);
  int shift = 64 - 8;
  const int size = width;
  const auto slot_of = [&](const std::int32_t* own, std::int64_t least) -> std::int64_t& {
    std::uint64_t hash = 0;
    for (int k = 0; k < size; ++k) hash = hash_of(hash + own[k]);
    std::size_t at = hash >> shift;
    const auto differs = [&](std::int64_t c) {
      return std::mismatch(own, own + size, others.data() + c * size).first != own + size;
    };
    while (slots[at] >= least && differs(slots[at])) at = (at + 1) & (slots.size() - 1);
    return slots[at];
  };

  std::int64_t out = starts[first];
  for (std::int64_t level = first, c = out; level < stop; ++level) {
    const std::int64_t least = out, last = level + 1 < stop ? starts[level + 1] : end;
    if (level > first) starts[level] = out;
    for (; c < last; ++c) {
      if (c % (1 << 20) == 0) team.checkpoint();
      std::int64_t& slot = slot_of(&others[c * size], least);
      if (slot >= least && !weights.empty()) {
        weights[slot] = weights[slot] + weights[c];
      } else if (slot >= least && counts[slot] <= UINT32_MAX - counts[c]) {
        counts[slot] += counts[c];
      } else {
        for (int k = 0; k < size; ++k) others[out * size + k] = others[c * size + k];
        if (weights.empty()) {
          counts[out] = counts[c];
        } else {
          weights[out] = weights[c];
        }
        slot = out++;
        if (4 * (out - least) < std::ssize(slots)) continue;
        slots.assign(2 * slots.size(), -1);  // a quarter full, so it doubles
        --shift;
        for (std::int64_t kept = least; kept < out; ++kept) {
          slot_of(&others[kept * size], least) = kept;
        }
      }
    }
  }
  return out;
}

// Parts of the levels shrink apart, and are then moved together.
void Combinations::add_up_repeats(Team& team) {
  const std::int64_t levels = std::ssize(starts) - 1;
  const std::int64_t parts = std::min(levels, size() / (1 << 18) + 1);
  const auto first_of = [&](std::int64_t part) { return levels * part / parts; };
  std::vector<std::int64_t> ends(parts);
  team.run(parts, [&](std::int64_t part, int) {
    const std::int64_t stop = first_of(part + 1);
    ends[part] = add_up_repeats(first_of(part), stop, starts[stop], team);
  });
  std::int64_t out = 0;
  for (std::int64_t part = 0; part < parts; ++part) {
    const std::int64_t from = starts[first_of(part)], count = ends[part] - from;
    move_down(others, from * width, count * width, out * width);
    move_down(counts, from, count, out), move_down(weights, from, count, out);
    for (auto level = first_of(part); level < first_of(part + 1); ++level) {
      starts[level] -= from - out;
    }
    out += count;
  }
  starts.back() = out;
  cut(others, out * width), cut(counts, out), cut(weights, out);
}

}  // namespace fastreg
