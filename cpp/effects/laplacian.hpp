// An approximate Cholesky factorisation of what the leading effect leaves of another one.
//
// That matrix is a graph's Laplacian. Eliminating a vertex joins all its neighbours to each other.
// Where they are few, that is done exactly; else a sample of those edges stands for them, with the
// same expectation (Kyng and Sachdeva 2016; Gao, Kyng and Spielman 2023).
#pragma once

#include "effects/table.hpp"

namespace fastreg {

class LaplacianFactor {
 public:
  struct Edge {
    std::int32_t to;
    double weight;
  };

  // Of the k-th other effect of the links, whose levels are [first, first + size).
  LaplacianFactor(const Links& links, int k, std::int32_t first, std::int32_t size, Team& team);

  // In place, among that effect's levels. One level of each connected group gets 0.
  void solve(Quad* values) const;

 private:
  struct Pivot {
    std::int32_t vertex;
    double reciprocal;
    std::int64_t stop;  // of its edges
  };

  std::vector<Pivot> pivots_;
  LargeArray<Edge> shares_;
};

}  // namespace fastreg
