#include "sums/plain/plan.hpp"

#include <algorithm>

#include "sums/plain/plain_sums.hpp"
#include "sums/plain/residuals.hpp"
#include "sums/summer.hpp"

namespace fastreg {
namespace {

// Up to here plain products would save a third of the time at most, and cost the sixteenth digit.
constexpr int kWidestAlwaysCompensated = 8, kWidestWeighted = 6;
constexpr int kSampleRows = 1024, kLeastRowsPerSampled = 16;
// A plan that only just passes on the sample is the last resort: failing sums the rows twice.
constexpr double kMargin = 3;
// The second is for many columns with common factors, which together may still be collinear
// enough to fail the check, or to lose a digit.
constexpr Effort kLight{1.0 / 20, 3}, kThorough{0.3, 2};
constexpr double kMostDeviations = 12;  // of a residual, by the sample

// Whether the products of the levels' columns cost less than compensating the rest would.
bool is_worth_planning(const MatrixView& matrix, std::int64_t rows) {
  const std::int64_t dense = matrix.dense_width(), terms = std::ssize(matrix.cells);
  const std::int64_t width = matrix.width() - terms;
  const auto is_lone_factor = [](const CellsView& term) { return !term.values && term.size > 1; };
  return dense > (matrix.weights || matrix.counts ? kWidestWeighted : kWidestAlwaysCompensated) &&
         rows >= kLeastRowsPerSampled * std::max<std::int64_t>(kSampleRows, 3 * width) &&
         matrix.paired_width() == dense && std::ranges::all_of(matrix.cells, is_lone_factor) &&
         width * (width + 24) <= 2 * dense * (dense + 12) + terms * 12 * (dense + 8);
}

// Short runs from all over the rows, at uneven steps so that no period in the data can match them.
std::vector<std::int64_t> spread_sample(RowSpan rows, int width) {
  const int places = std::max(kSampleRows / 4, 3 * width), run = (kSampleRows - 1) / places + 1;
  const std::int64_t step = rows.count / places;
  std::vector<std::int64_t> sample;
  std::uint64_t random = 0;
  for (int place = 0; place < places; ++place) {
    random = random * 6364136223846793005 + 1442695040888963407;
    const std::int64_t first = place * step + std::int64_t(random >> 16) % (step - run + 1);
    for (int r = 0; r < run; ++r) sample.push_back(rows[first + r]);
  }
  return sample;
}

// The columns of the other levels are best conditioned without this one's.
int commonest_level(const CellsView& term, RowSpan sample) {
  std::vector<double> codes(sample.count);
  kernel().load.convert(term.codes, sample, codes.data());
  std::vector<int> counts(term.size);
  for (const double code : codes) {
    if (code >= 0 && code < term.size) ++counts[static_cast<int>(code)];
  }
  return static_cast<int>(std::ranges::max_element(counts) - counts.begin());
}

PlainPlan with_indicators(const MatrixView& matrix, RowSpan sample) {
  PlainPlan plan;
  plan.matrix = matrix;
  plan.matrix.cells.clear();
  for (const CellsView& term : matrix.cells) {
    ColumnView indicator = term.codes;
    indicator.levels = term.size;
    plan.omitted_levels.push_back(commonest_level(term, sample));
    for (; indicator.level < term.size; ++indicator.level) {
      if (indicator.level == plan.omitted_levels.back()) continue;
      plan.matrix.dense.insert(plan.matrix.dense.begin() + plan.indicators++, indicator);
    }
  }
  return plan;
}

// Of a column of centred sums, in the user's units.
double deviation(const Moments& centred, int j) {
  const double variance = std::max(centred.sums.row(j).hi[j] / centred.sums.row(0).hi[0], 0.0);
  return std::ldexp(std::sqrt(variance), centred.columns[j].exponent - centred.columns[0].exponent);
}

// Near the mean if there is an offset, else 0. It has few digits, so whole numbers stay exact.
double rough_centre(const Moments& centred, int j) {
  const ColumnState& column = centred.columns[j];
  const double mean = column.shift.hi, spread = deviation(centred, j);
  if (column.min.hi == column.max.hi) return column.min.hi;
  if (!(std::abs(mean) > spread)) return 0;
  if (!std::isnormal(spread)) return mean;
  const double step = std::ldexp(1.0, std::ilogb(spread) - 1);
  return std::round(mean / step) * step;
}

// Whether the predictors would pass, were these shares of their variances to be multiplied.
bool would_pass(const Moments& centred, std::span<const double> shares, double margin = 1) {
  std::vector<double> debts(centred.width() - 1);
  for (int j = 1; j < std::ssize(debts); ++j) {
    const double square = centred.sums.row(j).hi[j];
    debts[j] = margin * debt_of(shares[j] * square, square);
  }
  return covers(centred.sums, debts);
}

// A rough centre adds to what is multiplied.
std::vector<double> overall_shares(const PlainPlan& plan, const Moments& sample) {
  std::vector<double> shares(sample.width(), 1.0);
  for (int j = 1; j < sample.width(); ++j) {
    const double offset = (sample.columns[j].shift.hi - plan.centres[j]) / deviation(sample, j);
    if (std::isfinite(offset)) shares[j] += offset * offset;
  }
  return shares;
}

// How much of each column's variance is left about the centres that would follow it.
std::vector<double> local_shares(const PlainPlan& plan, const Moments& sample, RowSpan rows,
                                 Summer& summer) {
  std::vector<double> shares = overall_shares(plan, sample);
  std::fill(shares.begin() + plan.indicators + 1, shares.end(), 0.0);
  for (const int third : {1, 2}) {
    Moments local = summer.sum(rows.part(third * rows.count / 3, kBlockRows));
    local.centre();
    for (int j = plan.indicators + 1; j < sample.width() && local.count > 0; ++j) {
      const double ratio = deviation(local, j) / deviation(sample, j);
      // A random walk strays three times as far from one row in two blocks as from a block's mean.
      if (ratio > 0) shares[j] += 3 * ratio * ratio / 2;
    }
  }
  return shares;
}

// Whether a single row holds half the variance in a third of the numbers. The rounding of so few
// rows does not average out, and a sample tells little about the others like them.
bool has_wild_tails(const PlainPlan& plan, const Moments& sample, std::int64_t rows) {
  int wild = 0;
  for (int j = plan.indicators + 1; j < sample.width(); ++j) {
    const ColumnState& column = sample.columns[j];
    const double reach = std::max(column.max.hi - column.shift.hi, column.shift.hi - column.min.hi);
    const bool is_dummy = column.epsilon == 0 && column.max.hi - column.min.hi <= 1;
    wild += !is_dummy && reach > std::sqrt(rows / 2.0) * deviation(sample, j);
  }
  return 3 * wild >= sample.width() - plan.indicators;
}

std::optional<PlainPlan> plan_from_sample(const MatrixView& matrix, RowSpan rows, Team& team) {
  const std::vector<std::int64_t> index = spread_sample(rows, matrix.width());
  const RowSpan sampled{0, std::ssize(index), index.data()};
  PlainPlan plan = with_indicators(matrix, sampled);
  Summer summer(plan.matrix, team);
  Moments sample = summer.sum(sampled);
  const int last = sample.width() - 1;
  if (sample.count <= 2 * last) return {};
  sample.centre();
  if (has_wild_tails(plan, sample, sampled.count)) return {};
  plan.centres.resize(sample.width());
  for (int j = plan.indicators + 1; j <= last; ++j) plan.centres[j] = rough_centre(sample, j);

  std::optional<Guess> guess = guess_residuals(sample, plan.indicators, kLight, team);
  if (!guess) return {};
  const std::vector<double> shares = overall_shares(plan, sample);
  const auto passes = [&](const std::optional<Guess>& each, double margin) {
    return each && !each->predictors.empty() && would_pass(each->replaced_sample, shares, margin);
  };
  if (!guess->predictors.empty() && !passes(guess, 2 * kMargin)) {
    std::optional<Guess> other = guess_residuals(sample, plan.indicators, kThorough, team);
    if (passes(other, 1)) guess = std::move(other);
  }
  if (passes(guess, 1)) {
    plan.residuals = guess->predictors;
  } else if (!would_pass(sample, shares, kMargin)) {
    plan.follows_drift = would_pass(sample, local_shares(plan, sample, rows, summer));
    if (!plan.follows_drift && !would_pass(sample, shares)) return {};
  }
  plan.residuals.push_back(guess->response);
  plan.largest_residual = kMostDeviations * guess->residual_norm / std::sqrt(sampled.count);
  for (const Residual& residual : plan.residuals) {
    for (const Multiple& term : residual.terms) {
      if (!(std::abs(term.coefficient) < ShiftScale::kLargest)) return {};
    }
  }
  return plan;
}

}  // namespace

std::optional<PlainPlan> PlainPlan::of(const MatrixView& matrix, RowSpan rows, Team& team) {
  if (!is_worth_planning(matrix, rows.count)) return {};
  try {
    return plan_from_sample(matrix, rows, team);
  } catch (const BadValue&) {
    return {};  // an earlier row may hold another
  }
}

}  // namespace fastreg
