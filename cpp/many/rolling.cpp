// No row is ever subtracted, since an outlier would leave its rounding behind. The rows are cut
// into short segments. The windows that end in one share a core, to which each adds a suffix of the
// rows before the core (the head) and a prefix of the segment. Cores are made in the same way from
// the sums of whole segments, so the work per row does not depend on the window.
#include "many/rolling.hpp"

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

#include "many/lane_solver.hpp"
#include "sums/accumulate.hpp"
#include "sums/summer.hpp"

namespace fastreg {
namespace {

// A segment and its head fit in one block.
constexpr int kLongestSegment = kBlockRows / 2;

// Rows before the first do not exist.
RowSpan rows_between(std::int64_t start, std::int64_t stop) {
  start = std::max<std::int64_t>(start, 0);
  return {start, std::max<std::int64_t>(stop - start, 0)};
}

class Segments {
 public:
  Segments(const MatrixView& matrix, std::int64_t window, Team& team)
      : rows_(matrix.rows),
        window_(std::min(window, rows_)),
        length_(static_cast<int>(std::min<std::int64_t>(window_, kLongestSegment))),
        in_core_(window_ / length_ - 1) {
    if (in_core_ > 0) sum_runs(matrix, team);
  }

  int length() const { return length_; }
  std::int64_t count() const { return (rows_ + length_ - 1) / length_; }
  RowSpan rows(std::int64_t segment) const {
    return RowSpan{0, rows_}.part(segment * length_, length_);
  }
  std::int64_t window_start(std::int64_t row) const { return row + 1 - window_; }
  std::int64_t core_start(std::int64_t segment) const { return (segment + 1) * length_ - window_; }
  RowSpan head(std::int64_t segment) const {
    return rows_between(window_start(segment * length_), core_start(segment));
  }

  Moments core(std::int64_t segment, Summer& summer) const {
    const std::int64_t first = segment - in_core_;
    Moments sums = summer.sum(rows_between(core_start(segment), first * length_));
    if (in_core_ == 0 || segment == 0) return sums;
    if (first > 0 && first % in_core_ != 0) sums.merge(suffixes_[first]);
    sums.merge(prefixes_[segment - 1]);
    return sums;
  }

 private:
  // Within runs of as many segments as a core has, the sums up to and from each segment.
  void sum_runs(const MatrixView& matrix, Team& team) {
    constexpr std::int64_t kPerTask = 256;
    const std::int64_t used = count() - 1;
    prefixes_.resize(used, Moments(0));
    team.run((used + kPerTask - 1) / kPerTask, [&](std::int64_t task, int) {
      Summer summer(matrix, team);
      for (std::int64_t i = task * kPerTask; i < std::min(used, (task + 1) * kPerTask); ++i) {
        prefixes_[i] = summer.sum(rows(i));
        team.checkpoint();
      }
    });
    const std::int64_t runs = (used + in_core_ - 1) / in_core_;
    const std::int64_t with_suffixes = used > in_core_ ? used / in_core_ * in_core_ : 0;
    suffixes_.assign(prefixes_.begin(), prefixes_.begin() + with_suffixes);
    team.run(runs, team.workers(std::min(runs, used / kPerTask)), [&](std::int64_t run, int) {
      const std::int64_t first = run * in_core_, last = std::min(used, first + in_core_) - 1;
      for (std::int64_t i = 1; i <= last - first; ++i) {
        prefixes_[first + i].merge(prefixes_[first + i - 1]);
        if (last < with_suffixes) suffixes_[last - i].merge(suffixes_[last - i + 1]);
        team.checkpoint();
      }
    });
  }

  std::int64_t rows_, window_;
  int length_;
  std::int64_t in_core_;  // whole segments
  std::vector<Moments> prefixes_, suffixes_;
};

struct Job {
  // Records a window that is not to be fitted.
  bool skips(std::int64_t row, std::int64_t observations) const {
    const bool filled = row >= window.first_row;
    if (filled && observations >= window.least_observations) return false;
    table.leave_blank(row, observations, filled ? Status::kTooFewRows : Status::kWindowNotFull);
    return true;
  }

  const MatrixView& matrix;
  const Window& window;
  const Segments& segments;
  const Moments& overall;
  FitTable& table;
};

// A segment, and those of its windows that are still to be fitted.
struct Pending {
  std::int64_t segment;
  Moments core;
  std::vector<std::int64_t> rows;
};

// Takes any window, since merging states chooses shifts and scales for the window's rows alone.
void fit_pending(const Job& job, Pending& pending, Summer& summer, Team& team) {
  if (pending.rows.empty()) return;
  std::vector<Moments> suffixes;
  std::int64_t start = job.segments.core_start(pending.segment);
  for (auto row = pending.rows.rbegin(); row != pending.rows.rend(); ++row) {
    const std::int64_t stop = std::exchange(start, job.segments.window_start(*row));
    pending.core.merge(summer.sum(rows_between(start, stop)));
    suffixes.push_back(pending.core);
    team.checkpoint();
  }
  Moments prefix(job.matrix.width());
  start = job.segments.rows(pending.segment).first;
  for (const std::int64_t row : pending.rows) {
    prefix.merge(summer.sum(rows_between(std::exchange(start, row + 1), row + 1)));
    Moments sums = std::move(suffixes.back());
    suffixes.pop_back();
    sums.merge(prefix);
    team.checkpoint();
    if (job.skips(row, sums.count)) continue;
    convert_dates(job.matrix, sums);
    job.table.fit(row, sums, team);
  }
}

// Takes a segment in each lane, with one shift and scale for all its windows. Where those do not
// suit a window, as after an outlier, the lane solver finds too few digits and declines it.
class LaneWindows {
 public:
  static bool takes(const Job& job) {
    if (!job.matrix.cells.empty() || job.overall.count == 0) return false;
    const Arrangement& arrangement = job.table.arrangement_of(job.overall);
    return LaneSolver::takes(job.table, arrangement) &&
           std::ssize(arrangement.columns) == job.matrix.width() &&
           std::ranges::is_sorted(arrangement.columns) && job.matrix.width() <= kWidest;
  }

  explicit LaneWindows(const Job& job)
      : job_(job),
        solver_(job.table, job.table.arrangement_of(job.overall)),
        block_(job.matrix),
        width_(job.matrix.width()),
        length_(job.segments.length()),
        lanes_(solver_.lanes()),
        values_(2 * length_ * width_ * lanes_),
        counts_(2 * length_ * lanes_),
        ticks_(width_, 1.0),
        shifts_(width_),
        exponents_(width_),
        suffixes_(length_ * solver_.triangle_size()),
        prefix_(solver_.triangle_size()) {
    for (int j = 1; j < width_; ++j) {
      if (const double ticks = job.matrix.dense[j - 1].ticks_per_day) ticks_[j] = ticks;
    }
  }

  // Fits what it can, and lists the other rows.
  void fit(std::span<Pending> batch) {
    std::int64_t counts[kPadding];
    bool usable[kPadding];
    for (int lane = 0; lane < std::ssize(batch); ++lane) {
      usable[lane] = load(lane, batch[lane]);
      counts[lane] = batch[lane].core.count;
      for (int i = 0; i < length_; ++i) counts[lane] += counts_[i * lanes_ + lane];
    }
    const auto add_row = kernel().many.add_row;
    const auto values = [&](int place) { return &values_[place * width_ * lanes_]; };
    const auto suffix = [&](int i) { return suffixes_.data() + i * solver_.triangle_size(); };
    const auto with_head = [&](int i) -> ConstDDSpan {
      return i + 1 == length_ ? solver_.sums() : suffix(i);
    };
    for (int i = length_ - 2; i >= 0; --i)
      add_row(width_, values(i + 1), with_head(i + 1), suffix(i));
    prefix_.zero();
    for (int i = 0; i < length_; ++i) {
      add_row(width_, values(length_ + i), prefix_.data(), prefix_.data());
      for (int lane = 0; lane < std::ssize(batch); ++lane) {
        counts[lane] += counts_[(length_ + i) * lanes_ + lane] - counts_[i * lanes_ + lane];
        solver_.set_count(lane, counts[lane]);
      }
      solver_.solve(with_head(i), prefix_.data());
      for (int lane = 0; lane < std::ssize(batch); ++lane) {
        const std::int64_t row = batch[lane].segment * length_ + i;
        if (row >= job_.matrix.rows || job_.skips(row, counts[lane])) continue;
        if (!usable[lane] || !solver_.record(lane, row)) batch[lane].rows.push_back(row);
      }
    }
  }

 private:
  static constexpr int kWidest = 64;

  // The head ends, and the segment starts, at the place `length_`.
  bool load(int lane, const Pending& pending) {
    const RowSpan head = job_.segments.head(pending.segment);
    const RowSpan tail = job_.segments.rows(pending.segment);
    std::int64_t index[kBlockRows];
    std::iota(index, index + head.count, head.first);
    std::iota(index + head.count, index + head.count + tail.count, tail.first);
    const bool adjoin = head.first + head.count == tail.first;
    block_.restart();
    block_.load({adjoin ? head.first : 0, head.count + tail.count, adjoin ? nullptr : index});
    const int first = length_ - static_cast<int>(head.count);

    const bool any = block_.observations() > 0, intercept = job_.table.intercept();
    const auto range_of = [&](int slot) {
      return any ? block_.slot(slot).range : Range{0, 0, true};
    };
    const Frame weight =
        job_.matrix.weights ? Frame::for_size(range_of(block_.weight_slot()).max) : Frame{};
    load_weights(lane, first, weight.scale);
    exponents_[0] = weight.exponent / 2;
    bool usable = true;
    for (int j = 1; j < width_; ++j) {
      const Block::Slot& slot = block_.slot(j);
      const Frame frame = intercept ? Frame::for_range(range_of(j), slot.origin, 1)
                                    : Frame::for_size(magnitude(range_of(j)));
      usable = usable && frame.origin == slot.origin;
      shifts_[j] = scalar::two_sum(frame.origin, frame.shift);
      exponents_[j] = frame.exponent + exponents_[0];
      block_.fill_unused(block_[j], frame.shift);
      spread(j, lane, first,
             [&, column = block_[j]](int r) { return (column[r] - frame.shift) * frame.scale; });
    }

    core_ = pending.core;
    core_.rebase(shifts_, exponents_);
    for (int j = 1; j < width_; ++j) {
      core_.columns[j].epsilon = job_.overall.columns[j].epsilon;
      // Integers this far apart were rounded, which only a window of like spread may overlook.
      const double size = magnitude(range_of(j));
      if (block_.slot(j).view.type > Type::kLongDouble && size > 0x1p53) {
        core_.columns[j].noise += 0x1p-62 * size * size * weight_sum_;
      }
    }
    solver_.set(lane, core_, ticks_);
    return usable;
  }

  void load_weights(int lane, int first, double scale) {
    double* const counts = block_[job_.matrix.counts ? block_.count_slot() : 0];
    const double* const weights = job_.matrix.weights ? block_[block_.weight_slot()] : nullptr;
    for (int place = 0; place < 2 * length_; ++place) counts_[place * lanes_ + lane] = 0;
    block_.fill_unused(counts, 0);
    weight_sum_ = 0;
    spread(0, lane, first, [&](int r) {
      counts_[(first + r) * lanes_ + lane] = static_cast<std::int64_t>(counts[r]);
      const double weight = weights && counts[r] > 0 ? weights[r] * scale * counts[r] : counts[r];
      weight_sum_ += weight;
      return weight;
    });
  }

  // Puts the block's rows in one lane of a column, and zeros around them.
  template <class ValueOf>
  void spread(int column, int lane, int first, ValueOf value_of) {
    const int step = width_ * lanes_, rows = block_.rows();
    double* const out = &values_[column * lanes_ + lane];
    for (int place = 0; place < first; ++place) out[place * step] = 0;
    for (int r = 0; r < rows; ++r) out[(first + r) * step] = value_of(r);
    for (int place = first + rows; place < 2 * length_; ++place) out[place * step] = 0;
  }

  const Job& job_;
  LaneSolver solver_;
  Block block_;
  const int width_, length_, lanes_;
  std::vector<double> values_;  // by place, column and lane; the weight stands for the constant
  std::vector<std::int64_t> counts_;
  std::vector<double> ticks_;
  std::vector<DD> shifts_;
  std::vector<int> exponents_;
  DDArray suffixes_, prefix_;
  Moments core_;
  double weight_sum_ = 0;
};

void fit_segments(const Job& job, std::int64_t first, std::int64_t stop, LaneWindows* lanes,
                  Team& team) {
  Team alone(1, [&] { team.checkpoint(); });
  Summer summer(job.matrix, team);
  const std::int64_t at_once = lanes ? kernel().lanes : 1;
  std::vector<Pending> batch;
  for (; first < stop; first += at_once) {
    batch.clear();
    for (std::int64_t segment = first; segment < std::min(stop, first + at_once); ++segment) {
      batch.push_back({segment, job.segments.core(segment, summer), {}});
    }
    if (lanes) {
      lanes->fit(batch);
    } else {
      const RowSpan rows = job.segments.rows(first);
      for (std::int64_t i = 0; i < rows.count; ++i) batch[0].rows.push_back(rows[i]);
    }
    for (Pending& pending : batch) fit_pending(job, pending, summer, alone);
    team.checkpoint();
  }
}

}  // namespace

void fit_windows(const MatrixView& matrix, const Window& window, FitTable& table, Team& team) {
  if (matrix.rows == 0) return;
  const Moments overall = accumulate(matrix, {0, matrix.rows}, team);
  const Segments segments(matrix, window.length, team);
  const Job job{matrix, window, segments, overall, table};
  const bool in_lanes = LaneWindows::takes(job);
  const std::int64_t per_task = in_lanes ? padded((1 << 15) / matrix.width() / segments.length())
                                         : 1 + (1 << 11) / matrix.width() / segments.length();
  const std::int64_t tasks = (segments.count() + per_task - 1) / per_task;
  std::vector<std::unique_ptr<LaneWindows>> lanes(team.workers(tasks));
  team.run(tasks, [&](std::int64_t task, int worker) {
    if (in_lanes && !lanes[worker]) lanes[worker] = std::make_unique<LaneWindows>(job);
    const std::int64_t stop = std::min(segments.count(), (task + 1) * per_task);
    fit_segments(job, task * per_task, stop, lanes[worker].get(), team);
  });
}

}  // namespace fastreg
