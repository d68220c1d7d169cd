// Sums a chunk with factors by sorting its rows into groups, one for each combination of levels.
//
// Within a group, a term with factors is a plain column or the constant. So each group needs only
// the products of the numbers, however many terms there are, and all other sums follow from those.
#pragma once

#include <memory>
#include <optional>

#include "sums/summer.hpp"

namespace fastreg {

// Which columns a group sums, and which of them each term stands for.
struct Grouping {
  // Nothing where adding each row to its cells is quicker.
  static std::optional<Grouping> of(const MatrixView& matrix, std::int64_t rows);

  struct Factor {
    ColumnView codes;
    int size, step;  // a group's number is the sum of code * step
  };
  struct Term {
    int factor, column;
  };

  MatrixView numbers;  // the dense columns, then those that only terms with factors have
  std::vector<Factor> factors;
  std::vector<Term> terms;
  int groups = 1;
};

class LevelSummer {
 public:
  LevelSummer(const MatrixView& matrix, const Grouping& grouping, Team& team);

  // Nothing if a value is bad: Summer then finds the first. Dates are still in ticks.
  std::optional<Moments> sum(RowSpan rows);

 private:
  void number_groups(RowSpan block);
  void add_queue(int group);
  Moments spread(std::span<const std::pair<int, Moments>> groups) const;

  const MatrixView& matrix_;
  const Grouping& grouping_;
  Team& team_;
  const std::vector<Prefetch> prefetches_;
  Panel codes_;
  int numbers_[kBlockRows];

  // For each group, and last for the rows that are in none.
  std::vector<std::unique_ptr<Summer>> summers_;
  std::vector<char> started_;
  std::vector<std::int64_t> queues_;  // of rows, until there is a block of them
  std::vector<int> lengths_;
  std::int64_t rows_per_group_ = 0;
};

}  // namespace fastreg
