#include "many/fit_table.hpp"

#include <algorithm>
#include <optional>

#include "many/lane_solver.hpp"

namespace fastreg {
namespace {

Status status_of(const Solution& solution, bool is_redundant, bool lacks_levels) {
  if (is_redundant) return Status::kRedundant;
  if (solution.df_residual == 0) return Status::kNoResidualDf;
  if (solution.constant_response) return Status::kConstantResponse;
  if (solution.exact) return Status::kExact;
  return lacks_levels ? Status::kAbsentLevels : Status::kOk;
}

bool has_seen_all(const Moments& moments) {
  return std::ranges::all_of(moments.columns, &ColumnState::seen);
}

}  // namespace

FitTable::FitTable(const FitArrays& arrays, bool intercept, Arrangement arrangement)
    : arrays_(arrays), intercept_(intercept), arrangement_(std::move(arrangement)) {}

FitTable::Part FitTable::solve_part(const Moments& moments, Team& team) const {
  const std::vector<int>& all = arrangement_.columns;
  Part part;
  for (int j = 0; j < std::ssize(all); ++j) {
    if (!moments.columns[all[j]].seen()) continue;
    part.columns.push_back(all[j]);
    const int coefficient = j - !intercept_;
    if (coefficient >= 0 && j + 1 < std::ssize(all)) {
      part.places.push_back(arrangement_.places[coefficient]);
    }
  }
  Moments chosen = moments.select(part.columns);
  if (!arrangement_.monomials.empty()) {
    for (const int j : part.columns) chosen.monomials.push_back(arrangement_.monomials[j]);
  }
  part.solution = solve(std::move(chosen), intercept_, team);
  return part;
}

bool FitTable::is_kept_overall(int column, Team& team) {
  const std::lock_guard lock(mutex_);
  if (kept_overall_.empty()) {
    const Part whole = solve_part(whole_(), team);
    kept_overall_.resize(arrangement_.is_level.size());
    for (int j = 0; j + 1 < std::ssize(whole.columns); ++j) {
      kept_overall_[whole.columns[j]] = whole.solution.factors.kept(j);
    }
  }
  return kept_overall_[column];
}

// Where a level is redundant in these rows alone, as it is if they lack the base, the coefficients
// that explain it would be measured from that level. They would not mean what they do in other
// rows.
void FitTable::blank_confounded(std::int64_t row, const Part& part, int column) {
  const Solution& solution = part.solution;
  const ConstDDSpan relation = solution.factors.inverse.row(column);
  for (int j = solution.first_column(); j < column; ++j) {
    const DD share = j == 0 ? solution.unshifted_constant(relation, column + 1) : relation[j];
    if (std::abs(share.hi) * solution.norms[j] <= 0x1p-30 * solution.norms[column]) continue;
    const std::int64_t at = row * arrays_.coefficients + part.places[solution.place_of(j)];
    arrays_.params[at] = arrays_.errors[at] = kNaN;
  }
}

void FitTable::leave_blank(std::int64_t row, std::int64_t observations, Status status) {
  std::fill_n(arrays_.params + row * arrays_.coefficients, arrays_.coefficients, kNaN);
  std::fill_n(arrays_.errors + row * arrays_.coefficients, arrays_.coefficients, kNaN);
  arrays_.r_squared[row] = arrays_.residual_sd[row] = kNaN;
  arrays_.observations[row] = observations;
  arrays_.df_residual[row] = 0;
  arrays_.status[row] = status;
}

void FitTable::fit(std::int64_t row, const Moments& moments, Team& team) {
  leave_blank(row, moments.count, Status::kTooFewRows);
  if (moments.count == 0) return;
  const Part part = solve_part(moments, team);
  const Solution& solution = part.solution;
  if (solution.too_high) return leave_blank(row, moments.count, Status::kNeedsCentring);
  for (std::size_t j = 0; j < part.places.size(); ++j) {
    const std::int64_t at = row * arrays_.coefficients + part.places[j];
    arrays_.params[at] = solution.params[j];
    arrays_.errors[at] = solution.standard_errors[j];
  }
  arrays_.r_squared[row] = solution.goodness().rsquared();
  arrays_.residual_sd[row] = solution.goodness().resid_sd();
  arrays_.df_residual[row] = solution.df_residual;

  const bool lacks_levels =
      !has_seen_all(moments) || std::ssize(part.places) < arrays_.coefficients;
  bool is_redundant = false;
  for (int j = 1; j + 1 < solution.width(); ++j) {
    if (solution.factors.kept(j)) continue;
    const int column = part.columns[j];
    const bool is_lost_level = arrangement_.is_level[column] && is_kept_overall(column, team);
    if (is_lost_level) blank_confounded(row, part, j);
    is_redundant = is_redundant || !(is_lost_level && lacks_levels);
  }
  const bool is_complete = solution.rank == arrays_.coefficients;
  arrays_.status[row] = status_of(solution, is_redundant, !is_complete);
}

void FitTable::fit_all(std::span<const Moments> states, Team& team) {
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
    if (LaneSolver::takes(*this)) solver.emplace(*this);
    std::vector<std::int64_t> waiting;
    const auto solve_waiting = [&] {
      solver->solve(solver->sums());
      for (int lane = 0; lane < std::ssize(waiting); ++lane) {
        if (!solver->record(lane, waiting[lane])) fit(waiting[lane], states[waiting[lane]], alone);
      }
      waiting.clear();
    };

    const std::int64_t stop = std::min(arrays_.fits, (task + 1) * per_task);
    for (std::int64_t row = task * per_task; row < stop; ++row) {
      const Moments& moments = states[row];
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
