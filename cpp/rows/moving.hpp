// The meat of the Newey-West covariance.
//
// Bartlett's weights arise from moving sums: two rows l apart share lags + 1 - l of the windows
// of lags + 1 rows. So the meat is the windows' outer products, over lags + 1.
#pragma once

#include <deque>

#include "rows/outer_products.hpp"

namespace fastreg {

// The sum of the scores of the latest observations.
class ScoreWindow {
 public:
  ScoreWindow(const ModelRows& like, std::int64_t width);

  // Takes in a block's scores. Each window that this passes through goes to `products`, if any.
  void slide(const Evaluator& block, OuterProducts* products);
  // Likewise, past the last row.
  void drain(OuterProducts& products);

 private:
  void push(const Evaluator& block, int row);
  void pop();

  int terms_;
  std::int64_t width_, held_ = 0;
  std::deque<DD> dense_queue_;
  std::deque<CellScore> cell_queue_;
  std::vector<DD> dense_;
  std::vector<CellScore> cells_;
  std::vector<std::int64_t> rows_in_cell_;
  std::vector<int> place_of_cell_;
};

class MovingScores {
 public:
  MovingScores(const ModelRows& like, std::int64_t lags);

  // These rows follow those that were added before.
  void add(const ModelRows& model, Team& team);
  // After the last rows: lags + 1 times the meat.
  Triangle finish(Team& team);

  Fingerprint fingerprint;

 private:
  const int size_, terms_;
  const std::vector<int> dense_;
  const std::int64_t width_;
  ScoreWindow window_;
  Triangle meat_;
};

}  // namespace fastreg
