#include "effects/level_sums.hpp"

#include "sums/placing.hpp"

namespace fastreg {
namespace {

// Each of them reads all the rows, so more would gain little.
constexpr int kMostWorkers = 8;

LevelSums empty_sums(Moments moments, const Levels& levels, bool is_weighted) {
  moments.normalise(true);
  LevelSums result{levels, {}, Table(levels.total(), moments.width()), {}, {}};
  if (is_weighted) result.counts.resize(levels.total());
  // Sums without a level have no counts, and so pass for unweighted ones.
  const int unit = result.is_weighted() ? 0 : moments.columns[0].exponent;
  for (const ColumnState& column : moments.columns) {
    result.frame.shifts.push_back(column.shift);
    result.frame.exponents.push_back(column.exponent - unit);
  }
  return result;
}

// Adds the rows to one share of each effect's levels. A level's rows are thus added in their own
// order, however many shares there are.
class ShareSummer {
 public:
  ShareSummer(const MatrixView& matrix, std::span<const int> columns, LevelSums& result, int share,
              int shares)
      : result_(result),
        block_(matrix),
        high_(kQuad),
        low_(kQuad),
        in_frame_(-2 * result.frame.exponents[0]),
        shares_(result.levels.effects()) {
    const Frame& frame = result.frame;
    for (int j = 0; j < frame.width(); ++j) {
      placements_.emplace_back(matrix, columns[j], frame.shifts[j],
                               frame.exponents[0] - frame.exponents[j]);
    }
    std::fill_n(high_[0], kQuad * kPanelStride, 0.0);
    std::fill_n(low_[0], kQuad * kPanelStride, 0.0);
    for (int f = 0; f < std::ssize(shares_); ++f) {
      const std::int64_t size = result.levels.size(f);
      shares_[f].first = static_cast<std::int32_t>(size * share / shares);
      shares_[f].size = static_cast<std::uint32_t>(size * (share + 1) / shares - shares_[f].first);
    }
  }

  // Calls note(row, weight) on the rows of its leading levels.
  template <class Note>
  void add(RowSpan rows, std::span<const std::int32_t* const> codes, Note note) {
    if (!list_rows(rows, codes)) return;
    block_.restart(), block_.load(rows);
    if (!block_.unused_rows().empty()) forget_unused_rows();
    if (result_.is_weighted()) weigh(rows, codes);
    for (int g = 0; g < result_.sums.groups(); ++g) {
      for (int lane = 0; lane < kQuad; ++lane) {
        const DDSpan out{high_[lane], low_[lane]};
        if (g * kQuad + lane < std::ssize(placements_)) {
          placements_[g * kQuad + lane].place(block_, out);
        } else if (g > 0) {
          std::fill_n(out.hi, kBlockRows, 0.0), std::fill_n(out.lo, kBlockRows, 0.0);
        }
      }
      kernels_.transpose({high_[0], low_[0]}, result_.is_weighted() ? weights_ : nullptr,
                         block_.rows(), values_);
      for (int f = 0; f < std::ssize(shares_); ++f) {
        kernels_.add_rows(values_, shares_[f].rows, shares_[f].count, codes[f] + rows.first,
                          result_.sums.group(g) + result_.levels.first(f));
      }
    }
    for (const int r : shares_[result_.levels.lead()].listed()) note(rows.first + r, weights_[r]);
  }

 private:
  struct Share {
    std::span<const int> listed() const { return {rows, rows + count}; }

    std::int32_t first;
    std::uint32_t size;
    int rows[kBlockRows], count;
  };

  // Lists the rows that fall in each effect's share, without a branch. Says whether there are any.
  bool list_rows(RowSpan rows, std::span<const std::int32_t* const> codes) {
    bool any = false;
    for (int f = 0; f < std::ssize(shares_); ++f) {
      Share& share = shares_[f];
      const std::uint32_t first = share.first, size = share.size;
      int count = 0;
      for (int r = 0; r < rows.count; ++r) {
        share.rows[count] = r;
        count += static_cast<std::uint32_t>(codes[f][rows.first + r]) - first < size;
      }
      any |= (share.count = count) > 0;
    }
    return any;
  }

  void forget_unused_rows() {
    bool is_unused[kBlockRows] = {};
    for (const int r : block_.unused_rows()) is_unused[r] = true;
    for (Share& share : shares_) {
      const auto unused = [&](int r) { return is_unused[r]; };
      share.count = int(std::remove_if(share.rows, share.rows + share.count, unused) - share.rows);
    }
  }

  void weigh(RowSpan rows, std::span<const std::int32_t* const> codes) {
    const auto or_ones = [&](int slot) { return block_[slot == Block::kNoSlot ? 0 : slot]; };
    const double* const weights = or_ones(block_.weight_slot());
    const double* const counts = or_ones(block_.count_slot());
    // Rounded as in the sums of products, or what the effects explain would not cancel there.
    for (int r = 0; r < rows.count; ++r) weights_[r] = {in_frame_(weights[r]) * counts[r]};
    for (int f = 0; f < std::ssize(shares_); ++f) {
      std::int64_t* const totals = result_.counts.data() + result_.levels.first(f);
      for (const int r : shares_[f].listed()) {
        totals[codes[f][rows.first + r]] += static_cast<std::int64_t>(counts[r]);
      }
    }
  }

  LevelSums& result_;
  const LevelKernels& kernels_ = level_kernels();
  Block block_;
  Panel high_, low_;
  PowerOfTwo in_frame_;
  std::vector<Placement> placements_;
  std::vector<Share> shares_;
  DD weights_[kBlockRows];
  alignas(64) DDQuad values_[kBlockRows];
};

// Adds one group of a piece's columns to the whole, whose frame and level numbers differ.
void add_piece(const LevelPiece& piece, int group, LevelSums& whole, Team& team) {
  const LevelSums& own = *piece.sums;
  const std::vector<int>&from = own.frame.exponents, &to = whole.frame.exponents;
  struct Change {
    int source, target;
    PowerOfTwo scale;
    DD move;
  };
  std::vector<Change> changes;
  for (int j = group * kQuad; j < std::min(whole.frame.width(), (group + 1) * kQuad); ++j) {
    if (const int i = piece.columns[j]; i >= 0) {
      const DD move = own.frame.shifts[i] - whole.frame.shifts[j];
      changes.push_back({i, j, PowerOfTwo(from[i] + from[0] - to[j] - to[0]),
                         times_power_of_two(move, 2 * from[0] - to[j] - to[0])});
    }
  }
  for (int f = 0; f < own.levels.effects(); ++f) {
    for (std::int64_t level = 0; level < own.levels.size(f); ++level) {
      if (level % (1 << 16) == 0) team.checkpoint();
      const auto row = own.levels.first(f) + level;
      const auto target = whole.levels.first(f) + piece.codes[f][level];
      for (const Change& change : changes) {
        DD value = change.scale(own.sums.at(row, change.source));
        if (change.move.hi != 0) value = add_product(value, change.move, own.sums.at(row, 0));
        whole.sums.add(target, change.target, value);
      }
      if (group == 0 && whole.is_weighted()) {
        whole.counts[target] = add_counts(whole.counts[target], own.count(row));
      }
    }
  }
}

}  // namespace

std::int64_t LevelSums::bytes() const {
  const auto of = [](const auto& values) { return std::ssize(values) * sizeof values[0]; };
  return sums.rows() * sums.groups() * sizeof(DDQuad) + of(counts) + of(combinations.starts) +
         of(combinations.others) + of(combinations.counts) + of(combinations.weights);
}

LevelSums sum_by_level(const MatrixView& matrix, const Moments& moments,
                       std::span<const int> columns, const Levels& levels,
                       std::span<const std::int32_t* const> codes, Team& team) {
  const bool is_weighted = matrix.weights || matrix.counts, has_pairs = levels.effects() > 1;
  LevelSums result = empty_sums(moments, levels, is_weighted);
  LargeArray<std::uint8_t> is_used(has_pairs ? matrix.rows : 0);
  LargeArray<DD> weights(has_pairs && is_weighted ? matrix.rows : 0);
  const int shares = team.workers(std::min<std::int64_t>(matrix.rows / 50'000 + 1, kMostWorkers));
  team.run(shares, [&](std::int64_t share, int) {
    ShareSummer summer(matrix, columns, result, static_cast<int>(share), shares);
    Pacer pacer(team, moments.width());
    for (std::int64_t row = 0; row < matrix.rows; row += kBlockRows, pacer.step()) {
      summer.add(RowSpan{0, matrix.rows}.part(row, kBlockRows), codes, [&](auto at, DD weight) {
        if (has_pairs) is_used[at] = 1;
        if (has_pairs && is_weighted) weights[at] = weight;
      });
    }
  });
  const auto rows = [&](std::int64_t first, std::int64_t stop, auto visit) {
    std::int32_t own[kMaxEffects];
    const int effects = levels.effects();
    const std::int32_t* const leads = codes[levels.lead()];
    for (std::int64_t row = 0, count = matrix.rows; row < count; ++row) {
      if (leads[row] < first || leads[row] >= stop) continue;
      std::int32_t signs = 0;  // negative if any level is missing
      for (int f = 0; f < effects; ++f) signs |= own[f] = codes[f][row];
      if (is_used[row] && signs >= 0) visit(own, is_weighted ? weights[row] : DD{1});
    }
  };
  result.combinations = Combinations::of(levels, is_weighted, rows, shares, team);
  return result;
}

LevelSums merge_levels(std::span<const LevelPiece> pieces, const Moments& moments,
                       const Levels& levels, Team& team) {
  const bool is_weighted =
      std::ranges::any_of(pieces, [](auto& piece) { return piece.sums->is_weighted(); });
  LevelSums result = empty_sums(moments, levels, is_weighted);
  const auto all = [&](std::int64_t, std::int64_t, auto visit) {
    std::int32_t renumbered[kMaxEffects];
    for (const LevelPiece& piece : pieces) {
      const PowerOfTwo scale(2 * (piece.sums->frame.exponents[0] - result.frame.exponents[0]));
      piece.sums->combinations.for_each(piece.sums->levels, [&](auto own, DD weight) {
        for (int f = 0; f < levels.effects(); ++f) renumbered[f] = piece.codes[f][own[f]];
        visit(renumbered, scale(weight));
      });
    }
  };
  const int tasks = result.sums.groups() + 1;
  team.run(tasks, levels.total() < 1 << 14 ? 1 : team.workers(tasks), [&](std::int64_t task, int) {
    Team alone(1, [&] { team.checkpoint(); });
    if (task == 0) {
      result.combinations = Combinations::of(levels, is_weighted, all, 1, alone);
    } else {
      for (const LevelPiece& piece : pieces) add_piece(piece, int(task) - 1, result, team);
    }
  });
  return result;
}

}  // namespace fastreg
