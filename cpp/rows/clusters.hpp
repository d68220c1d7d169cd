// The meat of the clustered covariance: the outer products of each cluster's summed scores.
#pragma once

#include <unordered_map>

#include "rows/evaluator.hpp"

namespace fastreg {

// Clusters are numbered from 0. Each call gives the `count` of those that have turned up so far.
struct ClusterScores {
  // `clusters` has a number for each row; it is negative only in rows that do not count.
  // `used` is set to whether each does.
  void add(const ModelRows& model, const std::int32_t* clusters, std::int32_t count, bool* used,
           Team& team);
  // `numbers` has this one's number for each of the other's clusters.
  void merge(const ClusterScores& other, const std::int32_t* numbers, std::int32_t count);
  Triangle meat(Team& team) const;
  // Whether the members agree, as they may not once they have travelled as bytes.
  bool is_sound() const;

  int size = 0;
  std::vector<int> dense;
  Fingerprint fingerprint;
  std::vector<std::uint8_t> seen;              // by cluster: whether it has a row that counts
  LargeArray<DD> sums;                         // by cluster, then dense column
  std::unordered_map<std::int64_t, DD> cells;  // by cluster * size + column

 private:
  void make_room(int predictors, const std::vector<int>& dense_columns, std::int32_t clusters);
  template <class Owns>
  void add_block(Evaluator& block, const ModelRows& model, const std::int32_t* clusters,
                 std::int64_t first, Owns owns);
};

}  // namespace fastreg
