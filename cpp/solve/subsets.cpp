// A node of the search stands for the subsets that hold all its fixed terms and any of its free
// ones. None of them fits better than the model of all those terms, which gives the bound
// (Furnival and Wilson 1974). A `Sweep` takes the nodes where redundancy or an exact fit has to be
// judged; below them, dropping a term is one elimination in a small inverse.
#include "solve/subsets.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <type_traits>

namespace fastreg {
namespace {

// Eliminations lose about as many digits as the largest variance inflation factor has.
constexpr double kMostDoubleInflation = 1e3, kMostInflation = 1e18;
constexpr double kNodeWork = 40;  // what a node costs besides its entries

constexpr TermSet only(int term) { return TermSet{1} << term; }
constexpr TermSet first_of(TermSet set) { return set & (~set + 1); }

std::vector<int> members(TermSet set) {
  std::vector<int> terms;
  for (; set; set &= set - 1) terms.push_back(std::countr_zero(set));
  return terms;
}

// The best subset of each size so far.
class Leaders {
 public:
  Leaders(const std::vector<Candidate>& terms, int max_size)
      : terms_(terms), max_size_(max_size), leaders_(max_size + 1) {}

  void offer(TermSet set, int size, double ss_residual) {
    if (!could_win(set, 0, size, 0, ss_residual)) return;
    for (const int term : members(set)) {
      if (terms_[term].needs & ~set) return;
    }
    leaders_[size] = {set, ss_residual};
    if (ss_residual == 0) max_size_ = size;
  }

  // Whether `fixed` and `extra` of the `free` terms, `size` in all, could lead with this bound.
  bool could_win(TermSet fixed, TermSet free, int size, int extra, double bound) const {
    if (size > max_size_) return false;
    const Leader& leader = leaders_[size];
    if (bound > leader.ss_residual * (1 + kTie)) return false;
    if (bound < leader.ss_residual * (1 - kTie)) return true;
    for (; extra > 0; --extra, free &= free - 1) fixed |= first_of(free);
    return first_of(fixed ^ leader.set) & fixed;
  }

  bool any_could_win(TermSet fixed, TermSet free, double bound) const {
    const int least = std::popcount(fixed), most = std::popcount(free);
    for (int extra = 0; extra <= most; ++extra) {
      if (could_win(fixed, free, least + extra, extra, bound)) return true;
    }
    return false;
  }

  std::vector<TermSet> sets() const {
    std::vector<TermSet> sets;
    for (int size = 1; size <= max_size_; ++size) sets.push_back(leaders_[size].set);
    return sets;
  }

 private:
  struct Leader {
    TermSet set = 0;
    double ss_residual = kInfinity;
  };

  const std::vector<Candidate>& terms_;
  int max_size_;
  std::vector<Leader> leaders_;
};

// Counts the work, so as to answer Ctrl-C and to give up at the same place on any machine.
class Effort {
 public:
  struct Exhausted {};

  Effort(double most, Team& team) : left_(most), team_(team) {}

  void spend(double work) {
    if ((left_ -= work) < 0) throw Exhausted{};
    if ((unchecked_ += work) > 1 << 16) team_.checkpoint(), unchecked_ = 0;
  }

 private:
  double left_, unchecked_ = 0;
  Team& team_;
};

double leading(double value) { return value; }
double leading(DD value) { return value.hi; }

// The search below a node in which no free term can stand in for another.
template <class Real>
class Eliminations {
 public:
  Eliminations(const std::vector<Candidate>& terms, Leaders& leaders, Effort& effort)
      : terms_(terms), leaders_(leaders), effort_(effort) {}

  void search(const Sweep& sweep, TermSet fixed, TermSet free) {
    nodes_.resize(std::popcount(free) + 1);
    Node& root = nodes_[0];
    columns_.clear();
    root.terms.clear();
    for (const int term : members(free)) {
      const int start = static_cast<int>(columns_.size());
      for (const int j : terms_[term].columns) {
        if (sweep.is_swept(j)) columns_.push_back(j);
      }
      root.terms.push_back({term, start, static_cast<int>(columns_.size()) - start});
    }
    columns_.push_back(sweep.response());
    root.resize(static_cast<int>(columns_.size()) - 1);
    for (int i = 0; i <= root.width; ++i) {
      for (int j = 0; j <= i; ++j) {
        const DD entry = -sweep.entry(columns_[i], columns_[j]);
        if constexpr (std::is_same_v<Real, DD>) {
          root.at(i, j) = entry;
        } else {
          root.at(i, j) = entry.hi;
        }
      }
    }
    visit(0, fixed, free, sweep.ss_residual());
  }

 private:
  struct FreeTerm {
    int term, start, width;
    int column = 0;   // its dearest
    double step = 0;  // that column's coefficient over its diagonal entry
    double cost = 0;  // dropping the term adds at least this much
  };

  // The lower triangle of the inverse of X'X over the free columns, then a row of coefficients.
  struct Node {
    std::vector<FreeTerm> terms;
    std::vector<Real> entries;
    int width = 0;

    Real& at(int i, int j) { return entries[static_cast<std::size_t>(i) * (i + 1) / 2 + j]; }
    Real symmetric(int i, int j) { return at(std::max(i, j), std::min(i, j)); }
    void resize(int columns) {
      width = columns;
      const std::size_t size = static_cast<std::size_t>(width + 1) * (width + 2) / 2;
      if (entries.size() < size) entries.resize(size);
    }
  };

  // Child i drops the i-th dearest term and fixes those before it, so that the largest subtrees
  // lack the best terms. The small ones come first, since they hold the likely leaders.
  void visit(int depth, TermSet fixed, TermSet free, double ss_residual) {
    Node &node = nodes_[depth], &child = nodes_[depth + 1];
    const double terms = static_cast<double>(node.terms.size());
    effort_.spend(terms * terms + node.width + kNodeWork);
    price(node);
    if (!is_promising(node, fixed, free, ss_residual)) return;

    const int count = static_cast<int>(node.terms.size()), size = std::popcount(fixed | free);
    TermSet later = 0;
    for (int i = count - 1; i >= 0; later |= only(node.terms[i--].term)) {
      const FreeTerm& dropped = node.terms[i];
      const TermSet held = (fixed | free) & ~later & ~only(dropped.term);
      if (!leaders_.any_could_win(held, later, ss_residual + dropped.cost)) continue;
      if (is_needed(dropped.term, held)) continue;
      const double ss_child = ss_residual + drop(node, i, child);
      leaders_.offer(held | later, size - 1, ss_child);
      if (later) visit(depth + 1, held, later, ss_child);
    }
  }

  bool is_needed(int term, TermSet by) const {
    for (by &= dependants_; by; by &= by - 1) {
      if (terms_[std::countr_zero(by)].needs & only(term)) return true;
    }
    return false;
  }

  // Prices each term by its dearest column, and sorts the dearest first.
  static void price(Node& node) {
    for (FreeTerm& term : node.terms) {
      term.cost = term.step = 0, term.column = 0;
      for (int j = term.start; j < term.start + term.width; ++j) {
        const double coefficient = leading(node.at(node.width, j));
        const double step = coefficient / leading(node.at(j, j));
        if (step * coefficient > term.cost) {
          term.cost = step * coefficient, term.step = step, term.column = j;
        }
      }
    }
    std::sort(node.terms.begin(), node.terms.end(), [](const FreeTerm& a, const FreeTerm& b) {
      return a.cost > b.cost || (a.cost == b.cost && a.term < b.term);
    });
  }

  // Dropping m terms costs at least the m-th smallest cost. That prunes nothing where all terms
  // matter about equally, so there is a second bound. With coefficients b and inverse V over the
  // dropped columns, the cost b' V^-1 b is at least 2 u'b - u'Vu for any u, here a multiple of the
  // steps. A term's m - 1 cross products in u'Vu are at most m - 1 times their mean over all the
  // terms, plus all that exceeds the mean, which leaves a sum over the terms alone.
  bool is_promising(Node& node, TermSet fixed, TermSet free, double ss_residual) {
    const int count = static_cast<int>(node.terms.size()), size = std::popcount(fixed | free);
    const auto could_win = [&](int m, double cost) {
      return leaders_.could_win(fixed, free, size - m, count - m, ss_residual + cost);
    };
    if (could_win(1, node.terms.back().cost)) return true;
    if (count == 1) return false;

    std::array<double, kMostTerms> means, excesses, shares;
    double costs = 0, all_means = 0, all_excesses = 0;
    for (int t = 0; t < count; ++t) {
      const FreeTerm& term = node.terms[t];
      std::array<double, kMostTerms> products;
      double sum = 0, excess = 0;
      for (int k = 0; k + 1 < count; ++k) {
        const FreeTerm& other = node.terms[k + (k >= t)];
        const double entry = leading(node.symmetric(term.column, other.column));
        sum += products[k] = term.step * other.step * entry;
      }
      all_means += means[t] = sum / (count - 1);
      for (int k = 0; k + 1 < count; ++k) excess += std::max(products[k] - means[t], 0.0);
      all_excesses += excesses[t] = excess;
      costs += term.cost;
    }
    for (int m = count; m > 1; --m) {
      if (!could_win(m, node.terms[count - m].cost)) continue;
      const double square = costs + (m - 1) * all_means + all_excesses;
      const double multiple = square > 0 ? costs / square : 0;
      for (int t = 0; t < count; ++t) {
        const double cost = node.terms[t].cost, cross = (m - 1) * means[t] + excesses[t];
        shares[t] = multiple * (2 * cost - multiple * (cost + cross));
      }
      std::nth_element(shares.begin(), shares.begin() + m - 1, shares.begin() + count);
      if (could_win(m, std::accumulate(shares.begin(), shares.begin() + m, 0.0))) return true;
    }
    return false;
  }

  // Makes the child that lacks term `index` and keeps the later ones free. Returns the cost.
  double drop(Node& node, int index, Node& child) {
    columns_.clear();
    child.terms.clear();
    const auto take = [&](const FreeTerm& term) {
      for (int j = 0; j < term.width; ++j) columns_.push_back(term.start + j);
    };
    for (std::size_t t = index + 1; t < node.terms.size(); ++t) {
      const FreeTerm& term = node.terms[t];
      child.terms.push_back({term.term, static_cast<int>(columns_.size()), term.width});
      take(term);
    }
    const int width = static_cast<int>(columns_.size());
    columns_.push_back(node.width);
    take(node.terms[index]);  // last, so that eliminating them leaves the child in place

    const int last = static_cast<int>(columns_.size()) - 1;
    effort_.spend(0.1 * last * last * (last - width) * (std::is_same_v<Real, DD> ? 8 : 1));
    child.resize(last);
    for (int i = 0; i <= last; ++i) {
      for (int j = 0; j <= i; ++j) child.at(i, j) = node.symmetric(columns_[i], columns_[j]);
    }
    child.at(width, width) = Real{};
    for (int k = last; k > width; --k) {
      const Real* pivots = &child.at(k, 0);
      const Real reciprocal = Real{1} / pivots[k];
      for (int i = 0; i < k; ++i) {
        const Real factor = pivots[i] * reciprocal;
        Real* row = &child.at(i, 0);
        for (int j = 0; j <= i; ++j) row[j] = row[j] - factor * pivots[j];
      }
    }
    child.width = width;
    return -leading(child.at(width, width));
  }

  TermSet find_dependants() const {
    TermSet set = 0;
    for (int t = 0; t < std::ssize(terms_); ++t) set |= terms_[t].needs ? only(t) : 0;
    return set;
  }

  const std::vector<Candidate>& terms_;
  Leaders& leaders_;
  Effort& effort_;
  TermSet dependants_ = find_dependants();
  std::vector<Node> nodes_;  // one for each depth
  std::vector<int> columns_;
};

class Search {
 public:
  Search(const std::vector<Candidate>& terms, int max_size, double most_work, Team& team)
      : terms_(terms), team_(team), effort_(most_work, team), leaders_(terms, max_size) {}

  std::vector<TermSet> run(const Sweep& empty) {
    Change all;
    for (const Candidate& term : terms_) {
      all.added.insert(all.added.end(), term.columns.begin(), term.columns.end());
    }
    visit(empty, empty.changed(all, team_), 0, only(static_cast<int>(terms_.size())) - 1);
    return leaders_.sets();
  }

 private:
  // `least` is the model of the fixed terms, and `most` that of the free ones too.
  void visit(const Sweep& least, const Sweep& most, TermSet fixed, TermSet free) {
    leaders_.offer(fixed, std::popcount(fixed), least.ss_residual());
    leaders_.offer(fixed | free, std::popcount(fixed | free), most.ss_residual());
    if (!free || !leaders_.any_could_win(fixed, free, most.ss_residual())) return;

    effort_.spend(4.0 * most.response() * most.response());
    const std::vector<int> terms = members(free);
    std::vector<Change> removals;
    for (const int term : terms) removals.push_back({{}, terms_[term].columns});
    const std::vector<Trial> trials = most.trials(removals, team_);
    int dearest = 0, most_inflated = 0;
    double worst = 0;
    for (int t = 0; t < std::ssize(terms); ++t) {
      const double inflation = inflation_of(removals[t].dropped, trials[t], least, most);
      if (inflation > worst) worst = inflation, most_inflated = t;
      if (trials[t].ss_residual > trials[dearest].ss_residual) dearest = t;
    }
    if (most.ss_residual() > 0) {
      if (worst < kMostDoubleInflation) return quick_.search(most, fixed, free);
      // Fixing a term or two often takes out what all the columns have in common.
      const bool is_lasting = std::popcount(fixed) >= 2;
      if (worst < kMostInflation && is_lasting) return careful_.search(most, fixed, free);
    }

    const int term = terms[worst < kMostInflation ? dearest : most_inflated];
    const std::vector<int>& columns = terms_[term].columns;
    visit(least.changed({columns, {}}, team_), most, fixed | only(term), free & ~only(term));
    visit(least, most.changed({{}, columns}, team_), fixed, free & ~only(term));
  }

  // A free term's largest variance inflation among the free ones; infinite if it has a stand-in.
  static double inflation_of(const std::vector<int>& columns, const Trial& removal,
                             const Sweep& least, const Sweep& most) {
    int rank = most.rank();
    double inflation = 0;
    for (const int j : columns) {
      if (!most.is_swept(j)) continue;
      --rank;
      inflation = std::max(inflation, -most.entry(j, j).hi * least.entry(j, j).hi);
    }
    return removal.rank > rank ? kInfinity : inflation;
  }

  const std::vector<Candidate>& terms_;
  Team& team_;
  Effort effort_;
  Leaders leaders_;
  Eliminations<double> quick_{terms_, leaders_, effort_};
  Eliminations<DD> careful_{terms_, leaders_, effort_};
};

}  // namespace

std::optional<std::vector<TermSet>> best_subsets(const Sweep& empty,
                                                 const std::vector<Candidate>& terms, int max_size,
                                                 double most_work, Team& team) {
  try {
    return Search(terms, max_size, most_work, team).run(empty);
  } catch (const Effort::Exhausted&) {
    return std::nullopt;
  }
}

}  // namespace fastreg
