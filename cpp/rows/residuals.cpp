#include "rows/residuals.hpp"

#include "rows/prediction.hpp"

namespace fastreg {
namespace {

using Outputs = std::array<double*, kMeasures>;

void measure(const Solution& solution, Evaluator& block, const Form& inverse, const Outputs& out) {
  const int rows = block.rows();
  const ResponseUnits units(solution);
  const auto [h, rest] = block.leverages(inverse);
  const double *const e = block.residuals(), *const w = block.weights();
  const double df = static_cast<double>(solution.df_residual),
               per_rank = 1.0 / std::max(solution.rank, 1);
  const double precision = solution.exact ? kNaN : 1 / solution.residual_variance();
  const bool exact = solution.exact;
  const double df_deleted = df > 1 ? df - 1 : kNaN;

  // Into local columns, which the compiler knows to be distinct and so vectorises.
  double columns[kMeasures][kBlockRows];
  for (int r = 0; r < rows; ++r) {
    const double square = w[r] * e[r] * e[r] * precision;
    const bool is_noise = (exact | ((rest[r] == 0) & (square < 1e-24))) & (e[r] == e[r]);
    const double residual = is_noise ? 0 : e[r];
    const double standardized = residual * std::sqrt(w[r] * precision);
    const double inflation = 1 / (rest[r] == 0 ? kNaN : rest[r]), odds = h[r] * inflation;
    const double internal = standardized * std::sqrt(inflation);
    const double left = df - internal * internal;  // 0 if the other rows fit exactly
    const double external = internal * std::sqrt(df_deleted / (left < 1e-14 * df ? 0 : left));
    columns[kRawResidual][r] = units.difference(residual);
    columns[kStandardized][r] = standardized;
    columns[kInternallyStudentized][r] = internal;
    columns[kExternallyStudentized][r] = external;
    columns[kLeverage][r] = h[r];
    columns[kCooksDistance][r] = internal * internal * odds * per_rank;
    columns[kDffits][r] = external * std::sqrt(odds);
    columns[kSquaredResidual][r] = standardized * standardized;
  }
  const ConstDDSpan fitted = block.fitted();
  const DD centre = solution.factors.last_row[0];
  const double scale = solution.ss_regression > 0 ? 1 / std::sqrt(solution.ss_regression) : 0;
  for (int r = 0; r < rows; ++r) {
    const double level = ((fitted.hi[r] - centre.hi) + (fitted.lo[r] - centre.lo)) * scale;
    columns[kFittedValue][r] = units.level(fitted[r]);
    columns[kFittedSquared][r] = level * level;
    columns[kFittedCubed][r] = level * level * level;
  }
  for (int m = 0; m < kMeasures; ++m) std::copy_n(columns[m], rows, out[m]);
}

ResidualSums sum_block(const Evaluator& block, const Outputs& measures) {
  ResidualSums sums{block.tally()};
  const double* const counts = block.counts();
  for (int r = 0; r < block.rows(); ++r) {
    const double count = counts[r], z = measures[kStandardized][r], square = z * z;
    if (!(count > 0)) continue;
    sums.powers[0] += count * z, sums.powers[1] += count * square;
    sums.powers[2] += count * square * z, sums.powers[3] += count * square * square;
    sums.within_two += count * (square <= 4);
    sums.leverage += count * measures[kLeverage][r];
    sums.largest_deleted =
        std::max(sums.largest_deleted, std::abs(measures[kExternallyStudentized][r]));
    if (std::isnan(sums.first)) sums.first = sums.last = z;
    sums.steps += (z - sums.last) * (z - sums.last);
    sums.last = z;
  }
  return sums;
}

std::vector<std::int64_t> most_influential_rows(const Outputs& measures, std::int64_t rows,
                                                std::size_t most) {
  using Entry = std::pair<double, std::int64_t>;  // minus the influence, so that less is more
  std::vector<Entry> heap;
  for (std::int64_t r = 0; most > 0 && r < rows; ++r) {
    const double rank = measures[kLeverage][r] == 1 ? -kInfinity : -measures[kCooksDistance][r];
    if (!(rank < (heap.size() < most ? kInfinity : heap.front().first))) continue;
    heap.emplace_back(rank, r), std::push_heap(heap.begin(), heap.end());
    if (heap.size() > most) std::pop_heap(heap.begin(), heap.end()), heap.pop_back();
  }
  std::sort_heap(heap.begin(), heap.end());
  std::vector<std::int64_t> found;
  for (const Entry& entry : heap) found.push_back(entry.second);
  return found;
}

}  // namespace

void ResidualSums::merge(const ResidualSums& later) {
  tally.merge(later.tally);
  for (std::size_t p = 0; p < powers.size(); ++p) powers[p] += later.powers[p];
  within_two += later.within_two, leverage += later.leverage;
  largest_deleted = std::max(largest_deleted, later.largest_deleted);
  if (std::isnan(later.first)) return;
  if (std::isnan(first)) first = last = later.first;
  steps += later.steps + (later.first - last) * (later.first - last);
  last = later.last;
}

// Leverages add up to the rank, though a barely independent column gives its share only roughly.
bool ResidualSums::matches(const Solution& solution) const {
  return tally.matches(solution) && std::abs(leverage - solution.rank) <= solution.rank / 4.0;
}

ResidualAnalysis analyse_residuals(const ModelRows& model, const Triangle& inverse,
                                   const Outputs& out, std::size_t most_influential, Team& team) {
  const RowSpan rows{0, model.matrix.rows};
  const Form form(model, inverse);
  std::vector<ResidualSums> by_task(task_count(rows));
  const auto visit = [&](Evaluator& block, std::int64_t first, std::int64_t task) {
    Outputs here = out;
    for (double*& column : here) column += first;
    measure(model.solution, block, form, here);
    by_task[task].merge(sum_block(block, here));
  };
  for_each_block(model, rows, team, true, visit);
  ResidualAnalysis result{{}, most_influential_rows(out, rows.count, most_influential)};
  for (const ResidualSums& sums : by_task) result.sums.merge(sums);
  return result;
}

}  // namespace fastreg
