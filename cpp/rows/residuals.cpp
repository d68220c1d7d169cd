#include "rows/residuals.hpp"

#include <functional>

#include "rows/influence.hpp"
#include "rows/prediction.hpp"

namespace fastreg {
namespace {

// A loop for each column, which compilers can vectorise.
void measure(const ModelRows& model, const Evaluator& block, const double* h, const double* rest,
             Outputs out) {
  const int rows = block.rows();
  const Solution& solution = model.solution;
  const ResponseUnits units(model);
  const double *const e = block.residuals(), *const w = block.weights();
  const ConstDDSpan fitted = block.fitted();
  const double precision = solution.exact ? kNaN : 1 / solution.residual_variance();
  double* const z = out[kStandardized];

  for (int r = 0; r < rows; ++r) out[kFittedValue][r] = units.level(fitted[r]);
  for (int r = 0; r < rows; ++r) out[kRawResidual][r] = units.difference(e[r]);
  for (int r = 0; r < rows; ++r) z[r] = e[r] * std::sqrt(w[r] * precision);
  for (int r = 0; r < rows; ++r) out[kLeverageOdds][r] = h[r] / rest[r];
  for (int r = 0; r < rows; ++r) {
    const bool is_noise = solution.exact ? !std::isnan(e[r]) : rest[r] == 0 && z[r] * z[r] < 1e-24;
    if (is_noise) out[kRawResidual][r] = 0, z[r] = solution.exact ? kNaN : 0;
  }
}

void add_auxiliary(const Solution& solution, const Evaluator& block, Outputs out) {
  const int rows = block.rows();
  const double* const z = out[kStandardized];
  for (int r = 0; r < rows; ++r) out[kSquaredResidual][r] = z[r] * z[r];
  const ConstDDSpan fitted = block.fitted();
  const DD centre = solution.factors.last_row[0];
  const double scale = solution.ss_regression > 0 ? 1 / std::sqrt(solution.ss_regression) : 0;
  for (int r = 0; r < rows; ++r) {
    const double level = ((fitted.hi[r] - centre.hi) + (fitted.lo[r] - centre.lo)) * scale;
    out[kFittedSquared][r] = level * level, out[kFittedCubed][r] = level * level * level;
  }
}

// Adds a block to `total`, and returns the largest influence in it.
double sum_block(const Evaluator& block, const double* h, const Outputs& out, double df,
                 ResidualSums& total) {
  const double* const counts = block.counts();
  const double *const residuals = out[kStandardized], *const odds = out[kLeverageOdds];
  int r = 0;
  while (r < block.rows() && !(counts[r] > 0)) ++r;
  const double first = r < block.rows() ? residuals[r] : kNaN;
  double sum = 0, squares = 0, cubes = 0, fourths = 0, within_two = 0, leverage = 0, steps = 0;
  double last = first, largest = 0, strongest = -kInfinity;
  for (; r < block.rows(); ++r) {
    const double count = counts[r], z = residuals[r], square = z * z, counted = count * square;
    if (!(count > 0)) continue;
    sum += count * z, squares += counted, cubes += counted * z, fourths += counted * square;
    within_two += count * (square <= 4), leverage += count * h[r];
    steps += (z - last) * (z - last), last = z;
    largest = std::max(largest, squared_rstandard(z, odds[r]));
    strongest = std::max(strongest, influence(z, odds[r]));
  }
  total.merge({.fingerprint = block.fingerprint(),
               .powers = {sum, squares, cubes, fourths},
               .within_two = within_two,
               .leverage = leverage,
               .largest_deleted = rstudent_size(largest, df),
               .steps = steps,
               .first = first,
               .last = last});
  return strongest;
}

// The `most` leading rows lie in the `most` leading blocks, so only those are searched.
std::vector<Leader> leaders(const Outputs& out, std::int64_t rows,
                            const std::vector<double>& strongest, std::size_t most) {
  if (most == 0) return {};
  double least = -kInfinity;
  if (std::vector<double> ranked = strongest; most < ranked.size()) {
    std::nth_element(ranked.begin(), ranked.begin() + most - 1, ranked.end(), std::greater());
    least = ranked[most - 1];
  }
  std::vector<Leader> found;
  for (std::int64_t block = 0; block < std::ssize(strongest); ++block) {
    if (strongest[block] < least) continue;
    for (auto r = block * kBlockRows; r < std::min(rows, (block + 1) * kBlockRows); ++r) {
      const double size = influence(out[kStandardized][r], out[kLeverageOdds][r]);
      if (size >= least) found.push_back({r, size});
    }
  }
  most = std::min(most, found.size());
  std::partial_sort(found.begin(), found.begin() + most, found.end(), [](Leader a, Leader b) {
    return a.influence > b.influence || (a.influence == b.influence && a.row < b.row);
  });
  found.resize(most);
  return found;
}

}  // namespace

void ResidualSums::merge(const ResidualSums& later) {
  fingerprint.merge(later.fingerprint);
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
  const bool is_raw = std::isnan(solution.raw_total);
  return fingerprint.matches(solution) &&
         (!is_raw || std::abs(leverage - solution.rank) <= solution.rank / 4.0);
}

ResidualAnalysis analyse_residuals(const ModelRows& model, const Triangle* inverse,
                                   std::span<double* const> columns, std::size_t most_leaders,
                                   Team& team) {
  const RowSpan rows{0, model.matrix.rows};
  const Solution& solution = model.solution;
  std::optional<Form> form;
  if (inverse) form.emplace(model, *inverse);
  const auto from_row = [&](std::int64_t row) {
    Outputs out{};
    for (std::size_t m = 0; m < columns.size(); ++m) out[m] = columns[m] + row;
    return out;
  };
  std::vector<ResidualSums> by_task(task_count(rows));
  std::vector<double> strongest((rows.count + kBlockRows - 1) / kBlockRows);
  const std::vector<double> unknown(kBlockRows, kNaN);
  const Evaluator::Leverages none{unknown.data(), unknown.data()};
  const auto visit = [&](Evaluator& block, std::int64_t first, std::int64_t task) {
    const Outputs out = from_row(first);
    const auto [h, rest] = form ? block.leverages(*form) : none;
    measure(model, block, h, rest, out);
    if (columns.size() == kMeasures) add_auxiliary(solution, block, out);
    const double df = static_cast<double>(solution.df_residual);
    strongest[first / kBlockRows] = sum_block(block, h, out, df, by_task[task]);
  };
  for_each_block(model, rows, team, true, visit);
  ResidualAnalysis result{{}, leaders(from_row(0), rows.count, strongest, most_leaders)};
  for (const ResidualSums& sums : by_task) result.sums.merge(sums);
  return result;
}

}  // namespace fastreg
