#include "solve/cholesky.hpp"

#include <algorithm>
#include <stdexcept>

#include "kernels/linear_algebra.hpp"

namespace fastreg {
namespace {

// Rows are reduced a band at a time: in parallel against the finished rows, then among themselves.
constexpr int kBandRows = 64, kTaskRows = 4;
constexpr int kFirstThreadedRow = 192;

// Forward substitution of the rows [first, stop) against the finished rows [from, to).
void reduce(Triangle& matrix, Factorisation& result, int first, int stop, int from, int to) {
  for (int i = from; i < to; ++i) {
    for (int j = first; j < stop; ++j) {
      const DDSpan row = matrix.row(j);
      const DD entry = result.kept(i) ? row[i] - dot(matrix.row(i), row, i) : DD{};
      row.set(i, entry);
      if (entry.hi == 0) continue;
      add_multiple(-(entry * result.reciprocals[i]), result.inverse.row(i), result.inverse.row(j),
                   i + 1);
    }
  }
}

// Turns the reduced row, which is L D, into a row of L, and returns the pivot.
DD finish_row(DDSpan row, int j, const std::vector<DD>& reciprocals) {
  DD pivot = row[j];
  for (int i = 0; i < j; ++i) {
    const DD entry = row[i] * reciprocals[i];
    pivot = add_product(pivot, -entry, row[i]);
    row.set(i, entry);
  }
  return pivot;
}

}  // namespace

Factorisation factorise(Triangle matrix, int size, const KeepColumn& keep, Team& team) {
  Factorisation result{Triangle(size), std::vector<DD>(size), std::vector<DD>(size), {}};
  for (int band = 0; band < size; band += kBandRows) {
    const int stop = std::min(size, band + kBandRows);
    if (band > 0) {
      const int tasks = (stop - band + kTaskRows - 1) / kTaskRows;
      const int workers = band >= kFirstThreadedRow ? team.workers(tasks) : 1;
      team.run(tasks, workers, [&](std::int64_t task, int) {
        const int first = band + static_cast<int>(task) * kTaskRows;
        reduce(matrix, result, first, std::min(stop, first + kTaskRows), 0, band);
      });
    }
    for (int j = band; j < stop; ++j) {
      reduce(matrix, result, j, j + 1, band, j);
      result.inverse.row(j).set(j, {1});
      const DD pivot = result.pivots[j] = finish_row(matrix.row(j), j, result.reciprocals);
      if (keep(j, pivot, result.inverse.row(j))) result.reciprocals[j] = DD{1} / pivot;
    }
  }
  result.last_row.reserve(size);
  for (int i = 0; i + 1 < size; ++i) result.last_row.push_back(matrix.row(size - 1)[i]);
  return result;
}

Goodness Solution::overall() const {
  Goodness result = goodness();
  if (std::isnan(raw_total)) return result;
  result.explained = raw_total - ss_residual;
  result.df_model = count - df_residual - (intercept || has_effects);
  return result;
}

std::vector<double> Solution::t_values() const {
  std::vector<double> values(params.size());
  for (std::size_t j = 0; j < values.size(); ++j) {
    values[j] = standard_errors[j] > 0 ? params[j] / standard_errors[j] : kNaN;
  }
  return values;
}

DD Solution::unshifted_constant(ConstDDSpan combination, int count) const {
  DD constant = combination[0];
  for (int j = 1; j < count; ++j) {
    if (frame[j].shift.hi == 0) continue;
    const DD shift = times_power_of_two(frame[j].shift, frame[0].exponent - frame[j].exponent);
    constant = add_product(constant, -combination[j], shift);
  }
  return constant;
}

std::vector<double> Solution::unit_variances(int count) const {
  std::vector<double> variances(count);
  for (int j = 0; j < count; ++j) {
    if (!factors.kept(j)) continue;
    const ConstDDSpan row = factors.inverse.row(j);
    for (int i = 0; i <= j; ++i) {
      const double entry = i == 0 ? unshifted_constant(row, j + 1).hi : row[i].hi;
      variances[i] += entry * entry * factors.reciprocals[j].hi;
    }
  }
  return variances;
}

std::vector<double> Solution::covariance_factor() const {
  const int first = first_column(), last = width() - 1;
  const std::size_t count = last - first;
  std::vector<double> factor(count * count);
  for (int j = first; j < last; ++j) {
    if (!factors.kept(j)) continue;
    const ConstDDSpan row = factors.inverse.row(j);
    const double scale = std::sqrt(residual_variance() * factors.reciprocals[j].hi);
    for (int i = first; i <= j; ++i) {
      const double entry = i == 0 ? unshifted_constant(row, j + 1).hi : row[i].hi;
      factor[(j - first) * count + place_of(i)] =
          std::ldexp(entry * scale, response_exponent() - frame[i].exponent);
    }
  }
  return factor;
}

std::vector<double> Solution::redundancies() const {
  const int first = first_column(), last = width() - 1;
  std::vector<double> rows;
  rows.reserve(std::size_t(last - first - rank) * (last - first));
  for (int j = first; j < last; ++j) {
    if (factors.kept(j)) continue;
    const ConstDDSpan row = factors.inverse.row(j);
    double* const out = &*rows.insert(rows.end(), last - first, 0.0);
    for (int i = first; i <= j; ++i) {
      const double entry = i == 0 ? unshifted_constant(row, j + 1).hi : row[i].hi;
      if (entry != 0) out[place_of(i)] = std::ldexp(entry, frame[j].exponent - frame[i].exponent);
    }
  }
  return rows;
}

void fit_mean_only(Solution& solution) {
  const int last = solution.width() - 1;
  const DDSpan residual = solution.factors.inverse.row(last);
  for (int j = 0; j < last; ++j) residual.set(j, j == 0 ? -solution.factors.last_row[0] : DD{});
  solution.exact = solution.constant_response = true;
}

namespace {

// The raw response's square about its mean or about 0, in the units of the sums.
double total_of(const Moments& moments, bool is_centred) {
  const int columns[] = {0, moments.width() - 1};
  Moments response = moments.raw->select(columns);
  if (is_centred && is_constant(response.columns[1])) return 0;
  is_centred ? response.centre() : response.normalise(false);
  const int exponent = response.columns[1].exponent - moments.columns.back().exponent;
  return std::ldexp(response.sums.row(1).hi[1], 2 * exponent);
}

void find_estimates(Solution& solution, const RoundingFloor& floor) {
  const Factorisation& factors = solution.factors;
  const int first = solution.first_column(), last = solution.width() - 1;
  const std::vector<double> variances = solution.unit_variances(last);

  // In an exact fit, a term that adds less than rounding does has a coefficient of 0.
  const ConstDDSpan residual = factors.inverse.row(last);
  const bool tidy = solution.exact && !solution.constant_response;
  const double negligible = tidy ? std::sqrt(floor.of(residual.hi, last + 1)) / 8 : 0;
  solution.params.assign(last - first, kNaN);
  solution.standard_errors.assign(last - first, kNaN);
  for (int j = first; j < last; ++j) {
    if (!factors.kept(j)) continue;
    const int exponent = solution.response_exponent() - solution.frame[j].exponent;
    const double value =
        -(j == 0 ? solution.unshifted_constant(residual, last + 1) : residual[j]).hi;
    solution.params[solution.place_of(j)] =
        std::abs(value) * floor.norm(j) <= negligible ? 0 : std::ldexp(value, exponent);
    solution.standard_errors[solution.place_of(j)] =
        std::ldexp(std::sqrt(variances[j] * solution.residual_variance()), exponent);
  }
}

}  // namespace

Solution factorise_sums(Moments moments, const RoundingFloor& floor, bool intercept, int predictors,
                        Team& team) {
  Solution solution;
  solution.intercept = intercept;
  solution.count = moments.count, solution.log_weights = moments.log_weight_sum.hi;
  const std::int64_t df = moments.count - moments.spent_df;
  for (int j = 0; moments.raw && j < moments.width(); ++j) {
    solution.roundings.push_back(std::sqrt(floor.of_column(j)));
  }
  solution.frame = std::move(moments.columns);
  const int width = solution.width();
  std::vector<double> pivots(moments.monomials.empty() ? 0 : width);
  const auto keep = [&](int j, DD pivot, ConstDDSpan combination) {
    // Keeping the last response reduces nothing further, and tells that its fit is not exact.
    const bool may_keep = j < predictors ? j > 0 || intercept : j == width - 1;
    if (!may_keep || solution.rank >= df) return false;
    const bool kept = !floor.explains(j, pivot.hi, combination.hi, j + 1);
    if (!solution.too_high) {
      solution.too_high = j < predictors ? floor.outruns_sums(j, pivot.hi, combination.hi, pivots)
                                         : floor.hides_residual(j, pivot.hi, combination.hi);
    }
    if (j >= predictors) return kept;
    solution.rank += kept;
    if (kept && !pivots.empty()) pivots[j] = pivot.hi;
    return kept;
  };
  solution.factors = factorise(std::move(moments.sums), width, keep, team);
  if (solution.rank < predictors - !intercept) {
    for (int j = 0; j < width; ++j) solution.norms.push_back(floor.norm(j));
  }
  solution.df_residual = df - solution.rank;
  return solution;
}

Solution solve(Moments moments, bool intercept, Team& team, std::vector<int> places) {
  if (moments.width() < 2 || moments.count == 0) throw std::invalid_argument("nothing to solve");
  moments.normalise(intercept);
  const RoundingFloor floor(moments);
  const int last = moments.width() - 1;
  const DD response_sum = moments.sums.row(last)[0];
  const DD mean = intercept ? response_sum / moments.sums.row(0)[0] : DD{};
  const double total = (moments.sums.row(last)[last] - mean * response_sum).hi;
  // A range of 0 proves nothing: a level's indicator, which a first stage may fit, has that too.
  const ColumnState& response = moments.columns[last];
  const bool is_flat = (intercept && response.min < response.max && is_constant(response)) ||
                       total <= 2 * floor.of_mean(last, mean.hi);

  const bool has_effects = moments.spent_df > 0;
  const double raw_total = moments.raw ? total_of(moments, intercept || has_effects) : kNaN;

  Solution solution = factorise_sums(std::move(moments), floor, intercept, last, team);
  solution.raw_total = raw_total, solution.has_effects = has_effects;
  const Factorisation& factors = solution.factors;
  solution.exact = !factors.kept(last);
  solution.places = std::move(places);

  if (is_flat) {
    fit_mean_only(solution);
  } else {
    DD explained;
    for (int j = 1; j < last; ++j) {
      explained =
          add_product(explained, factors.last_row[j] * factors.last_row[j], factors.pivots[j]);
    }
    solution.ss_regression = explained.hi;
    solution.ss_residual = solution.exact ? 0 : factors.pivots[last].hi;
  }
  find_estimates(solution, floor);
  return solution;
}

}  // namespace fastreg
