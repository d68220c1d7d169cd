#include "many/fit_table.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "many/lane_solver.hpp"

namespace fastreg {
namespace {

using Part = Arrangement::Part;

Status status_of(const Solution& solution, double df, bool is_redundant, bool lacks_levels) {
  if (is_redundant) return Status::kRedundant;
  if (df == 0) return Status::kNoResidualDf;
  if (solution.constant_response) return Status::kConstantResponse;
  if (solution.exact) return Status::kExact;
  return lacks_levels ? Status::kAbsentLevels : Status::kOk;
}

bool has_seen_all(const Moments& moments) {
  return std::ranges::all_of(moments.columns, &ColumnState::seen);
}

Relation relation_of(const Part& part, int column, int coefficients) {
  const Solution& solution = part.solution;
  const auto& frame = solution.frame;
  const double weight = solution.norms[0] * solution.norms[0];
  const double square = std::abs(solution.factors.pivots[column].hi) * solution.count / weight;
  Relation relation{part.columns[column], part.places[solution.place_of(column)],
                    std::ldexp(4 * std::sqrt(square), frame[column].exponent - frame[0].exponent),
                    std::vector<double>(coefficients), std::vector<double>(coefficients)};
  const ConstDDSpan row = solution.factors.inverse.row(column);
  for (int j = solution.first_column(); j < column; ++j) {
    const double entry = (j == 0 ? solution.unshifted_constant(row, column + 1) : row[j]).hi;
    const int place = part.places[solution.place_of(j)];
    relation.coefficients[place] = std::ldexp(entry, frame[column].exponent - frame[j].exponent);
    relation.shares[place] = std::abs(entry) * solution.norms[j] / solution.norms[column];
  }
  return relation;
}

double correction_of(const Solution& solution) {
  if (!solution.intercept) return 0;
  const int last = solution.width() - 1;
  const ConstDDSpan residual = solution.factors.inverse.row(last);
  const auto& frame = solution.frame;
  DD rest = times_power_of_two(-residual[0], frame[last].exponent - frame[0].exponent) +
            frame[last].shift - DD{solution.params[0]};
  for (int j = 1; j < last; ++j) {
    if (frame[j].shift.hi == 0 || !solution.factors.kept(j)) continue;
    rest = add_product(rest, {-solution.params[j]}, frame[j].shift);
  }
  return std::isfinite(rest.hi) ? rest.hi : 0;
}

// What rounding took from each estimate. Nothing unless the terms cancel.
std::vector<double> rests_of(const Part& part, const Moments& moments, int coefficients) {
  const Solution& solution = part.solution;
  const int last = solution.width() - 1, response = part.columns[last];
  double terms = 0;
  for (int j = 1; j < last; ++j) {
    if (!solution.factors.kept(j)) continue;
    const int own = part.columns[j];
    const double slope =
        std::ldexp(solution.params[solution.place_of(j)],
                   moments.columns[own].exponent - moments.columns[response].exponent);
    terms += slope * slope * moments.sums.row(own).hi[own];
  }
  if (!terms_cancel(terms, moments.sums.row(response).hi[response])) return {};
  std::vector<double> rests(coefficients);
  const ConstDDSpan residual = solution.factors.inverse.row(last);
  for (int j = solution.first_column(); j < last; ++j) {
    if (!solution.factors.kept(j)) continue;
    const DD value = -(j == 0 ? solution.unshifted_constant(residual, last + 1) : residual[j]);
    const int exponent = solution.response_exponent() - solution.frame[j].exponent;
    const int place = solution.place_of(j);
    rests[part.places[place]] =
        (times_power_of_two(value, exponent) - DD{solution.params[place]}).hi;
  }
  return rests;
}

}  // namespace

Part Arrangement::solve(const Moments& moments, Team& team) const {
  Part part;
  for (int j = 0; j < std::ssize(columns); ++j) {
    if (!moments.columns[columns[j]].seen()) continue;
    part.columns.push_back(columns[j]);
    const int coefficient = j - !intercept;
    if (coefficient >= 0 && j + 1 < std::ssize(columns)) part.places.push_back(places[coefficient]);
  }
  Moments chosen = moments.select(part.columns);
  if (!monomials.empty()) {
    for (const int j : part.columns) chosen.monomials.push_back(monomials[j]);
  }
  part.solution = fastreg::solve(std::move(chosen), intercept, team);
  return part;
}

FitTable::FitTable(const FitArrays& arrays, Arrangement arrangement)
    : arrays_(arrays), arrangement_(std::move(arrangement)) {}

bool FitTable::is_kept_overall(int column, Team& team) {
  if (knows_overall_) return kept_overall_[column];
  const std::lock_guard lock(mutex_);
  if (!knows_overall_) {
    const Part whole = arrangement_.solve(whole_(), team);
    kept_overall_.resize(arrangement_.is_level.size());
    for (int j = 0; j + 1 < std::ssize(whole.columns); ++j) {
      kept_overall_[whole.columns[j]] = whole.solution.factors.kept(j);
    }
    knows_overall_ = true;
  }
  return kept_overall_[column];
}

void FitTable::add_note(std::int64_t row, int place, double tolerance, const double* values) {
  const std::lock_guard lock(mutex_);
  notes_.insert(notes_.end(), {static_cast<double>(row), static_cast<double>(place), tolerance});
  notes_.insert(notes_.end(), values, values + arrays_.coefficients);
}

// Where a level is redundant in these rows alone, as it is if they lack the base, the coefficients
// that explain it would be measured from that level. They would not mean what they do in other
// rows, and so are blanked.
bool FitTable::note_relations(std::int64_t row, std::span<const Relation> relations,
                              bool lacks_levels, Team& team) {
  const int count = arrays_.coefficients;
  double *const params = arrays_.params + row * count, *const errors = arrays_.errors + row * count;
  bool is_redundant = false, has_blanked = false;
  for (const Relation& relation : relations) {
    const bool is_lost_level =
        arrangement_.is_level[relation.column] && is_kept_overall(relation.column, team);
    is_redundant = is_redundant || !(is_lost_level && lacks_levels);
    if (std::ranges::none_of(relation.shares, [](double share) { return share > 0; })) continue;
    std::vector<double> values(count);
    for (int j = 0; j < count; ++j) {
      if (relation.shares[j] > 0x1p-60) values[j] = relation.coefficients[j];
      if (!is_lost_level || !(relation.shares[j] > 0x1p-30)) continue;
      if (!std::exchange(has_blanked, true)) add_note(row, kUnblanked, 0, params);
      params[j] = errors[j] = kNaN;
    }
    values[relation.place] = 1;
    add_note(row, relation.place, relation.tolerance, values.data());
  }
  return is_redundant;
}

void FitTable::leave_blank(std::int64_t row, std::int64_t observations, std::int64_t dropped,
                           Status status) {
  std::fill_n(arrays_.params + row * arrays_.coefficients, arrays_.coefficients, kNaN);
  std::fill_n(arrays_.errors + row * arrays_.coefficients, arrays_.coefficients, kNaN);
  arrays_.summaries[row] = {kNaN, kNaN, 0, kNaN, observations, FitSummary::packed(status, dropped)};
}

void FitTable::copy_row(std::int64_t from, std::int64_t to) {
  const int count = arrays_.coefficients;
  std::copy_n(arrays_.params + from * count, count, arrays_.params + to * count);
  std::copy_n(arrays_.errors + from * count, count, arrays_.errors + to * count);
  arrays_.summaries[to] = arrays_.summaries[from];
}

void FitTable::fit(std::int64_t row, const Moments& moments, Team& team, const Meat* meat) {
  leave_blank(row, moments.count, moments.dropped, Status::kTooFewRows);
  if (moments.count == 0) return;
  const Part part = arrangement_.solve(moments, team);
  const Solution& solution = part.solution;
  if (solution.too_high) {
    return leave_blank(row, moments.count, moments.dropped, Status::kNeedsCentring);
  }
  const Errors errors = meat ? sandwich_errors(solution, *meat, part.columns, team)
                             : Errors{Triangle(), solution.standard_errors,
                                      solution.goodness().resid_sd(), 1.0 * solution.df_residual};
  for (std::size_t j = 0; j < part.places.size(); ++j) {
    const std::int64_t at = row * arrays_.coefficients + part.places[j];
    arrays_.params[at] = solution.params[j];
    arrays_.errors[at] = errors.of_params[j];
  }

  if (const auto rests = rests_of(part, moments, arrays_.coefficients); !rests.empty()) {
    add_note(row, kRests, 0, rests.data());
  }

  std::vector<Relation> relations;
  for (int j = 1; j + 1 < solution.width(); ++j) {
    if (!solution.factors.kept(j)) relations.push_back(relation_of(part, j, arrays_.coefficients));
  }
  const bool lacks_levels =
      !has_seen_all(moments) || std::ssize(part.places) < arrays_.coefficients;
  const bool is_redundant = note_relations(row, relations, lacks_levels, team);
  const Status status =
      status_of(solution, errors.df, is_redundant, solution.rank < arrays_.coefficients);
  arrays_.summaries[row] = {solution.goodness().rsquared(),
                            errors.residual_sd,
                            errors.df,
                            correction_of(solution),
                            moments.count,
                            FitSummary::packed(status, moments.dropped)};
}

void FitTable::fit_all(std::span<const Moments> states,
                       const std::function<Meat(std::int64_t)>& meat_of, Team& team) {
  set_whole([states] {
    Moments whole(states[0].width());
    for (const Moments& state : states) whole.merge(state);
    return whole;
  });
  const std::int64_t width = arrays_.coefficients + 2;
  const std::int64_t per_task = padded(static_cast<int>(1 + (1 << 17) / (width * width * width)));
  team.run((arrays_.fits + per_task - 1) / per_task, [&](std::int64_t task, int) {
    Team alone(1, [&] { team.checkpoint(); });
    std::optional<LaneSolver> solver;
    if (!meat_of && LaneSolver::takes(*this)) solver.emplace(*this);
    std::vector<std::int64_t> waiting;
    const auto solve_waiting = [&] {
      solver->solve({solver->sums(), solver->zeros()});
      for (int lane = 0; lane < std::ssize(waiting); ++lane) {
        const std::int64_t row = waiting[lane];
        if (!solver->record(lane, row, states[row].dropped)) fit(row, states[row], alone);
      }
      waiting.clear();
    };

    const std::int64_t stop = std::min(arrays_.fits, (task + 1) * per_task);
    for (std::int64_t row = task * per_task; row < stop; ++row) {
      const Moments& moments = states[row];
      if (meat_of) {
        const Meat meat = meat_of(row);
        fit(row, moments, alone, &meat);
        continue;
      }
      if (!solver || moments.count == 0 || !has_seen_all(moments)) {
        fit(row, moments, alone);
        continue;
      }
      solver->set(static_cast<int>(waiting.size()), moments);
      waiting.push_back(row);
      if (std::ssize(waiting) == solver->lanes()) solve_waiting();
    }
    if (!waiting.empty()) solve_waiting();
  });
}

}  // namespace fastreg
