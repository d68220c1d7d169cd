// The sums of stretches of sorted rows. No row is ever subtracted, since an outlier would leave its
// rounding behind.
#pragma once

#include <functional>
#include <optional>

#include "many/timeline.hpp"
#include "sums/summer.hpp"

namespace fastreg {

struct StretchSums {
  Moments rows{0};  // of width 0 for no rows at all
  // Under decay: the sums under its square, the masses as in Meat, and what its weights count from.
  Moments squares{0};
  double mass = 0, square_mass = 0;
  std::int64_t anchor = 0;
};

// What all threads share: the rows under their weights, and for long windows a tree of sums.
class WindowRows {
 public:
  WindowRows(const MatrixView& matrix, const Timeline& timeline, Team& team);

  // Lets the decay count from a later anchor.
  void move_to(StretchSums& sums, std::int64_t anchor) const;
  void merge(StretchSums& sums, StretchSums other) const;

  const MatrixView& matrix;
  const Timeline& timeline;
  std::optional<Decay> decay;

 private:
  friend class StretchSummer;
  static constexpr std::int64_t kLeafRows = 1 << 12;

  void weigh(Team& team);
  void grow_tree(Team& team);

  MatrixView decayed_, squared_;
  LargeArray<double> decayed_weights_, squared_weights_;
  // By level. A node that spans two groups, or that no window holds, is empty.
  std::vector<std::vector<StretchSums>> tree_;
};

class StretchSummer {
 public:
  using Visit = std::function<void(std::size_t, StretchSums)>;

  StretchSummer(const WindowRows& rows, Team& team);

  // Within one group. Dates are still in ticks.
  StretchSums sum(Stretch rows);

  // Visits the sums of stretches whose starts and stops never fall. Those that overlap share their
  // work: each is a suffix of the rows before some position, and a prefix of those after it.
  void sweep(std::span<const Stretch> stretches, const Visit& visit);
  // The same for stretches that all hold a core, whose sums are known.
  void sweep(std::span<const Stretch> stretches, Stretch core, StretchSums sums,
             const Visit& visit);

 private:
  StretchSums read(Stretch rows);

  const WindowRows& rows_;
  Team& team_;
  Summer summer_;
  std::optional<Summer> square_summer_;
};

}  // namespace fastreg
