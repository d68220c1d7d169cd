#include "rows/evaluator.hpp"

#include <utility>

#include "kernels/linear_algebra.hpp"

namespace fastreg {
namespace {

// The sums of a wide, well-conditioned fit have about 15 digits, so less than this may be noise.
constexpr double kSmallestRest = 1e-12;

}  // namespace

Form::Form(const ModelRows& rows, const Triangle& matrix)
    : whole(matrix), dense(static_cast<int>(rows.dense.size())) {
  for (int i = 0; i < std::ssize(rows.dense); ++i) {
    for (int j = 0; j <= i; ++j) {
      dense.row(i).set(j, scaled(matrix.row(rows.dense[i])[rows.dense[j]], i == j ? 1 : 2));
    }
  }
}

double slack_of(const Solution& solution, int column) {
  const ConstDDSpan combination = solution.factors.inverse.row(column);
  double slack = 0;
  for (int j = 0; j <= column; ++j) {
    if (combination.hi[j] == 0) continue;
    const ColumnState& state = solution.frame[j];
    const double shift = std::ldexp(state.shift.hi, solution.frame[0].exponent - state.exponent);
    const double rounding =
        solution.roundings.empty() ? state.epsilon * (1 + std::abs(shift)) : solution.roundings[j];
    slack += std::abs(combination.hi[j]) * (0x1p-40 + 4 * rounding);
  }
  return slack;
}

std::vector<RowSpan> parts_with_state(const ModelRows& model, std::int64_t state, RowSpan all) {
  const std::int64_t least_rows = 4 * kTaskRows + 16 * state / std::ssize(model.dense);
  const std::int64_t affordable = std::min<std::int64_t>((1 << 22) / (state + 1), 256);
  const std::int64_t count =
      std::max<std::int64_t>(std::min(all.count / least_rows, affordable), 1);
  const std::int64_t size = (task_count(all) + count - 1) / count * kTaskRows;
  std::vector<RowSpan> parts{all.part(0, size)};
  for (std::int64_t row = size; row < all.count; row += size) parts.push_back(all.part(row, size));
  return parts;
}

bool Fingerprint::matches(const Solution& solution) const {
  if (count != solution.count) return false;
  const int last = solution.width() - 1;
  if (solution.exact) return std::sqrt(squares) <= 4 * slack_of(solution, last);
  // The solver found the residual above its rounding, so noise cannot excuse another magnitude.
  if (!(std::abs(std::log2(squares / solution.ss_residual)) < 20)) return false;
  double noise = 0;
  for (int j = 0; j <= last; ++j) noise += std::abs(solution.factors.inverse.row(last).hi[j]);
  return std::abs(squares - solution.ss_residual) <=
         1e-8 * solution.ss_residual + 0x1p-88 * noise * noise;
}

Evaluator::Evaluator(const ModelRows& rows)
    : model_(rows),
      kernels_(kernel().rows),
      dense_(static_cast<int>(rows.dense.size())),
      block_(rows.matrix),
      prefetches_(plan_prefetches(rows.matrix)),
      high_(dense_ + rows.terms() + kScratchColumns),
      low_(dense_ + rows.terms() + kScratchColumns),
      cell_columns_(rows.terms() * kBlockRows),
      coefficients_(dense_),
      params_(rows.predictors()) {
  const ConstDDSpan negated = rows.solution.factors.inverse.row(rows.predictors());
  for (int j = 0; j < rows.predictors(); ++j) params_.data().set(j, -negated[j]);
  const std::vector<ColumnState>& frame = rows.solution.frame;
  for (const ColumnState& column : frame) scales_.emplace_back(frame[0].exponent - column.exponent);
  for (int i = 0; i <= dense_; ++i) {
    const int j = i < dense_ ? rows.dense[i] : rows.predictors();
    placements_.emplace_back(rows.matrix, rows.sources[j], rows.shift_of(j),
                             frame[0].exponent - frame[j].exponent);
  }
  if (rows.matrix.rows >= kBlockRows) plan_terms();
  if (rows.absorption) demeaner_.emplace(rows);
  stages_.reserve(rows.stages.size());
  for (const Stage& stage : rows.stages) stages_.emplace_back(*stage.rows);
}

void Evaluator::plan_terms() {
  const ColumnView* before = nullptr;
  for (const int column : std::span(model_.dense).subspan(1)) {
    const int source = model_.sources[column];
    if (source < 1 || source >= model_.matrix.dense_width()) return terms_.clear();
    const ColumnView& view = model_.matrix.dense[source - 1];
    const bool follows = !before || (stride_ == sizeof(double) ? view.stride == stride_
                                                               : are_neighbours(*before, view));
    // The scale moves to the coefficient, which is exact while that stays far from the limits.
    const PowerOfTwo& scale = scales_[column];
    const bool is_moderate = scale.first >= 0x1p-150 && scale.first <= 0x1p150;
    if (!(view.is_native_double() && view.ticks_per_day == 0 && follows && is_moderate)) {
      return terms_.clear();
    }
    terms_.push_back(
        {view.data, -model_.solution.frame[column].shift, scale(params_.data()[column])});
    before = &view, stride_ = view.stride;
  }
  if (terms_.size() == 1 && stride_ != sizeof(double)) terms_.clear();
}

void Evaluator::restart() {
  block_.restart(), reads_in_place_ = !terms_.empty();
  for (Evaluator& stage : stages_) stage.restart();
}

void Evaluator::load(RowSpan rows) {
  Ahead next{prefetches_, rows.first + kBlockRows};
  block_.load(rows, next.take(0.3));
  padded_ = whole_groups(block_.rows());
  const bool is_whole = block_.rows() == kBlockRows && block_.unused_rows().empty();
  if (!(std::exchange(constant_is_whole_, is_whole) && is_whole)) {
    std::fill_n(high_[0], block_.rows(), 1.0), std::fill_n(low_[0], padded_, 0.0);
    std::fill(high_[0] + block_.rows(), high_[0] + padded_, kNaN);
    block_.fill_unused(high_[0], kNaN);
  }
  for (int i = 1; i < dense_; ++i) placements_[i].place(block_, panel(i));
  for (int term = 0; term < model_.terms(); ++term) place_cells(term, rows);
  if (demeaner_) demeaner_->take_effects(rows, panel(0));

  combine(params_.data(), model_.predictors(), scratch(kFitted), next);
  if (demeaner_) demeaner_->add_effects(scratch(kFitted));
  if (model_.has_response()) place_response();
  fit_endogenous(rows);
}

bool Evaluator::fit_in_place(RowSpan rows) {
  if (!reads_in_place_ || rows.count < kBlockRows || rows.index) return false;
  // The processor follows short rows better by itself, and the kernel fetches columns.
  const Ahead ahead = terms_.size() > 8 ? Ahead{prefetches_, rows.first + kBlockRows} : Ahead{};
  kernels_.combine_in_place(terms_, stride_, params_.data()[0], rows.first, kBlockRows,
                            scratch(kFitted), ahead);
  // After one gap, more are likely.
  return reads_in_place_ = kernel().load.scan(fitted().hi, kBlockRows).finite;
}

void Evaluator::fit_endogenous(RowSpan rows) {
  const auto unit = [](const Solution& own, int j) {
    return own.frame[0].exponent - own.frame[j].exponent;
  };
  for (std::size_t s = 0; s < stages_.size(); ++s) {
    const auto [column, stage] = model_.stages[s];
    stages_[s].load(rows);
    const PowerOfTwo scale(unit(model_.solution, column) -
                           unit(stage->solution, stage->predictors()));
    const DDSpan values = panel(model_.place_of(column));
    const double* const residuals = stages_[s].residuals();
    for (int r = 0; r < rows.count; ++r) values.set(r, values[r] - DD{scale(residuals[r])});
  }
}

void Evaluator::place_cells(int term, RowSpan rows) {
  const int first_cell = model_.matrix.first_column_of_term(term), slot = block_.value_slot(term);
  const double *const codes = block_[block_.code_slot(term)], *const values = block_[slot];
  const double* const low = block_.low(slot);
  const double ticks = block_.slot(slot).view.ticks_per_day;
  int* const columns = cell_columns_.data() + term * kBlockRows;
  const DDSpan out = panel(dense_ + term);
  for (int r = 0; r < padded_; ++r) {
    const bool counts = high_[0][r] == 1;
    const int cell = counts ? first_cell + static_cast<int>(codes[r]) : 0;
    const int column = columns[r] = model_.column_of_cell[cell];
    if (column == ModelRows::kUnseen) throw BadValue("unseen", cell, rows[r]);
    const PowerOfTwo& scale = scales_[column];
    const DD value = column ? DD{scale(values[r]), low ? scale(low[r]) : 0} : DD{};
    out.set(r, ticks != 0 ? value / DD{ticks} : value);
  }
}

void Evaluator::place_response() {
  const DDSpan residual = scratch(kResidual), fitted = scratch(kFitted), weight = scratch(kWeight);
  placements_.back().place(block_, residual);
  const PowerOfTwo in_frame(-2 * model_.solution.frame[0].exponent);
  const auto column_or_ones = [&](int slot) {
    return slot == Block::kNoSlot ? high_[0] : block_[slot];
  };
  const double* const weights = column_or_ones(block_.weight_slot());
  const int count = rows();
  for (int r = 0; r < count; ++r) {
    residual.hi[r] = (residual.hi[r] - fitted.hi[r]) + (residual.lo[r] - fitted.lo[r]);
  }
  for (int r = 0; r < count; ++r) weight.hi[r] = in_frame(weights[r]);
  std::copy_n(column_or_ones(block_.count_slot()), count, weight.lo);
}

Fingerprint Evaluator::fingerprint() const {
  const double *const e = residuals(), *const w = weights(), *const c = counts();
  double *const weighted = scratch(kSum).hi, *const plain = scratch(kSum).lo;
  for (int r = 0, count = rows(); r < count; ++r) weighted[r] = c[r] * w[r] * e[r], plain[r] = e[r];
  block_.fill_unused(weighted, 0), block_.fill_unused(plain, 0);
  return {block_.observations(), plain_dot(weighted, plain, rows())};
}

void Evaluator::make_scores(bool repeated) {
  double* const factors = scratch(kGathered).hi;
  constant_is_whole_ = false;
  std::fill_n(factors, padded_, 0.0);
  for (int r = 0; r < rows(); ++r) {
    factors[r] = (repeated ? counts()[r] : 1) * weights()[r] * residuals()[r];
  }
  for (int i = 0; i < dense_ + model_.terms(); ++i) kernels_.multiply(factors, padded_, panel(i));
}

template <class Entry>
void Evaluator::add_gathered(Entry entry_of_row, ConstDDSpan values, DDSpan sum) {
  const DDSpan gathered = scratch(kGathered);
  for (int r = 0; r < padded_; ++r) gathered.set(r, entry_of_row(r));
  kernels_.add_products(gathered, values, padded_, sum);
}

ConstDDSpan Evaluator::combine(ConstDDSpan coefficients, int count, DDSpan sum, Ahead ahead) {
  const auto coefficient = [&](int column) { return column < count ? coefficients[column] : DD{}; };
  for (int i = 0; i < dense_; ++i) coefficients_.data().set(i, coefficient(model_.dense[i]));
  kernels_.combine(panel(0), coefficients_.data(), dense_, padded_, sum, ahead);
  for (int term = 0; term < model_.terms(); ++term) {
    const int* const columns = cell_columns(term);
    add_gathered([&](int r) { return coefficient(columns[r]); }, cell_values(term), sum);
  }
  return sum;
}

ConstDDSpan Evaluator::quadratic(const Form& form, bool exactly) {
  const DDSpan total = scratch(kForm), inner = scratch(kSum);
  const auto clear = [&](DDSpan column) {
    std::fill_n(column.hi, padded_, 0.0), std::fill_n(column.lo, padded_, 0.0);
  };
  clear(total);
  if (!exactly && model_.terms() == 0) {
    if (kernels_.plain_form(high_[0], form.dense.row(0).hi, dense_, padded_, total.hi))
      return total;
    clear(total);
  }
  for (int i = 0; i < dense_; ++i) {
    kernels_.combine(panel(0), form.dense.row(i), i + 1, padded_, inner, {});
    kernels_.add_products(inner, panel(i), padded_, total);
  }
  for (int term = 0; term < model_.terms(); ++term) {
    const int* const own = cell_columns(term);
    clear(inner);
    for (int i = 0; i < dense_; ++i) {
      const int column = model_.dense[i];
      const auto entry = [&](int r) { return scaled(form.whole.symmetric(own[r], column), 2); };
      add_gathered(entry, panel(i), inner);
    }
    for (int other = 0; other <= term; ++other) {
      const int* const theirs = cell_columns(other);
      const double times = other == term ? 1 : 2;
      const auto entry = [&](int r) {
        return scaled(form.whole.symmetric(own[r], theirs[r]), times);
      };
      add_gathered(entry, cell_values(other), inner);
    }
    kernels_.add_products(inner, cell_values(term), padded_, total);
  }
  return total;
}

Evaluator::Leverages Evaluator::leverages(const Form& inverse) {
  const double* const w = weights();
  double *const h = scratch(kGathered).hi, *const rest = scratch(kGathered).lo;
  const int count = rows();
  const DDSpan form = scratch(kForm);
  const auto find_form = [&](bool exactly) {
    quadratic(inverse, exactly);
    if (demeaner_) demeaner_->add_leverages(form);
  };
  find_form(false);
  int high = 0;
  for (int r = 0; r < count; ++r) h[r] = w[r] * form.hi[r], rest[r] = 1 - h[r], high += h[r] > 0.5;
  if (high == 0) return {h, rest};

  find_form(true);
  for (int r = 0; r < count; ++r) {
    const DD leverage = DD{w[r]} * form[r];
    h[r] = leverage.hi, rest[r] = (DD{1} - leverage).hi;
    if (rest[r] < kSmallestRest) h[r] = 1, rest[r] = 0;
  }
  return {h, rest};
}

}  // namespace fastreg
