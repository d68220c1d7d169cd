// A fitted model applied to rows, a block at a time, in double-double.
//
// The work is in the solution's frame. There a column's value is v_j = (x_j - shift_j) *
// 2^(exponent_0 - exponent_j) and a weight is w / 4^exponent_0. So the constant is 1, and both a
// typical value and the sum of the weights are near 1, whatever the user's units.
#pragma once

#include <algorithm>
#include <memory>

#include "rows/demeaner.hpp"

namespace fastreg {

// A symmetric matrix over the predictors, laid out for v'Av.
struct Form {
  Form(const ModelRows& rows, const Triangle& matrix);

  const Triangle& whole;
  Triangle dense;  // with the entries off the diagonal doubled
};

// What tells whether a later pass met the rows that were fitted.
struct Fingerprint {
  std::int64_t count = 0;
  double squares = 0;  // of the weighted residuals

  void merge(const Fingerprint& other) {
    count = add_counts(count, other.count), squares += other.squares;
  }
  bool matches(const Solution& solution) const;
};

// Results are per row of the block, and hold until the next block is loaded. A row that does not
// count gets NaN.
class Evaluator {
 public:
  explicit Evaluator(const ModelRows& rows);

  void restart();
  // Throws BadValue, with the problem "unseen" for a cell that the fit never saw.
  void load(RowSpan rows);

  // For a model of dense columns alone: forms just `fitted`, straight from a full block of
  // finite doubles that lie by columns or by rows. Says whether it did.
  bool fit_in_place(RowSpan rows);

  const Block& block() const { return block_; }
  int rows() const { return block_.rows(); }
  // Less any effects; and with first stages, as those fit them.
  ConstDDSpan dense_values(int i) const { return panel(i); }
  ConstDDSpan cell_values(int term) const { return panel(dense_ + term); }
  // The solution's column that each row's value belongs to. In a base level both are 0.
  const int* cell_columns(int term) const { return cell_columns_.data() + term * kBlockRows; }

  // The sum of coefficient_j * v_j over the first `count` columns, until the next call.
  ConstDDSpan combine(ConstDDSpan coefficients, int count) {
    return combine(coefficients, count, scratch(kSum), {});
  }
  // Not near 0 where the fit cannot determine a row's effects. Null if there are none.
  const double* probes() const { return demeaner_ ? demeaner_->probes() : nullptr; }
  ConstDDSpan fitted() const { return scratch(kFitted); }
  ConstDDSpan quadratic(const Form& form, bool exactly = false);

  // These need the response.
  const double* residuals() const { return scratch(kResidual).hi; }
  const double* weights() const { return scratch(kWeight).hi; }
  const double* counts() const { return scratch(kWeight).lo; }
  Fingerprint fingerprint() const;
  // Turns the dense values and those of the cells into scores, in place: w * e * v, and that
  // times the count if `repeated`.
  void make_scores(bool repeated);

  struct Leverages {
    const double *h, *rest;  // rest is 1 - h, and exactly 0 where a row is fitted by itself
  };
  Leverages leverages(const Form& inverse);

 private:
  enum Scratch { kFitted, kResidual, kWeight, kForm, kSum, kGathered, kScratchColumns };

  DDSpan panel(int column) const { return {high_[column], low_[column]}; }
  DDSpan scratch(Scratch which) const { return panel(dense_ + model_.terms() + which); }
  ConstDDSpan combine(ConstDDSpan coefficients, int count, DDSpan sum, Ahead ahead);
  void plan_terms();
  void place_cells(int term, RowSpan rows);
  void place_response();
  void fit_endogenous(RowSpan rows);
  template <class Entry>
  void add_gathered(Entry entry_of_row, ConstDDSpan values, DDSpan sum);

  const ModelRows& model_;
  const RowKernels& kernels_;
  const int dense_;
  Block block_;
  std::vector<Prefetch> prefetches_;
  Panel high_, low_;
  std::vector<int> cell_columns_;
  std::vector<PowerOfTwo> scales_;
  std::vector<Placement> placements_;  // of the dense columns, then of the response
  std::optional<Demeaner> demeaner_;
  std::vector<Evaluator> stages_;
  DDArray coefficients_, params_;
  bool constant_is_whole_ = false;  // whether its panel still holds a full block of ones
  std::vector<ColumnTerm> terms_;   // for `fit_in_place`; none unless it can read them all
  std::ptrdiff_t stride_ = 0;
  bool reads_in_place_ = false;
  int padded_ = 0;
};

// Rows are cut into tasks by number alone, so sums by task do not depend on the threads.
constexpr std::int64_t kTaskRows = 16 * kBlockRows;
inline std::int64_t task_count(RowSpan rows) { return (rows.count + kTaskRows - 1) / kTaskRows; }

// Cuts the rows, by their shape alone, into parts that each keep `state` numbers of their own:
// few enough that merging those costs little beside the rows, and that all fit in memory.
std::vector<RowSpan> parts_with_state(const ModelRows& model, std::int64_t state, RowSpan all);

// Calls visit(evaluator, first_row, task) on each loaded block; without `threaded`, in row order.
// A block is skipped if shortcut(evaluator, rows) has dealt with it.
template <class Visit, class Shortcut = bool (*)(Evaluator&, RowSpan)>
void for_each_block(
    const ModelRows& model, RowSpan rows, Team& team, bool threaded, Visit visit,
    Shortcut shortcut = [](Evaluator&, RowSpan) { return false; }) {
  const int workers = threaded ? team.workers(task_count(rows)) : 1;
  std::vector<std::unique_ptr<Evaluator>> evaluators(std::max(workers, 1));
  // Threads that write to one new huge page would wait for each other while it is cleared.
  const std::int64_t tasks = task_count(rows);
  const std::int64_t together = std::clamp<std::int64_t>(tasks / (4 * evaluators.size()), 1, 128);
  team.run((tasks + together - 1) / together, workers, [&](std::int64_t run, int worker) {
    if (!evaluators[worker]) evaluators[worker] = std::make_unique<Evaluator>(model);
    Evaluator& evaluator = *evaluators[worker];
    for (std::int64_t task = run * together; task < std::min(tasks, (run + 1) * together); ++task) {
      evaluator.restart();
      const RowSpan part = rows.part(task * kTaskRows, kTaskRows);
      for (std::int64_t done = 0; done < part.count; done += kBlockRows) {
        if (done == 0 || model.predictors() > 64) team.checkpoint();
        if (shortcut(evaluator, part.part(done, kBlockRows))) continue;
        evaluator.load(part.part(done, kBlockRows));
        visit(evaluator, part.first + done, task);
      }
    }
  });
}

// How far from 0 rounding could take, in a typical row, the combination that a redundant column
// (or an exactly fitted response) forms with those before it.
double slack_of(const Solution& solution, int column);

}  // namespace fastreg
