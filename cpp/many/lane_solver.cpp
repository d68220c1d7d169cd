#include "many/lane_solver.hpp"

#include <algorithm>

namespace fastreg {
namespace {

// Beyond this, the solver's own vectors along the rows do as well.
constexpr int kWidest = 128;

}  // namespace

bool LaneSolver::takes(const FitTable& table) {
  const Arrangement& arrangement = table.arrangement();
  return std::ssize(arrangement.places) == table.arrays().coefficients &&
         arrangement.columns.size() <= kWidest;
}

LaneSolver::LaneSolver(FitTable& table)
    : table_(table),
      arrays_(table.arrays()),
      arrangement_(table.arrangement()),
      intercept_(table.intercept()),
      width_(static_cast<int>(arrangement_.columns.size())),
      sums_(width_ * (width_ + 1) / 2 * lanes_),
      zeros_(sums_.size()),
      shifts_(width_ * lanes_),
      inverse_(sums_.size()),
      work_(sums_.size() + 4 * shifts_.size()),
      epsilons_(shifts_.size()),
      noise_(shifts_.size()),
      units_(shifts_.size()),
      negligible_(shifts_.size()),
      constants_(shifts_.size()),
      kept_(shifts_.size()),
      counts_(lanes_),
      out_((LaneSystems::kCoefficients + LaneSystems::kEach * width_) * lanes_),
      observations_(lanes_) {}

void LaneSolver::place(int lane, const Moments& moments, DDSpan triangle) const {
  const std::vector<int>& columns = arrangement_.columns;
  for (int i = 0, entry = lane; i < width_; ++i) {
    for (int j = 0; j <= i; ++j, entry += lanes_) {
      triangle.set(entry, moments.sums.symmetric(columns[i], columns[j]));
    }
  }
}

void LaneSolver::set_exact(int column) {
  std::fill_n(&negligible_[column * lanes_], lanes_, 0x1p-96);
}

void LaneSolver::set(int lane, const Moments& moments, std::span<const double> ticks) {
  const auto is_shifted = [](const ColumnState& column) { return column.shift.hi != 0; };
  if (!intercept_ && std::ranges::any_of(moments.columns, is_shifted)) {
    Moments unshifted = moments;
    unshifted.normalise(false);
    return set(lane, unshifted, ticks);
  }
  const std::vector<int>& columns = arrangement_.columns;
  const int response = columns.back();
  place(lane, moments, sums_.data());
  for (int i = 0; i < width_; ++i) {
    const ColumnState& column = moments.columns[columns[i]];
    const int at = i * lanes() + lane;
    shifts_.data().set(at, is_shifted(column) ? moments.scaled_shift(columns[i]) : DD{});
    epsilons_[at] = column.epsilon;
    noise_[at] = column.noise;

    const bool is_last = i == width_ - 1;
    const int exponent = moments.columns[response].exponent - (is_last ? 0 : column.exponent);
    const double ratio = ticks.empty() ? 1 : (is_last ? 1 : ticks[columns[i]]) / ticks[response];
    units_[at] = exponent ? std::ldexp(ratio, exponent) : ratio;
    if (!std::isnormal(units_[at])) noise_[at] = kNaN;  // which leaves the fit to the solver
  }
  set_count(lane, moments.count);
}

void LaneSolver::solve(Parts sums, Parts squares, const double* masses) {
  solved_ = sums;
  kernel_.many.solve({width_, intercept_, sums.first, sums.second, shifts_.data(), epsilons_.data(),
                      noise_.data(), units_.data(), negligible_.data(), counts_.data(),
                      squares.first, squares.second, masses, inverse_.data(), constants_.data(),
                      kept_.data(), work_.data(), out_.data()});
}

void LaneSolver::note_rests(int lane, std::int64_t row) const {
  double rests[kWidest];
  for (int j = 0; j < arrays_.coefficients; ++j) {
    rests[arrangement_.places[j]] = output(lane, j, LaneSystems::kRest);
  }
  table_.add_note(row, kRests, 0, rests);
}

void LaneSolver::relate(int lane, int column, Relation& relation) const {
  const auto at = [&](int i, int j) { return (i * (i + 1) / 2 + j) * lanes_ + lane; };
  const auto sum = [&](int i, int j) {
    return solved_.first.hi[at(i, j)] + solved_.second.hi[at(i, j)];
  };
  const auto norm = [&](int j) {
    const double shift = shifts_.data().hi[j * lanes_ + lane];
    return std::sqrt(sum(j, j) + shift * (2 * sum(j, 0) + shift * sum(0, 0)));
  };
  const int first = intercept_ ? 0 : 1;
  relation.column = arrangement_.columns[column];
  relation.place = arrangement_.places[column - first];
  relation.tolerance = 0;
  relation.shares.clear();
  const double own = norm(column);
  if (own == 0) return;
  relation.shares.resize(arrays_.coefficients), relation.coefficients.resize(arrays_.coefficients);
  for (int j = first; j < column; ++j) {
    const double entry =
        j == 0 ? constants_[column * lanes_ + lane] : inverse_.data().hi[at(column, j)];
    const int place = arrangement_.places[j - first];
    relation.coefficients[place] =
        entry * units_[j * lanes_ + lane] / units_[column * lanes_ + lane];
    relation.shares[place] = std::abs(entry) * norm(j) / own;
  }
}

void LaneSolver::record_redundant(int lane, std::int64_t row, std::int64_t dropped,
                                  bool lacks_levels, Team& team) {
  write(lane, row, dropped);
  std::size_t count = 0;
  for (int j = 1; j + 1 < width_; ++j) {
    if (kept_[j * lanes_ + lane] != 0) continue;
    if (count == relations_.size()) relations_.emplace_back();
    Relation& relation = relations_[count++];
    relate(lane, j, relation);
    const std::int64_t at = row * arrays_.coefficients + relation.place;
    arrays_.params[at] = arrays_.errors[at] = kNaN;
  }
  FitSummary& summary = arrays_.summaries[row];
  if (table_.note_relations(row, {relations_.data(), count}, lacks_levels, team)) {
    summary.status_and_dropped = FitSummary::packed(Status::kRedundant, dropped);
  } else if (summary.df_residual > 0) {
    summary.status_and_dropped = FitSummary::packed(Status::kAbsentLevels, dropped);
  }
}

}  // namespace fastreg
