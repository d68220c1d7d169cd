#include "rows/moving.hpp"

#include <stdexcept>

#include "rows/meat.hpp"

namespace fastreg {
namespace {

// The start of a block from which `width` observations come before `row`, or else 0.
std::int64_t look_back(const MatrixView& matrix, std::int64_t row, std::int64_t width, Team& team) {
  Block block(matrix);
  for (std::int64_t seen = 0; row > 0 && seen < width; seen += block.observations()) {
    team.checkpoint();
    block.load({row -= kBlockRows, kBlockRows});
  }
  return row;
}

}  // namespace

ScoreWindow::ScoreWindow(const ModelRows& like, std::int64_t width)
    : terms_(like.terms()),
      width_(width),
      dense_(like.dense.size()),
      rows_in_cell_(like.predictors()),
      place_of_cell_(like.predictors()) {}

void ScoreWindow::push(const Evaluator& block, int row) {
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
void ScoreWindow::pop() {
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

void ScoreWindow::slide(const Evaluator& block, OuterProducts* products) {
  for (int r = 0; r < block.rows(); ++r) {
    // Once the copies of a row fill the window, it no longer changes.
    const double count = block.counts()[r], changes = std::min<double>(count, width_);
    for (double copy = 1; copy <= changes; ++copy) {
      if (held_ == width_) pop();
      push(block, r);
      if (products) products->add(dense_, cells_, copy == changes ? 1 + count - changes : 1);
    }
  }
}

void ScoreWindow::drain(OuterProducts& products) {
  if (held_ < width_) products.add(dense_, cells_, static_cast<double>(width_ - held_));
  while (held_ > 1) pop(), products.add(dense_, cells_);
}

MovingScores::MovingScores(const ModelRows& like, std::int64_t lags)
    : size_(like.predictors()),
      terms_(like.terms()),
      dense_(like.dense),
      width_(lags + 1),
      window_(like, width_),
      meat_(size_) {}

// Each part first fills a window of its own from the rows before it.
void MovingScores::add(const ModelRows& model, Team& team) {
  if (model.predictors() != size_ || model.terms() != terms_ || model.dense != dense_) {
    throw std::invalid_argument("the scores are of another model");
  }
  const std::int64_t state = size_ * size_ + width_ * (std::ssize(dense_) + terms_);
  const std::vector<RowSpan> parts = parts_with_state(model, state, {0, model.matrix.rows});
  std::vector<ScoreWindow> later(parts.size() - 1, window_);
  std::vector<Triangle> meats(parts.size());
  std::vector<Fingerprint> fingerprints(parts.size());
  team.run(std::ssize(parts), [&](std::int64_t part, int) {
    ScoreWindow& window = part ? later[part - 1] : window_;
    OuterProducts products(size_, dense_, team);
    const RowSpan own = parts[part];
    const auto visit = [&](Evaluator& block, std::int64_t first, std::int64_t) {
      if (first >= own.first) fingerprints[part].merge(block.fingerprint());
      block.make_scores(false);
      window.slide(block, first >= own.first ? &products : nullptr);
    };
    const std::int64_t start = look_back(model.matrix, own.first, width_, team);
    for_each_block(model, {start, own.first + own.count - start}, team, false, visit);
    meats[part] = std::move(products).total();
  });
  if (!later.empty()) window_ = std::move(later.back());
  for (const Triangle& meat : meats) add_to(meat_, meat);
  for (const Fingerprint& more : fingerprints) fingerprint.merge(more);
}

Triangle MovingScores::finish(Team& team) {
  OuterProducts products(size_, dense_, team);
  window_.drain(products);
  add_to(meat_, std::move(products).total());
  return meat_;
}

}  // namespace fastreg
