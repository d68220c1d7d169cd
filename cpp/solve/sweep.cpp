#include "solve/sweep.hpp"

#include <algorithm>
#include <stdexcept>

#include "kernels/linear_algebra.hpp"

namespace fastreg {
namespace {

// Leaves about 70 of the 105 bits.
constexpr double kMostWear = 0x1p35;

// Goodnight's (1979) symmetric sweep of column k. A direction of -1 undoes it.
void sweep(Triangle& matrix, int size, int k, double direction) {
  DDArray column(size);
  const DDSpan old = column.data();
  for (int i = 0; i < size; ++i) old.set(i, matrix.symmetric(i, k));
  const DD reciprocal = DD{1} / old[k];
  for (int i = 0; i < size; ++i) {
    if (i == k) continue;
    const DD factor = old[i] * reciprocal;
    add_multiple(-factor, old, matrix.row(i), i + 1);
    matrix.row(std::max(i, k)).set(std::min(i, k), scaled(factor, direction));
  }
  matrix.row(k).set(k, -reciprocal);
}

bool contains(const std::vector<int>& columns, int column) {
  return std::find(columns.begin(), columns.end(), column) != columns.end();
}

}  // namespace

std::shared_ptr<const Sweep::Origin> Sweep::origin_of(Moments moments, bool intercept) {
  if (moments.width() < 2 || moments.count == 0) throw std::invalid_argument("nothing to sweep");
  moments.normalise(intercept);
  const RoundingFloor floor(moments);
  std::vector<double> squares;
  for (int j = 0; j < moments.width(); ++j) {
    const ConstDDSpan row = moments.sums.row(j);
    const DD mean = intercept ? row[0] / moments.sums.row(0)[0] : DD{};
    squares.push_back(std::max((row[j] - mean * row[0]).hi, 0.0));
  }
  return std::make_shared<Origin>(Origin{std::move(moments), floor, intercept, squares});
}

Sweep::Sweep(Moments moments, bool intercept) : Sweep(origin_of(std::move(moments), intercept)) {}

Sweep::Sweep(std::shared_ptr<const Origin> origin)
    : origin_(std::move(origin)), matrix_(origin_->moments.sums), roles_(response() + 1) {
  Team alone;
  enter(origin_->intercept ? std::vector{0} : std::vector<int>{}, alone);
}

Slopes Sweep::slopes() const {
  const std::vector<ColumnState>& frame = origin_->moments.columns;
  Slopes result(response() - 1);
  for (const int j : swept_) {
    if (j == 0) continue;
    result[j - 1] =
        times_power_of_two(entry(j, response()), frame.back().exponent - frame[j].exponent);
  }
  return result;
}

std::vector<double> Sweep::lengths() const {
  std::vector<double> lengths;
  for (int j = 0; j <= response(); ++j) {
    const int exponent = origin_->moments.columns[j].exponent;
    lengths.push_back(std::ldexp(std::sqrt(origin_->squares[j]), exponent));
  }
  return lengths;
}

Goodness Sweep::goodness(int rank, double share_left) const {
  const Moments& moments = origin_->moments;
  const double total = share_left == 0 && exact_ ? 0 : origin_->squares.back();
  return {std::max(1 - share_left, 0.0) * total * (rank > origin_->intercept),
          share_left * total,
          moments.columns.back().exponent,
          moments.count,
          rank - origin_->intercept,
          moments.count - moments.spent_df - rank,
          moments.log_weight_sum.hi};
}

// The coefficients that leave a column's residual.
std::vector<double> Sweep::combination(int column) const {
  std::vector<double> coefficients(response() + 1);
  for (const int j : swept_) coefficients[j] = -entry(column, j).hi;
  coefficients[column] = 1;
  return coefficients;
}

bool Sweep::is_real(int column, DD square, const std::vector<double>& combination, int rank) const {
  return rank < origin_->moments.count - origin_->moments.spent_df &&
         !origin_->floor.explains(column, square.hi, combination.data(), response() + 1);
}

bool Sweep::is_explained(int column) const {
  return !is_real(column, entry(column, column), combination(column), rank());
}

void Sweep::enter(const std::vector<int>& columns, Team& team) {
  for (const int j : columns) {
    team.checkpoint();
    const bool real = !is_explained(j);
    if (real) sweep(matrix_, response() + 1, j, 1);
    roles_[j] = real ? Role::kSwept : Role::kRedundant;
    (real ? swept_ : redundant_).push_back(j);
  }
  exact_ = exact_ || is_explained(response());
}

Sweep Sweep::restarted(const Change& change, Team& team) const {
  std::vector<int> columns = swept_;
  columns.insert(columns.end(), redundant_.begin(), redundant_.end());
  std::erase_if(columns, [&](int j) { return j == 0 || contains(change.dropped, j); });
  columns.insert(columns.end(), change.added.begin(), change.added.end());
  Sweep fresh(origin_);
  fresh.enter(columns, team);
  return fresh;
}

Sweep Sweep::changed(const Change& change, Team& team) const {
  Sweep next = *this;
  std::erase_if(next.redundant_, [&](int j) { return contains(change.dropped, j); });
  for (const int j : change.dropped) {
    next.roles_[j] = Role::kOut;
    if (!is_swept(j)) continue;
    next.wear_ += 1 - next.entry(j, j).hi * origin_->moments.sums.row(j)[j].hi;
    if (!next.redundant_.empty() || next.wear_ > kMostWear) return restarted(change, team);
    team.checkpoint();
    sweep(next.matrix_, response() + 1, j, -1);
    std::erase(next.swept_, j);
    next.exact_ = next.exact_ && next.is_explained(response());
  }
  if (change.added.empty()) return next;
  if (next.wear_ > 0) return restarted(change, team);
  next.enter(change.added, team);
  return next;
}

std::vector<Trial> Sweep::trials(const std::vector<Change>& changes, Team& team) const {
  const auto adds = [](const Change& change) { return !change.added.empty(); };
  if (wear_ > 0 && std::any_of(changes.begin(), changes.end(), adds)) {
    return restarted({}, team).trials(changes, team);
  }
  std::vector<Trial> results;
  for (const Change& change : changes) results.push_back(trial(change, team));
  return results;
}

// Sweeps a copy of just the columns that move: those that leave, those that enter, the response.
Trial Sweep::trial(const Change& change, Team& team) const {
  std::vector<int> columns = change.dropped;
  std::erase_if(columns, [&](int j) { return !is_swept(j); });
  const int leaving = static_cast<int>(columns.size());
  for (const int j : redundant_) {  // what made them redundant may be leaving
    if (leaving > 0 && !contains(change.dropped, j)) columns.push_back(j);
  }
  const int waiting = static_cast<int>(columns.size());
  columns.insert(columns.end(), change.added.begin(), change.added.end());
  const int last = static_cast<int>(columns.size());
  columns.push_back(response());

  Triangle block(last + 1);
  for (int i = 0; i <= last; ++i) {
    for (int j = 0; j <= i; ++j) block.row(i).set(j, entry(columns[i], columns[j]));
  }

  Trial result{.rank = rank()};
  std::vector<int> moved;
  const auto has_residual = [&](int i) {
    std::vector<double> coefficients = combination(columns[i]);
    for (const int k : moved) {
      const double factor = block.row(i)[k].hi;
      for (const int j : swept_) coefficients[j] += factor * entry(columns[k], j).hi;
      if (k >= leaving) coefficients[columns[k]] = -factor;
    }
    for (int k = 0; k < leaving; ++k) coefficients[columns[k]] = 0;
    return is_real(columns[i], block.row(i)[i], coefficients, result.rank);
  };
  for (int i = 0; i < last; ++i) {
    team.checkpoint();
    if (i >= leaving && !has_residual(i)) continue;
    if (i < leaving || i >= waiting) {
      const double pivot = block.row(i)[i].hi, square = origin_->squares[columns[i]];
      result.tolerance = std::min((i < leaving ? -1 / pivot : pivot) / square, 1.0);
      result.sign = block.row(last)[i].hi < 0 ? -1 : 1;
    }
    sweep(block, last + 1, i, 1);
    moved.push_back(i);
    result.rank += i < leaving ? -1 : 1;
  }

  const bool may_change = exact_ ? leaving > 0 : !change.added.empty();
  const bool exact = may_change ? !has_residual(last) : exact_;
  const DD before = exact_ ? DD{} : entry(response(), response());
  const DD after = exact ? DD{} : block.row(last)[last];
  result.ss_residual = after.hi;
  result.gain = (before - after).hi;
  return result;
}

}  // namespace fastreg
