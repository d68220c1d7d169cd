#include "many/sparse.hpp"

#include <algorithm>

#include "core/precision.hpp"

namespace fastreg {
namespace {

bool is_ordinary(double x) { return x == 0 || (std::abs(x) > 0x1p-100 && std::abs(x) < 0x1p53); }

void widen(ColumnState& column, double x) {
  column.min.hi = std::min(column.min.hi, x), column.max.hi = std::max(column.max.hi, x);
}

// All but the sums and their noise.
void survey(const SparseRows& matrix, Moments& moments) {
  std::vector<std::int64_t> filled(moments.width());
  for (std::int64_t row = 0; row < matrix.rows(); ++row) {
    const double weight = matrix.weight(row);
    if (weight == 0) continue;
    ++moments.count;
    if (weight != 1) moments.log_weight_sum = moments.log_weight_sum + DD{std::log(weight)};
    widen(moments.columns[0], 1);
    for (std::int64_t at = matrix.starts[row]; at < matrix.starts[row + 1]; ++at) {
      const int j = matrix.columns[at];
      const double x = matrix.values[at];
      const Precision type = precision_of(matrix.is_float32[j] ? Type::kFloat32 : Type::kFloat64);
      ColumnState& column = moments.columns[j + 1];
      widen(column, x), ++filled[j + 1];
      if (x != std::trunc(x) || std::abs(x) > type.largest_whole) column.epsilon = type.epsilon;
    }
  }
  for (int j = 1; j < moments.width(); ++j) {
    ColumnState& column = moments.columns[j];
    if (filled[j] < moments.count) widen(column, 0);
    // Within a factor of two the subtraction is exact, and the column has no zeros to spoil.
    const double low = column.min.hi, high = column.max.hi;
    if (column.seen() && high - low <= std::max(low, -high)) column.shift = column.min;
  }
}

}  // namespace

std::optional<Moments> sum_sparse(const SparseRows& matrix, Team& team) {
  const auto is_weight = [](double w) { return w >= 0 && is_ordinary(w); };
  if (!std::ranges::all_of(matrix.values, is_ordinary) ||
      !std::ranges::all_of(matrix.weights, is_weight)) {
    return std::nullopt;
  }
  Moments moments(static_cast<int>(matrix.is_float32.size()) + 1);
  survey(matrix, moments);
  std::vector<std::pair<int, double>> entries;
  std::int64_t work = 0;
  for (std::int64_t row = 0; row < matrix.rows(); ++row) {
    const double weight = matrix.weight(row);
    if (weight == 0) continue;
    entries.assign(1, {0, 1.0});
    for (std::int64_t at = matrix.starts[row]; at < matrix.starts[row + 1]; ++at) {
      const int j = matrix.columns[at] + 1;
      entries.emplace_back(j, matrix.values[at] - moments.columns[j].shift.hi);
    }
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const DDSpan sums = moments.sums.row(entries[i].first);
      const DD weighted = scalar::two_product(weight, entries[i].second);
      for (const auto& [j, x] : std::span(entries).first(i + 1)) {
        sums.set(j, add_product(sums[j], weighted, DD{x}));
      }
    }
    if ((work += std::ssize(entries) * std::ssize(entries)) > 1'000'000)
      team.checkpoint(), work = 0;
  }
  moments.note_roundings(4.0 * static_cast<double>(moments.count));
  return moments;
}

}  // namespace fastreg
