// The middle of a sandwich covariance: products of the scores w * e * v, in the solution's frame.
#pragma once

#include <deque>
#include <unordered_map>

#include "rows/evaluator.hpp"

namespace fastreg {

void add_to(Triangle& sum, const Triangle& more);

struct RowMeat {
  Tally tally;
  Triangle products;
  std::int64_t pinned_rows = 0;  // of leverage 1, which add nothing to `products`
  Triangle pinned;               // their weighted cross-products
};

// Each row's squared score over (1 - h)^power. `inverse` is needed unless the power is 0.
RowMeat heteroskedastic_meat(const ModelRows& model, const Triangle* inverse, int power,
                             Team& team);

// A part of a sum of scores that lies in a column of a term with factors.
struct CellScore {
  int column;
  DD value;
};

// Sums the outer products of vectors that are full in some columns and sparse in the others.
class OuterProducts {
 public:
  OuterProducts(int size, std::vector<int> dense);

  void add(std::span<const DD> dense, std::span<const CellScore> cells, double times = 1);
  Triangle total();

 private:
  void flush();
  void add_entry(int i, int j, DD value);

  std::vector<int> dense_;
  Triangle sums_;
  Panel high_, low_;
  int waiting_ = 0;
};

// The scores summed by cluster. Clusters are numbered from 0, and appear as they are named.
struct ClusterScores {
  // `clusters` has a number for each row; it is negative only in rows that do not count.
  void add(const ModelRows& model, const std::int64_t* clusters, std::int64_t count, Team& team);
  // `numbers` has this one's number for each of the other's clusters.
  void merge(const ClusterScores& other, const std::int64_t* numbers, std::int64_t count);
  Triangle meat(Team& team) const;

  int size = 0;
  std::vector<int> dense;
  Tally tally;
  std::vector<std::uint8_t> seen;              // by cluster: whether it has a row that counts
  std::vector<DD> sums;                        // by cluster, then dense column
  std::unordered_map<std::int64_t, DD> cells;  // by cluster * size + column

 private:
  void make_room(int predictors, const std::vector<int>& dense_columns, std::int64_t clusters);
};

// Bartlett's weights arise from moving sums: two rows l apart share lags + 1 - l of the windows
// of lags + 1 rows. So the meat is the windows' outer products, over lags + 1.
class MovingScores {
 public:
  MovingScores(const ModelRows& like, std::int64_t lags);

  void add(const ModelRows& model, Team& team);
  // Empties the window, and returns lags + 1 times the meat.
  Triangle finish(Team& team);

  Tally tally;

 private:
  void push(const Evaluator& block, int row);
  void pop();
  void emit(double times, Team& team);

  const int size_, terms_;
  const std::vector<int> dense_columns_;
  const std::int64_t width_;
  std::int64_t held_ = 0, emitted_ = 0;
  std::deque<DD> dense_queue_;
  std::deque<CellScore> cell_queue_;
  std::vector<DD> dense_;
  std::vector<CellScore> cells_;
  std::vector<std::int64_t> rows_in_cell_;
  std::vector<int> place_of_cell_;
  OuterProducts products_;
};

}  // namespace fastreg
