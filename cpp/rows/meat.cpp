#include "rows/meat.hpp"

#include "kernels/linear_algebra.hpp"
#include "rows/outer_products.hpp"
#include "sums/accumulate.hpp"

namespace fastreg {
namespace {

constexpr std::int64_t kSliceRows = 1 << 19;

// `reweighted`, for predictors that are not the matrix's own columns.
Triangle reweighted_as_adjusted(const ModelRows& model, RowSpan rows, const double* weights,
                                Team& team) {
  const std::vector<RowSpan> parts =
      parts_with_state(model, model.predictors() * model.predictors(), rows);
  std::vector<Triangle> sums(parts.size());
  team.run(std::ssize(parts), [&](std::int64_t part, int) {
    OuterProducts products(model.predictors(), model.dense, team);
    std::vector<DD> dense(model.dense.size());
    std::vector<CellScore> cells;
    for_each_block(model, parts[part], team, false, [&](Evaluator& block, auto first, auto) {
      for (int r = 0; r < block.rows(); ++r) {
        const double weight = weights[first - rows.first + r];
        if (!(weight > 0)) continue;
        for (int i = 0; i < std::ssize(dense); ++i) dense[i] = block.dense_values(i)[r];
        cells.clear();
        for (int term = 0; term < model.terms(); ++term) {
          const int column = block.cell_columns(term)[r];
          if (column) cells.push_back({column, block.cell_values(term)[r]});
        }
        products.add(dense, cells, weight);
      }
    });
    sums[part] = std::move(products).total();
  });
  for (std::size_t part = 1; part < sums.size(); ++part) add_to(sums[0], sums[part]);
  return std::move(sums[0]);
}

// The cross-products of the predictors in some rows, under other weights, in the frame.
Triangle reweighted(const ModelRows& model, RowSpan rows, const double* weights, Team& team) {
  if (model.is_adjusted()) return reweighted_as_adjusted(model, rows, weights, team);
  MatrixView part = model.matrix;
  const auto advance = [&](ColumnView& column) {
    column.data += rows.first * column.stride;
    if (column.missing) column.missing += rows.first * column.missing_stride;
  };
  for (ColumnView& column : part.dense) advance(column);
  for (CellsView& term : part.cells) {
    advance(term.codes);
    if (term.values) advance(*term.values);
  }
  part.rows = rows.count;
  part.weights = ColumnView{reinterpret_cast<const char*>(weights), sizeof(double)};
  part.counts.reset();

  const Solution& solution = model.solution;
  const int size = model.predictors();
  std::vector<int> columns(size), exponents(size);
  std::vector<DD> shifts(size);
  for (int j = 1; j < size; ++j) {
    columns[j] = solution.factors.kept(j) ? model.sources[j] : ModelRows::kAbsent;
    if (columns[j] == ModelRows::kAbsent) continue;
    shifts[j] = solution.frame[j].shift;
    exponents[j] = solution.frame[j].exponent - solution.frame[0].exponent;
  }
  Moments moments = accumulate(part, {0, rows.count}, team).select(columns);
  if (moments.count > 0) moments.rebase(shifts, exponents);
  return std::move(moments.sums);
}

}  // namespace

void add_to(Triangle& sum, const Triangle& more) {
  add_multiple(DD{1}, more.entries().data(), sum.entries().data(),
               static_cast<int>(more.entries().size()));
}

RowMeat heteroskedastic_meat(const ModelRows& model, const Triangle* inverse, int power,
                             Team& team) {
  const RowSpan all{0, model.matrix.rows};
  RowMeat meat{{}, Triangle(model.predictors()), 0, Triangle(model.predictors())};
  std::optional<Form> form;
  if (power > 0) form.emplace(model, *inverse);
  std::vector<double> weights(std::min(all.count, kSliceRows));
  for (std::int64_t start = 0; start < all.count; start += kSliceRows) {
    const RowSpan rows = all.part(start, kSliceRows);
    std::vector<Fingerprint> fingerprints(task_count(rows));
    std::vector<std::vector<std::pair<std::int64_t, double>>> pinned(fingerprints.size());
    const auto visit = [&](Evaluator& block, std::int64_t first, std::int64_t task) {
      const double *const e = block.residuals(), *const w = block.weights();
      const double* const counts = block.counts();
      double* const out = weights.data() + (first - start);
      const int count = block.rows();
      fingerprints[task].merge(block.fingerprint());
      for (int r = 0; r < count; ++r) out[r] = counts[r] * (w[r] * e[r]) * (w[r] * e[r]);
      if (!form) return;
      const double* const rest = block.leverages(*form).rest;
      for (int r = 0; r < count; ++r) out[r] /= power == 1 ? rest[r] : rest[r] * rest[r];
      for (int r = 0; r < count; ++r) {
        if (rest[r] == 0) out[r] = 0, pinned[task].emplace_back(first - start + r, w[r]);
      }
    };
    for_each_block(model, rows, team, true, visit);
    for (const Fingerprint& fingerprint : fingerprints) meat.fingerprint.merge(fingerprint);
    if (!std::isfinite(meat.fingerprint.squares)) break;  // these are not the fitted rows
    add_to(meat.products, reweighted(model, rows, weights.data(), team));

    const auto is_empty = [](const auto& found) { return found.empty(); };
    if (std::all_of(pinned.begin(), pinned.end(), is_empty)) continue;
    std::fill(weights.begin(), weights.end(), 0.0);
    for (const auto& found : pinned) {
      for (const auto& [row, weight] : found) weights[row] = weight, ++meat.pinned_rows;
    }
    add_to(meat.pinned, reweighted(model, rows, weights.data(), team));
  }
  return meat;
}

}  // namespace fastreg
