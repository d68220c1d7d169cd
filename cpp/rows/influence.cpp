#include "rows/influence.hpp"

#include <algorithm>

namespace fastreg {

void derive(Derived measure, const StandardisedRows& rows, double* out, Team& team) {
  constexpr std::int64_t kRows = 1 << 18;  // a huge page, so that threads do not wait for one
  const auto fill = [&](auto formula) {
    team.run((rows.count + kRows - 1) / kRows, [&](std::int64_t task, int) {
      const std::int64_t stop = std::min(rows.count, (task + 1) * kRows);
      for (std::int64_t r = task * kRows; r < stop; ++r) out[r] = formula(rows.z[r], rows.odds[r]);
    });
  };
  const auto rstudent = [df = rows.df](double z, double odds) {
    return std::copysign(rstudent_size(squared_rstandard(z, odds), df), z);
  };
  const double per_rank = 1.0 / std::max(rows.rank, 1);
  switch (measure) {
    case Derived::kRstandard:
      return fill([](double z, double odds) { return z * std::sqrt(inflation(odds)); });
    case Derived::kRstudent:
      return fill(rstudent);
    case Derived::kLeverage:
      return fill([](double, double odds) { return leverage(odds); });
    case Derived::kCooksDistance:
      return fill(
          [=](double z, double odds) { return squared_rstandard(z, odds) * odds * per_rank; });
    default:
      return fill([=](double z, double odds) { return rstudent(z, odds) * std::sqrt(odds); });
  }
}

}  // namespace fastreg
