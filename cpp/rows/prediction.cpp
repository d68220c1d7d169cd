#include "rows/prediction.hpp"

#include <atomic>
#include <cstring>
#include <optional>

namespace fastreg {
namespace {

constexpr int kFewRows = 4;
// Probes are drawn from 0 to 1, and cancel to about 1e-11.
constexpr double kLargestProbe = 1e-7;

// Well within any relation's slack.
constexpr double kNegligible = 0x1p-48;

struct Relation {
  int column;
  double slack;
};

std::vector<Relation> relations_of(const Solution& solution) {
  const double count = static_cast<double>(solution.count);
  std::vector<Relation> relations;
  for (int j = 1; j + 1 < solution.width(); ++j) {
    if (solution.factors.kept(j) || !solution.frame[j].seen()) continue;
    // One fitted row may hold all that was left of the column.
    const double left = std::sqrt(std::abs(solution.factors.pivots[j].hi) * count);
    relations.push_back({j, 16 * slack_of(solution, j) + left});
  }
  return relations;
}

void find_undetermined(const ModelRows& model, Evaluator& block,
                       std::span<const Relation> relations, bool* undetermined) {
  const Factorisation& factors = model.solution.factors;
  double sizes[kBlockRows];
  std::fill_n(sizes, block.rows(), 1.0);
  for (int r = 0; r < block.rows() && !relations.empty(); ++r) {
    const auto note = [&](int column, ConstDDSpan values) {
      if (factors.kept(column)) sizes[r] = std::max(sizes[r], std::abs(values.hi[r]));
    };
    for (int i = 1; i < std::ssize(model.dense); ++i) note(model.dense[i], block.dense_values(i));
    for (int t = 0; t < model.terms(); ++t) note(block.cell_columns(t)[r], block.cell_values(t));
  }
  for (const auto [column, slack] : relations) {
    const double* const gaps = block.combine(factors.inverse.row(column), column + 1).hi;
    for (int r = 0; r < block.rows(); ++r) {
      undetermined[r] |= !(std::abs(gaps[r]) <= slack * sizes[r]);
    }
  }
  const double* const probes = block.probes();
  for (int r = 0; probes && r < block.rows(); ++r) {
    undetermined[r] =
        !std::isnan(probes[r]) && (undetermined[r] || std::abs(probes[r]) > kLargestProbe);
  }
  for (const int r : block.block().unused_rows()) undetermined[r] = false;
}

// Returns how many rows are undetermined.
int write_means(const ModelRows& model, Evaluator& block, std::span<const Relation> relations,
                double* means, bool* undetermined) {
  const int rows = block.rows();
  ResponseUnits(model).levels(block.fitted(), rows, means);
  if (relations.empty() && !block.probes()) return 0;
  find_undetermined(model, block, relations, undetermined);
  for (int r = 0; r < rows; ++r) means[r] = undetermined[r] ? kNaN : means[r];
  return static_cast<int>(std::count(undetermined, undetermined + rows, true));
}

// A column's fitted range, in the units in which a block holds it.
Range range_in(const ColumnState& column, const Block::Slot& slot) {
  const auto end = [&](DD value, double outwards) {
    if (slot.view.ticks_per_day == 0) return slot.origin ? (value - DD{slot.origin}).hi : value.hi;
    const DD ticks = value * DD{slot.view.ticks_per_day};
    return (ticks - DD{slot.origin} + DD{outwards * 0x1p-96 * std::abs(ticks.hi)}).hi;
  };
  return {end(column.min, -1), end(column.max, 1), true};
}

void find_extrapolated(const ModelRows& model, const Evaluator& evaluator,
                       const std::vector<bool>& ranged, bool* outside) {
  const Block& block = evaluator.block();
  const auto lies_outside = [](double x, Range range) { return x < range.min || x > range.max; };
  for (const int column : model.dense) {
    if (column == 0 || !ranged[column]) continue;
    const int slot = model.sources[column];
    const Range range = range_in(model.solution.frame[column], block.slot(slot));
    if (block.slot(slot).range.min >= range.min && block.slot(slot).range.max <= range.max)
      continue;
    for (int r = 0; r < block.rows(); ++r) outside[r] |= lies_outside(block[slot][r], range);
  }
  for (int term = 0; term < model.terms(); ++term) {
    const int slot = block.value_slot(term);
    for (int r = 0; slot != 0 && r < block.rows(); ++r) {
      const int column = evaluator.cell_columns(term)[r];
      if (column == 0 || !ranged[column]) continue;
      outside[r] |=
          lies_outside(block[slot][r], range_in(model.solution.frame[column], block.slot(slot)));
    }
  }
}

// A block costs as much for one row as for dozens. This takes the same steps a value at a time,
// and gives up on anything but finite, plain numbers.
bool predict_few(const ModelRows& model, double* means) {
  const Solution& solution = model.solution;
  const ConstDDSpan negated = solution.factors.inverse.row(model.predictors());
  const auto convert = kernel().load.convert;
  for (std::int64_t row = 0; row < model.matrix.rows; ++row) {
    DD sum = negated[0];
    for (const int column : std::span(model.dense).subspan(1)) {
      const ColumnView& view = model.matrix.dense[model.sources[column] - 1];
      if (view.program || view.ticks_per_day != 0) return false;
      double x;
      if (view.is_native_double()) {
        std::memcpy(&x, view.data + row * view.stride, sizeof x);
      } else {
        convert(view, {row, 1}, &x);
      }
      if (!(std::abs(x) < 0x1p53)) return false;
      const ColumnState& state = solution.frame[column];
      const PowerOfTwo scale(solution.frame[0].exponent - state.exponent);
      const DD moved = state.shift.hi == 0 ? DD{x} : DD{x} - state.shift, factor = negated[column];
      const DD value{scale(moved.hi), scale(moved.lo)};
      const DD product = scalar::two_product(factor.hi, value.hi);
      const DD total = scalar::two_sum(sum.hi, product.hi);
      const double low = std::fma(factor.hi, value.lo, std::fma(factor.lo, value.hi, product.lo));
      sum = {total.hi, sum.lo + (total.lo + low)};
    }
    means[row] = ResponseUnits(model).level(-scalar::two_sum(sum.hi, sum.lo));
    if (!std::isfinite(means[row])) return false;
  }
  return true;
}

Equation equation_of(const Solution& solution, const std::optional<Absorption>& absorption,
                     Relation relation) {
  const auto [column, slack] = relation;
  const int own = solution.frame[column].exponent, to_units = own - solution.frame[0].exponent;
  Equation found{slack, std::ldexp(1.0, to_units), std::vector<DD>(solution.width()), {}};
  if (absorption) found.effects.resize(absorption->effects.levels.total());
  for (int j = 0; j <= column; ++j) {
    const DD entry = solution.factors.inverse.row(column)[j];
    if (std::abs(entry.hi) <= (slack > 0 ? kNegligible : 0)) continue;
    found.coefficients[j] = times_power_of_two(entry, own - solution.frame[j].exponent);
    if (j == 0) continue;
    const int at = absorption ? absorption->columns[j] : -1;
    const DD shift = at < 0 ? solution.frame[j].shift : absorption->effects.frame.shifts[at];
    found.coefficients[0] = add_product(found.coefficients[0], -found.coefficients[j], shift);
    if (at <= 0) continue;
    const Effects& effects = absorption->effects;
    const DD factor = times_power_of_two(-entry, effects.exponent_for(solution, j, at) + to_units);
    DD* sum = found.effects.data();
    for (int f = 0; f < effects.levels.effects(); ++f) {
      for (std::int64_t level = 0; level < effects.levels.size(f); ++level, ++sum) {
        *sum = add_product(*sum, factor, effects.table.at(effects.levels.first(f) + level, at));
      }
    }
  }
  return found;
}

}  // namespace

std::vector<Equation> equations_of(const Solution& solution,
                                   const std::optional<Absorption>& absorption, Team& team) {
  std::vector<Relation> relations = relations_of(solution);
  relations.push_back({solution.width() - 1, 0});
  std::vector<Equation> equations;
  for (const Relation relation : relations) {
    team.checkpoint();
    equations.push_back(equation_of(solution, absorption, relation));
  }
  return equations;
}

std::int64_t predict_with_residuals(const ModelRows& model, double* means, double* residuals,
                                    Team& team) {
  const ResponseUnits units(model);
  const std::vector<Relation> relations = relations_of(model.solution);
  std::atomic<std::int64_t> total = 0;
  const auto visit = [&](Evaluator& block, std::int64_t first, std::int64_t) {
    const int rows = block.rows();
    for (int r = 0; r < rows; ++r) residuals[first + r] = units.difference(block.residuals()[r]);
    bool undetermined[kBlockRows] = {};
    if (const int count = write_means(model, block, relations, means + first, undetermined)) {
      total += count;
      for (int r = 0; r < rows; ++r) residuals[first + r] += undetermined[r] ? kNaN : 0;
    }
  };
  for_each_block(model, {0, model.matrix.rows}, team, true, visit);
  return total;
}

std::int64_t predict(const ModelRows& model, double* means, const Intervals* intervals,
                     Team& team) {
  const ResponseUnits units(model);
  const std::vector<Relation> relations = relations_of(model.solution);
  const bool is_plain = !intervals && relations.empty() && !model.is_adjusted() &&
                        model.terms() == 0 &&
                        model.dense.size() == std::size_t(model.matrix.dense_width());
  if (is_plain && model.matrix.rows <= kFewRows && predict_few(model, means)) return 0;
  const bool has_df = model.solution.df_residual > 0;
  std::optional<Form> form;
  if (intervals) form.emplace(model, intervals->covariance);
  std::atomic<std::int64_t> total = 0;
  const auto visit = [&](Evaluator& block, std::int64_t first, std::int64_t) {
    const int rows = block.rows();
    bool undetermined[kBlockRows] = {};
    if (const int count = write_means(model, block, relations, means + first, undetermined)) {
      total += count;
    }
    if (!intervals) return;
    const double* const variances = block.quadratic(*form).hi;
    for (int r = 0; r < rows; ++r) {
      const double error = has_df ? std::sqrt(std::max(variances[r], 0.0)) : kNaN;
      intervals->standard_errors[first + r] = undetermined[r] ? kNaN : units.difference(error);
    }
    std::copy_n(undetermined, rows, intervals->extrapolated + first);
    find_extrapolated(model, block, intervals->ranged, intervals->extrapolated + first);
  };
  const auto in_place = [&](Evaluator& block, RowSpan rows) {
    if (!is_plain || !block.fit_in_place(rows)) return false;
    units.levels(block.fitted(), kBlockRows, means + rows.first);
    return true;
  };
  for_each_block(model, {0, model.matrix.rows}, team, true, visit, in_place);
  return total;
}

}  // namespace fastreg
