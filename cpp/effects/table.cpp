#include "effects/table.hpp"

#include <stdexcept>

namespace fastreg {

Levels::Levels(std::vector<std::int64_t> sizes) : sizes_(std::move(sizes)), firsts_(sizes_.size()) {
  const auto is_wrong = [](std::int64_t size) { return size < 0 || size > INT32_MAX; };
  if (sizes_.empty() || effects() > kMaxEffects || std::ranges::any_of(sizes_, is_wrong)) {
    throw std::invalid_argument("the numbers of effects or levels are out of range");
  }
  lead_ = static_cast<int>(std::ranges::max_element(sizes_) - sizes_.begin());
  total_ = leading();
  for (int k = 0; k + 1 < effects(); ++k) firsts_[other(k)] = total_, total_ += size(other(k));
  if (total_ > INT32_MAX) throw std::overflow_error("The effects have over 2^31 levels.");
}

void subtract_products(const Table& a, const Table& b, std::int64_t first, Triangle& sums,
                       Team& team) {
  constexpr std::int64_t kRunRows = 1024;  // short runs keep each sum's rounding small
  const int workers = a.rows() < 16 * kRunRows ? 1 : team.workers(a.groups());
  team.run(a.groups(), workers, [&](std::int64_t task, int) {
    const int g = a.groups() - 1 - static_cast<int>(task);
    Table totals(kQuad, (g + 1) * kQuad);
    for (std::int64_t row = 0; row < a.rows(); row += kRunRows) {
      team.checkpoint();
      for (int h = 0; h <= g; ++h) {
        level_kernels().products(a.group(g) + row, b.group(h) + first + row,
                                 std::min(kRunRows, a.rows() - row), totals.group(h));
      }
    }
    for (int i = g * kQuad; i < std::min(a.width(), (g + 1) * kQuad); ++i) {
      for (int j = 0; j <= i; ++j) sums.row(i).set(j, sums.row(i)[j] - totals.at(i % kQuad, j));
    }
  });
}

}  // namespace fastreg
