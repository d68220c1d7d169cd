// A state for each group of rows.
#pragma once

#include <span>
#include <vector>

#include "core/column_view.hpp"
#include "core/team.hpp"
#include "state/moments.hpp"

namespace fastreg {

// The rows of each group, in their own order. Row i is in the group codes[i], or in none if that is
// negative.
struct Partition {
  // `index` has room for every row.
  Partition(std::span<const std::int32_t> codes, int groups, std::int64_t* index, Team& team);

  RowSpan rows_of(std::int64_t group) const {
    return {starts[group], starts[group + 1] - starts[group], index};
  }

  std::vector<std::int64_t> starts;
  const std::int64_t* index;
};

struct GroupSums {
  // Merges the groups of `other` into these `places`, which are distinct and may be new. `columns`
  // has the column of `other`, or -1, for each of this one's, and may add to them.
  void absorb(const GroupSums& other, std::span<const std::int64_t> places,
              std::span<const int> columns, Team& team);

  // Per column, whether any group has a row in it.
  std::vector<bool> seen() const;

  int width = 1;
  std::vector<Moments> groups;
};

// The codes are as for Partition. Throws BadValue.
GroupSums sum_groups(const MatrixView& matrix, std::span<const std::int32_t> codes, int groups,
                     Team& team);

}  // namespace fastreg
