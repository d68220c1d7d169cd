#include "rows/meat.hpp"

#include <stdexcept>

#include "kernels/linear_algebra.hpp"
#include "sums/accumulate.hpp"

namespace fastreg {
namespace {

constexpr std::int64_t kSliceRows = 1 << 19;

// The cross-products of the predictors in some rows, under other weights, in the frame.
Triangle reweighted(const ModelRows& model, RowSpan rows, const double* weights, Team& team) {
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
    std::vector<Tally> tallies(task_count(rows));
    std::vector<std::vector<std::pair<std::int64_t, double>>> pinned(tallies.size());
    const auto visit = [&](Evaluator& block, std::int64_t first, std::int64_t task) {
      const double *const e = block.residuals(), *const w = block.weights();
      const double* const counts = block.counts();
      double* const out = weights.data() + (first - start);
      const int count = block.rows();
      tallies[task].merge(block.tally());
      for (int r = 0; r < count; ++r) out[r] = counts[r] * (w[r] * e[r]) * (w[r] * e[r]);
      if (!form) return;
      const double* const rest = block.leverages(*form).rest;
      for (int r = 0; r < count; ++r) out[r] /= power == 1 ? rest[r] : rest[r] * rest[r];
      for (int r = 0; r < count; ++r) {
        if (rest[r] == 0) out[r] = 0, pinned[task].emplace_back(first - start + r, w[r]);
      }
    };
    for_each_block(model, rows, team, true, visit);
    for (const Tally& tally : tallies) meat.tally.merge(tally);
    if (!std::isfinite(meat.tally.squares)) break;  // these are not the fitted rows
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

// Sums of scores are not rounded to doubles, which would cost digits on correlated columns.
OuterProducts::OuterProducts(int size, std::vector<int> dense)
    : dense_(std::move(dense)),
      sums_(size),
      high_(static_cast<int>(dense_.size())),
      low_(static_cast<int>(dense_.size())) {}

void OuterProducts::add_entry(int i, int j, DD value) {
  sums_.row(std::max(i, j)).set(std::min(i, j), sums_.symmetric(i, j) + value);
}

void OuterProducts::add(std::span<const DD> dense, std::span<const CellScore> cells, double times) {
  for (int i = 0; i < std::ssize(dense); ++i) {
    const DD value = times == 1 ? dense[i] : dense[i] * DD{std::sqrt(times)};
    high_[i][waiting_] = value.hi, low_[i][waiting_] = value.lo;
  }
  if (++waiting_ == kBlockRows) flush();
  if (cells.empty()) return;
  const DD repeats = scalar::two_product(std::sqrt(times), std::sqrt(times));
  for (std::size_t c = 0; c < cells.size(); ++c) {
    const int column = cells[c].column;
    const DD value = cells[c].value * repeats;
    for (std::size_t i = 0; i < dense.size(); ++i) add_entry(column, dense_[i], value * dense[i]);
    for (std::size_t d = 0; d <= c; ++d) add_entry(column, cells[d].column, value * cells[d].value);
  }
}

void OuterProducts::flush() {
  for (int i = 0; i < std::ssize(dense_); ++i) {
    for (int j = 0; j <= i; ++j) {
      add_entry(dense_[i], dense_[j], dot({high_[i], low_[i]}, {high_[j], low_[j]}, waiting_));
    }
  }
  waiting_ = 0;
}

Triangle OuterProducts::total() {
  flush();
  return sums_;
}

void ClusterScores::make_room(int predictors, const std::vector<int>& dense_columns,
                              std::int64_t clusters) {
  if (size == 0) size = predictors, dense = dense_columns;
  if (size != predictors || dense != dense_columns || clusters < std::ssize(seen)) {
    throw std::invalid_argument("the scores are of another model");
  }
  seen.resize(clusters), sums.resize(seen.size() * dense.size());
}

void ClusterScores::add(const ModelRows& model, const std::int64_t* clusters, std::int64_t count,
                        Team& team) {
  make_room(model.predictors(), model.dense, count);
  const int width = static_cast<int>(dense.size());
  const auto visit = [&](Evaluator& block, std::int64_t first, std::int64_t) {
    tally.merge(block.tally());
    const double* const counts = block.counts();
    block.make_scores(true);
    for (int r = 0; r < block.rows(); ++r) {
      if (!(counts[r] > 0)) continue;
      const std::int64_t cluster = clusters[first + r];
      if (cluster < 0 || cluster >= count) throw BadValue("unlabelled", 0, first + r);
      seen[cluster] = 1;
      DD* const sum = sums.data() + cluster * width;
      for (int i = 0; i < width; ++i) sum[i] = sum[i] + block.dense_values(i)[r];
      for (int term = 0; term < model.terms(); ++term) {
        const int column = block.cell_columns(term)[r];
        if (column == 0) continue;
        DD& cell = cells[cluster * size + column];
        cell = cell + block.cell_values(term)[r];
      }
    }
  };
  for_each_block(model, {0, model.matrix.rows}, team, false, visit);
}

void ClusterScores::merge(const ClusterScores& other, const std::int64_t* numbers,
                          std::int64_t count) {
  if (other.size == 0) return;
  make_room(other.size, other.dense, count);
  tally.merge(other.tally);
  const std::size_t width = dense.size();
  for (std::size_t theirs = 0; theirs < other.seen.size(); ++theirs) {
    const std::int64_t mine = numbers[theirs];
    if (mine < 0 || mine >= count) throw std::invalid_argument("there is no such cluster");
    seen[mine] |= other.seen[theirs];
    for (std::size_t i = 0; i < width; ++i) {
      sums[mine * width + i] = sums[mine * width + i] + other.sums[theirs * width + i];
    }
  }
  for (const auto& [key, value] : other.cells) {
    DD& cell = cells[numbers[key / size] * size + key % size];
    cell = cell + value;
  }
}

Triangle ClusterScores::meat(Team& team) const {
  std::vector<std::pair<std::int64_t, DD>> sorted(cells.begin(), cells.end());
  std::sort(sorted.begin(), sorted.end(), [](auto& a, auto& b) { return a.first < b.first; });
  OuterProducts products(size, dense);
  std::vector<CellScore> own;
  auto next = sorted.begin();
  for (std::int64_t cluster = 0; cluster < std::ssize(seen); ++cluster) {
    if (cluster % kBlockRows == 0 || own.size() > 64) team.checkpoint();
    for (own.clear(); next != sorted.end() && next->first / size == cluster; ++next) {
      own.push_back({static_cast<int>(next->first % size), next->second});
    }
    if (seen[cluster]) products.add({sums.data() + cluster * dense.size(), dense.size()}, own);
  }
  return products.total();
}

MovingScores::MovingScores(const ModelRows& like, std::int64_t lags)
    : size_(like.predictors()),
      terms_(like.terms()),
      dense_columns_(like.dense),
      width_(lags + 1),
      dense_(like.dense.size()),
      rows_in_cell_(size_),
      place_of_cell_(size_),
      products_(size_, like.dense) {}

void MovingScores::push(const Evaluator& block, int row) {
  for (int i = 0; i < std::ssize(dense_); ++i) {
    dense_[i] = dense_[i] + dense_queue_.emplace_back(block.dense_values(i)[row]);
  }
  for (int term = 0; term < terms_; ++term) {
    const int column = block.cell_columns(term)[row];
    const DD value = block.cell_values(term)[row];
    cell_queue_.push_back({column, value});
    if (column == 0) continue;
    if (rows_in_cell_[column]++ == 0) {
      place_of_cell_[column] = static_cast<int>(cells_.size());
      cells_.push_back({column, {}});
    }
    DD& sum = cells_[place_of_cell_[column]].value;
    sum = sum + value;
  }
  ++held_;
}

// What a large score leaves behind is 2^-105 of it, and its own square is in the total.
void MovingScores::pop() {
  for (DD& sum : dense_) sum = sum - dense_queue_.front(), dense_queue_.pop_front();
  for (int term = 0; term < terms_; ++term, cell_queue_.pop_front()) {
    const auto [column, value] = cell_queue_.front();
    if (column == 0) continue;
    CellScore& cell = cells_[place_of_cell_[column]];
    cell.value = cell.value - value;
    if (--rows_in_cell_[column] > 0) continue;
    place_of_cell_[cells_.back().column] = place_of_cell_[column];
    cell = cells_.back(), cells_.pop_back();
  }
  --held_;
}

void MovingScores::emit(double times, Team& team) {
  if (++emitted_ % kBlockRows == 0 || cells_.size() > 64) team.checkpoint();
  if (times > 0) products_.add(dense_, cells_, times);
}

void MovingScores::add(const ModelRows& model, Team& team) {
  if (model.predictors() != size_ || model.terms() != terms_ || model.dense != dense_columns_) {
    throw std::invalid_argument("the scores are of another model");
  }
  const auto visit = [&](Evaluator& block, std::int64_t, std::int64_t) {
    tally.merge(block.tally());
    block.make_scores(false);
    for (int r = 0; r < block.rows(); ++r) {
      // Once the copies of a row fill the window, it no longer changes.
      const double count = block.counts()[r], changes = std::min<double>(count, width_);
      for (double copy = 1; copy <= changes; ++copy) {
        if (held_ == width_) pop();
        push(block, r);
        emit(copy == changes ? 1 + count - changes : 1, team);
      }
    }
  };
  for_each_block(model, {0, model.matrix.rows}, team, false, visit);
}

Triangle MovingScores::finish(Team& team) {
  emit(static_cast<double>(width_ - held_), team);
  while (held_ > 0) pop(), emit(held_ > 0, team);
  return products_.total();
}

}  // namespace fastreg
