// The best subset of terms of each size, by branch and bound.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "solve/sweep.hpp"

namespace fastreg {

using TermSet = std::uint64_t;  // a bit for each term
constexpr int kMostTerms = 63;

// Sums of squares this close, relatively, are tied; the subset with the earlier terms then wins.
constexpr double kTie = 1e-12;

struct Candidate {
  std::vector<int> columns;
  TermSet needs = 0;  // the terms without which it may not be in a model
};

// For the sizes from 1 to `max_size`, or to the first that fits exactly. `empty` holds no term.
// It gives up once its work, in matrix entries visited, passes `most_work`.
std::optional<std::vector<TermSet>> best_subsets(const Sweep& empty,
                                                 const std::vector<Candidate>& terms, int max_size,
                                                 double most_work, Team& team);

}  // namespace fastreg
