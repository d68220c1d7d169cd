#include "many/fit_table.hpp"

#include <algorithm>
#include <optional>

#include "many/lane_solver.hpp"
#include "solve/cholesky.hpp"

namespace fastreg {
namespace {

Status status_of(const Solution& solution, int coefficients) {
  if (solution.rank < std::ssize(solution.params)) return Status::kRedundant;
  if (solution.df_residual == 0) return Status::kNoResidualDf;
  if (solution.constant_response) return Status::kConstantResponse;
  if (solution.exact) return Status::kExact;
  return solution.rank < coefficients ? Status::kAbsentLevels : Status::kOk;
}

bool has_seen_all(const Moments& moments) {
  return std::ranges::all_of(moments.columns, &ColumnState::seen);
}

}  // namespace

FitTable::FitTable(const FitArrays& arrays, bool intercept, Arrange arrange)
    : arrays_(arrays), intercept_(intercept), arrange_(std::move(arrange)) {}

const Arrangement& FitTable::arrangement_of(const Moments& moments) {
  std::vector<bool> seen(moments.width());
  for (int j = 0; j < moments.width(); ++j) seen[j] = moments.columns[j].seen();
  const std::lock_guard lock(mutex_);
  const auto known = arrangements_.find(seen);
  return known != arrangements_.end() ? known->second : arrangements_[seen] = arrange_(seen);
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
  const Arrangement& arrangement = arrangement_of(moments);
  const Solution solution = solve(moments.select(arrangement.columns), intercept_, team);
  for (std::size_t j = 0; j < arrangement.places.size(); ++j) {
    const std::int64_t at = row * arrays_.coefficients + arrangement.places[j];
    arrays_.params[at] = solution.params[j];
    arrays_.errors[at] = solution.standard_errors[j];
  }
  const double total = solution.ss_regression + solution.ss_residual;
  if (total > 0) arrays_.r_squared[row] = solution.ss_regression / total;
  arrays_.residual_sd[row] =
      std::ldexp(std::sqrt(solution.residual_variance()), solution.response_exponent());
  arrays_.df_residual[row] = solution.df_residual;
  arrays_.status[row] = status_of(solution, arrays_.coefficients);
}

void FitTable::fit_all(std::span<const Moments> states, Team& team) {
  const std::int64_t width = arrays_.coefficients + 2;
  const std::int64_t per_task = padded(static_cast<int>(1 + (1 << 17) / (width * width * width)));
  team.run((arrays_.fits + per_task - 1) / per_task, [&](std::int64_t task, int) {
    Team alone(1, [&] { team.checkpoint(); });
    std::optional<LaneSolver> solver;
    const Arrangement* complete = nullptr;  // for states that have every level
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
      const bool whole = moments.count > 0 && has_seen_all(moments);
      if (whole && !complete) {
        complete = &arrangement_of(moments);
        if (LaneSolver::takes(*this, *complete)) solver.emplace(*this, *complete);
      }
      if (!whole || !solver) {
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
