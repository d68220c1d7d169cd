// Gathering a shuffled group's rows would miss the cache for every value. Here the rows are read in
// order into buckets of neighbouring groups, whose tallies fit in the cache while a full bucket is
// added to them. A bucket has one thread, so the sums do not depend on the number of threads.
#include "many/tallies.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

#include "core/precision.hpp"
#include "sums/block.hpp"
#include "sums/shift_scale.hpp"
#include "sums/summer.hpp"

namespace fastreg {
namespace {

constexpr int kMostColumns = 8, kMostThreads = 16, kFewestGroups = 256;
constexpr std::size_t kMostDoubles = 1 << 23;
constexpr int kMostBucketBits = 9, kRowsPerGroupInBucket = 8;
// Keeps the buckets' ends from falling into the same sets of the cache.
constexpr int kStagger = 18;

// Wider vectors than four would be mostly padding, and the tallies twice the size.
const Kernel& narrow_kernel() { return kernel().lanes <= 4 ? kernel() : *available_kernels()[1]; }

class Tallies {
 public:
  Tallies(const MatrixView& matrix, std::size_t groups)
      : matrix_(matrix),
        shape_(static_cast<int>(matrix.dense.size())),
        memory_(static_cast<int>(groups * shape_.size() / kPanelStride + 1)),
        counts_(groups),
        bucket_bits_(std::min(static_cast<int>(std::bit_width(groups)) - 6, kMostBucketBits)),
        capacity_((kRowsPerGroupInBucket << bucket_bits_) + kBlockRows + kStagger),
        buckets_(static_cast<int>((groups - 1) >> bucket_bits_) + 1),
        rows_(new double[buckets_ * capacity_ * shape_.padded]),
        codes_(buckets_ * capacity_) {}

  // Adds the rows of one of `parts` shares of the buckets. False if they do not suit.
  bool add_part(std::span<const std::int32_t> codes, int part, int parts, Team& team) {
    Block block(matrix_);
    std::vector<int> filled(buckets_);
    std::int64_t index[kBlockRows];
    std::int32_t own_codes[kBlockRows];
    const int bits = bucket_bits_;
    // A share is two long runs of buckets. So it has long runs of rows where the groups take turns,
    // and not all of the early groups, which tend to be the large ones.
    std::vector<int> own_buckets;
    std::vector<char> is_own(1 + buckets_);  // the first is for the code -1
    for (int bucket = 0; bucket < buckets_; ++bucket) {
      if (bucket * 2 * parts / buckets_ % parts != part) continue;
      own_buckets.push_back(bucket), is_own[1 + bucket] = 1;
    }
    for (std::size_t i = 0, blocks = 0; i < codes.size(); ++blocks) {
      int count = 0;
      for (; count < kBlockRows && i < codes.size(); ++i) {
        index[count] = static_cast<std::int64_t>(i);
        count += is_own[1 + (std::max(codes[i], -1) >> bits)];
      }
      if (count == 0) break;
      for (int r = 0; r < count; ++r) own_codes[r] = codes[index[r]];
      const bool adjoin = index[count - 1] - index[0] == count - 1;
      block.load(adjoin ? RowSpan{index[0], count} : RowSpan{0, count, index});
      if (needs_more_than_doubles(block)) return false;
      put_in_buckets(block, own_codes, filled.data());
      for (const int bucket : own_buckets) {
        if (filled[bucket] > capacity_ - kBlockRows)
          drain(bucket, std::exchange(filled[bucket], 0));
      }
      if (blocks % 256 == 0) team.checkpoint();
    }
    for (const int bucket : own_buckets) drain(bucket, filled[bucket]);
    return true;
  }

  // Nothing where a column's size needs scaling, or its first value was an outlier.
  std::optional<Moments> moments_of(std::size_t group) const {
    Moments moments(matrix_.width());
    moments.count = counts_[group].used, moments.dropped = counts_[group].dropped;
    if (moments.count == 0) return moments;
    const double count = static_cast<double>(moments.count);
    moments.sums.row(0).set(0, {count});
    moments.columns[0].min = moments.columns[0].max = {1};
    for (int j = 0; j < shape_.columns; ++j) {
      const auto item = [&](int row) { return tally(group)[row * shape_.padded + j]; };
      const DDSpan sums = moments.sums.row(j + 1);
      for (int i = 0; i <= j + 1; ++i) {
        sums.set(i, {item(TallyShape::kSums + 2 * i), item(TallyShape::kSums + 2 * i + 1)});
      }
      const ShiftScale frame{0, item(TallyShape::kShift)};
      const Range range{item(TallyShape::kMin), item(TallyShape::kMax), true};
      const double sum = sums.hi[0], square = sums.hi[j + 1];
      if (!ShiftScale::is_ordinary(frame.size_of(range)) ||
          sum * sum > (1 - 0x1p-10) * count * square) {
        return std::nullopt;
      }
      const Precision precision = precision_of(matrix_.dense[j].type);
      const bool whole =
          item(TallyShape::kFraction) == 0 && magnitude(range) <= precision.largest_whole;
      moments.columns[j + 1] = {{frame.shift},
                                0,
                                whole ? 0 : precision.epsilon,
                                0x1p-106 * (16 + count) * square,
                                {range.min},
                                {range.max}};
    }
    convert_dates(matrix_, moments);
    return moments;
  }

 private:
  struct Counts {
    std::uint32_t used = 0, dropped = 0;
  };

  double* tally(std::size_t group) const { return memory_[0] + group * shape_.size(); }

  bool needs_more_than_doubles(const Block& block) const {
    for (int j = 1; j <= shape_.columns; ++j) {
      const Block::Slot& slot = block.slot(j);
      const bool is_large = slot.origin != 0 || magnitude(slot.range) >= 0x1p53;
      if (slot.has_low || (is_large && !is_float(slot.view.type))) return true;
    }
    return false;
  }

  // The places are found and fetched first, so that no store waits for memory.
  void put_in_buckets(const Block& block, const std::int32_t* codes, int* filled) {
    const int count = block.rows(), bits = bucket_bits_, capacity = capacity_,
              padded = shape_.padded;
    double* const rows = rows_.get();
    std::int32_t* const kept_codes = codes_.data();
    int places[kBlockRows];
    for (int r = 0; r < count; ++r) {
      const int bucket = codes[r] >> bits, place = bucket * capacity + filled[bucket]++;
      prefetch_line(rows + place * padded), prefetch_line(kept_codes + place);
      places[r] = place;
    }
    for (int r = 0; r < count; ++r) kept_codes[places[r]] = codes[r];
    for (int j = 0; j < padded; ++j) {
      const double* const column = block[j < shape_.columns ? j + 1 : 0];
      for (int r = 0; r < count; ++r) rows[places[r] * padded + j] = column[r];
    }
  }

  void drain(int bucket, int count) {
    double* const rows = &rows_[bucket * capacity_ * shape_.padded];
    std::int32_t* const codes = &codes_[bucket * capacity_];
    for (int r = 0; r < count; ++r) {
      double* const row = rows + r * shape_.padded;
      if (std::isnan(row[0])) {
        ++counts_[std::exchange(codes[r], -1)].dropped;
      } else if (counts_[codes[r]].used++ == 0) {
        std::fill_n(tally(codes[r]), shape_.size(), 0.0);
        for (const int item : {TallyShape::kShift, TallyShape::kMin, TallyShape::kMax}) {
          std::copy_n(row, shape_.padded, tally(codes[r]) + item * shape_.padded);
        }
      }
    }
    add_rows_(shape_, rows, codes, count, tally(0));
  }

  const MatrixView& matrix_;
  const TallyShape shape_;
  const decltype(LaneKernels::tally) add_rows_ = narrow_kernel().many.tally;
  Panel memory_;
  std::vector<Counts> counts_;
  const int bucket_bits_, capacity_, buckets_;
  std::unique_ptr<double[]> rows_;
  std::vector<std::int32_t> codes_;
};

// Rows that already lie group by group are read faster in place.
bool suits_tallies(const MatrixView& matrix, std::span<const std::int32_t> codes,
                   std::size_t groups) {
  const int columns = static_cast<int>(matrix.dense.size());
  return matrix.cells.empty() && !matrix.weights && !matrix.counts && columns > 0 &&
         columns <= kMostColumns && groups >= kFewestGroups &&
         groups * TallyShape(columns).size() <= std::min(kMostDoubles, 64 * codes.size()) &&
         !std::ranges::is_sorted(codes);
}

}  // namespace

void tally_groups(const MatrixView& matrix, std::span<const std::int32_t> codes,
                  std::span<Moments> groups, Team& team) {
  if (!suits_tallies(matrix, codes, groups.size())) return;
  Tallies tallies(matrix, groups.size());
  const int parts = team.workers(std::min<std::int64_t>(std::ssize(codes) >> 14, kMostThreads));
  std::atomic<bool> complete = true;
  team.run(parts, [&](std::int64_t part, int) {
    try {
      if (!tallies.add_part(codes, static_cast<int>(part), parts, team)) complete = false;
    } catch (const BadValue&) {
      complete = false;  // which one came first here depends on the number of threads
    }
  });
  if (!complete) return;
  team.run(parts, [&](std::int64_t part, int) {
    for (std::size_t g = groups.size() * part / parts; g < groups.size() * (part + 1) / parts;
         ++g) {
      if (auto moments = tallies.moments_of(g)) groups[g] = std::move(*moments);
    }
  });
}

}  // namespace fastreg
