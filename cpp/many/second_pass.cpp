#include "many/second_pass.hpp"

#include <algorithm>
#include <memory>

#include "sums/block.hpp"

namespace fastreg {
namespace {

constexpr std::int64_t kRowsPerTask = 1 << 15;

// A block's rows one at a time, with all their digits and with dates in days.
class RowReader {
 public:
  explicit RowReader(const MatrixView& matrix) : matrix_(matrix), block_(matrix) {}

  void load(RowSpan rows) {
    block_.load(rows);
    std::fill_n(is_used_, kBlockRows, true);
    for (const int row : block_.unused_rows()) is_used_[row] = false;
  }
  bool is_used(int row) const { return is_used_[row]; }

  // Calls visit(column, slot) for the constant, the dense columns and the row's cells.
  template <class Visit>
  void for_each(int row, Visit visit) const {
    int column = 0;
    for (const int dense = matrix_.dense_width(); column < dense; ++column) visit(column, column);
    for (std::size_t t = 0; t < matrix_.cells.size(); column += matrix_.cells[t++].size) {
      visit(column + static_cast<int>(block_[block_.code_slot(t)][row]), block_.value_slot(t));
    }
  }

  DD exact(int slot, int row) const {
    const Block::Slot& own = block_.slot(slot);
    DD value{block_[slot][row], own.has_low ? block_.low(slot)[row] : 0};
    if (own.origin != 0) value = value + DD{own.origin};
    return own.view.ticks_per_day != 0 ? value / DD{own.view.ticks_per_day} : value;
  }

  // Of a whole block. `room` is used unless the block's own values serve.
  const double* rounded(int slot, double* room) const {
    const Block::Slot& own = block_.slot(slot);
    if (own.origin == 0 && own.view.ticks_per_day == 0) return block_[slot];
    const double ticks = own.view.ticks_per_day != 0 ? own.view.ticks_per_day : 1;
    for (int r = 0; r < block_.rows(); ++r) room[r] = (block_[slot][r] + own.origin) / ticks;
    return room;
  }
  const Block& block() const { return block_; }

 private:
  const MatrixView& matrix_;
  Block block_;
  bool is_used_[kBlockRows];
};

class Predictor {
 public:
  Predictor(const FittedRows& rows, const FitArrays& fits, std::span<const double> notes)
      : reader_(rows.matrix), rows_(rows), fits_(fits), notes_(notes), values_(fits.coefficients) {}

  // Doubles do, unless large terms cancel or a coefficient is missing.
  void run(RowSpan span, double* out) {
    reader_.load(span);
    const MatrixView& matrix = rows_.matrix;
    const int count = static_cast<int>(span.count);
    const std::int64_t* const fits = &rows_.fits[span.first];
    const double* params[kBlockRows];
    double sums[kBlockRows] = {}, sizes[kBlockRows] = {}, room[kBlockRows];
    for (int r = 0; r < count; ++r) {
      params[r] = fits[r] < 0 ? unknown_.data() : fits_.params + fits[r] * fits_.coefficients;
    }
    const auto add = [&](int r, int place, double value) {
      const double term = place < 0 ? kNaN : params[r][place] * value;
      sums[r] += term, sizes[r] += std::abs(term);
    };
    for (int j = 0; j < matrix.dense_width(); ++j) {
      const int place = rows_.places[j];
      if (place == FittedRows::kNoEffect) continue;
      const double* const values = reader_.rounded(j, room);
      for (int r = 0; r < count; ++r) add(r, place, values[r]);
    }
    for (std::size_t t = 0; t < matrix.cells.size(); ++t) {
      const double* const values = reader_.rounded(reader_.block().value_slot(t), room);
      const double* const codes = reader_.block()[reader_.block().code_slot(t)];
      const int* const places = rows_.places.data() + matrix.first_column_of_term(t);
      for (int r = 0; r < count; ++r) {
        const int place = reader_.is_used(r) ? places[int(codes[r])] : FittedRows::kNoEffect;
        if (place != FittedRows::kNoEffect) add(r, place, values[r]);
      }
    }
    // A row can break a relation among levels without having a term that lacks an estimate.
    const bool may_break = !matrix.cells.empty() && !notes_.empty();
    for (int r = 0; r < count; ++r) {
      double& result = out[span.first + r] = kNaN;
      if (fits[r] < 0 || !reader_.is_used(r)) continue;
      const FitSummary& summary = fits_.summaries[fits[r]];
      if (sizes[r] <= 16 * (std::abs(sums[r]) + summary.residual_sd) &&
          (!may_break || find_notes(fits[r]).empty())) {
        result = sums[r];
      } else if (!std::isnan(summary.correction)) {
        result = carefully(r, fits[r]);
      }
    }
  }

 private:
  std::span<const double> find_notes(std::int64_t fit) const {
    const std::size_t size = kNoteValues + fits_.coefficients;
    std::size_t first = 0;
    for (std::size_t stop = notes_.size() / size; first < stop;) {
      const std::size_t middle = (first + stop) / 2;
      notes_[middle * size] < fit ? first = middle + 1 : stop = middle;
    }
    std::size_t stop = first *= size;
    while (stop < notes_.size() && notes_[stop] == fit) stop += size;
    return notes_.subspan(first, stop - first);
  }

  double carefully(int row, std::int64_t fit) {
    const int count = fits_.coefficients;
    std::optional<DD> response;
    bool is_unseen = false;
    std::ranges::fill(values_, DD{});
    reader_.for_each(row, [&](int column, int slot) {
      const int place = rows_.places[column];
      if (place >= 0) values_[place] = reader_.exact(slot, row);
      if (place == FittedRows::kResponse) response = reader_.exact(slot, row);
      is_unseen |= place == FittedRows::kUnseen;
    });
    if (is_unseen) return kNaN;

    const double *params = fits_.params + fit * count, *rests = nullptr;
    const auto notes = find_notes(fit);
    const auto has_relation = [&](int place) {
      for (std::size_t at = 0; at < notes.size(); at += kNoteValues + count) {
        if (notes[at + kNotePlace] == place) return true;
      }
      return false;
    };
    for (std::size_t at = 0; at < notes.size(); at += kNoteValues + count) {
      const double* const noted = &notes[at + kNoteValues];
      if (notes[at + kNotePlace] < 0) {
        (notes[at + kNotePlace] == kRests ? rests : params) = noted;
        continue;
      }
      double sum = 0, size = 0;
      for (int j = 0; j < count; ++j) {
        sum += noted[j] * values_[j].hi, size += std::abs(noted[j] * values_[j].hi);
      }
      if (!(std::abs(sum) <= notes[at + kNoteTolerance] + 0x1p-44 * size)) return kNaN;
    }
    DD sum{rests ? 0 : fits_.summaries[fit].correction};
    for (int j = 0; j < count; ++j) {
      if (values_[j].hi == 0) continue;
      if (!std::isnan(params[j])) {
        const int exponent = std::abs(params[j]) > 0x1p900       ? 200
                             : std::abs(values_[j].hi) > 0x1p900 ? -200
                                                                 : 0;
        sum = exponent ? add_product(sum, {std::ldexp(params[j], -exponent)},
                                     times_power_of_two(values_[j], exponent))
                       : add_product(sum, {params[j]}, values_[j]);
        if (rests) sum = add_product(sum, {rests[j]}, values_[j]);
      } else if (!has_relation(j)) {
        return kNaN;
      }
    }
    return (response ? *response - sum : sum).hi;
  }

  RowReader reader_;
  const FittedRows& rows_;
  const FitArrays& fits_;
  std::span<const double> notes_;
  std::vector<DD> values_;
  const std::vector<double> unknown_ = std::vector(fits_.coefficients, kNaN);
};

DD in_frame(DD value, const std::vector<ColumnState>& frame, int column) {
  const int exponent = frame[0].exponent - frame[column].exponent;
  value = value - frame[column].shift;
  return exponent ? times_power_of_two(value, exponent) : value;
}

void find_group_rests(const GroupedRows& rows, const Arrangement::Part& part, RowSpan own,
                      RowReader& reader, const double* weights, double* out, Team& team) {
  const Solution& solution = part.solution;
  const int size = solution.width() - 1;
  std::vector<int> place_of(rows.sums.width, -1);
  for (int j = 0; j < size; ++j) place_of[part.columns[j]] = j;
  std::vector<DD> values(size);
  for (std::int64_t first = 0; first < own.count; first += kBlockRows, team.checkpoint()) {
    const RowSpan span = own.part(first, kBlockRows);
    reader.load(span);
    for (int r = 0; r < span.count; ++r) {
      if (!reader.is_used(r)) continue;
      std::ranges::fill(values, DD{});
      reader.for_each(r, [&](int column, int slot) {
        const int j = rows.columns[column] < 0 ? -1 : place_of[rows.columns[column]];
        if (j >= 0) values[j] = in_frame(reader.exact(slot, r), solution.frame, j);
      });
      DD leverage;
      for (int j = 0; j < size; ++j) {
        if (!solution.factors.kept(j)) continue;
        DD sum = values[j];
        for (int i = 0; i < j; ++i)
          sum = add_product(sum, solution.factors.inverse.row(j)[i], values[i]);
        leverage = add_product(leverage, sum * sum, solution.factors.reciprocals[j]);
      }
      const double weight = std::ldexp(weights[span[r]], -2 * solution.frame[0].exponent);
      out[span[r]] = add_product(DD{1}, {-weight}, leverage).hi;
    }
  }
}

}  // namespace

void predict_rows(const FittedRows& rows, const FitArrays& fits, std::span<const double> notes,
                  double* out, Team& team) {
  const std::int64_t count = rows.matrix.rows;
  team.run((count + kRowsPerTask - 1) / kRowsPerTask, [&](std::int64_t task, int) {
    Predictor predictor(rows, fits, notes);
    const RowSpan own = RowSpan{0, count}.part(task * kRowsPerTask, kRowsPerTask);
    for (std::int64_t i = 0; i < own.count; i += kBlockRows)
      predictor.run(own.part(i, kBlockRows), out);
  });
}

void find_rests(const GroupedRows& rows, const Arrangement& arrangement, const double* weights,
                double* out, Team& team) {
  constexpr int kGroupsPerTask = 64;
  const int groups = static_cast<int>(rows.sums.groups.size());
  std::vector<std::int64_t> index(rows.codes.size());
  const Partition sorted(rows.codes, groups, index.data(), team);
  std::fill_n(out, index.size(), kNaN);
  team.run((groups + kGroupsPerTask - 1) / kGroupsPerTask, [&](std::int64_t task, int) {
    Team alone(1, [&] { team.checkpoint(); });
    RowReader reader(rows.matrix);
    const std::int64_t stop = std::min<std::int64_t>(groups, (task + 1) * kGroupsPerTask);
    for (std::int64_t group = task * kGroupsPerTask; group < stop; ++group) {
      const Moments& moments = rows.sums.groups[group];
      if (sorted.rows_of(group).count == 0 || moments.count == 0) continue;
      find_group_rests(rows, arrangement.solve(moments, alone), sorted.rows_of(group), reader,
                       weights, out, team);
    }
  });
}

void add_scores(const GroupedRows& rows, const std::int32_t* clusters, const double* multipliers,
                double* scores, Team& team) {
  RowReader reader(rows.matrix);
  const std::size_t width = rows.sums.width;
  Pacer pacer(team, 8);
  for (std::int64_t first = 0; first < rows.matrix.rows; first += kBlockRows, pacer.step()) {
    const RowSpan span = RowSpan{0, rows.matrix.rows}.part(first, kBlockRows);
    reader.load(span);
    for (int r = 0; r < span.count; ++r) {
      const std::int64_t row = first + r;
      if (!reader.is_used(r) || rows.codes[row] < 0 || clusters[row] < 0) continue;
      const auto& frame = rows.sums.groups[rows.codes[row]].columns;
      const DD multiplier{std::ldexp(multipliers[row], -frame[0].exponent)};
      double* const high = scores + 2 * width * clusters[row];
      const DDSpan score{high, high + width};
      reader.for_each(r, [&](int column, int slot) {
        const int j = rows.columns[column];
        if (j < 0) return;
        score.set(j, add_product(score[j], multiplier, in_frame(reader.exact(slot, r), frame, j)));
      });
    }
  }
}

GroupSums multiply_scores(const GroupSums& sums, std::span<const std::int32_t> owners,
                          const double* scores, Team& team) {
  const int width = sums.width;
  GroupSums products{width, std::vector<Moments>(sums.groups.size(), Moments(width))};
  for (std::size_t g = 0; g < sums.groups.size(); ++g)
    products.groups[g].columns = sums.groups[g].columns;
  for (std::size_t c = 0; c < owners.size(); ++c) {
    const double* const high = scores + 2 * width * c;
    const ConstDDSpan score{high, high + width};
    Moments& own = products.groups[owners[c]];
    for (int i = 0; i < width; ++i) {
      const DDSpan row = own.sums.row(i);
      for (int j = 0; j <= i && high[i] != 0; ++j)
        row.set(j, add_product(row[j], score[i], score[j]));
    }
    if (c % 256 == 0) team.checkpoint();
  }
  return products;
}

}  // namespace fastreg
