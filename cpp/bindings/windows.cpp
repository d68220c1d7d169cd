// Windows: sorting their rows, and fitting them.
#include "bindings/many.hpp"
#include "many/grouped.hpp"
#include "many/rolling.hpp"

namespace fastreg::bindings {
namespace {

using namespace pybind11::literals;
using Integers = Array<std::int64_t>;

// The rows with no group come last, and have no times. `times` may be empty.
py::tuple sort_rows(const Array<std::int32_t>& codes, int groups, const Integers& times,
                    int threads) {
  const auto all = span_of(codes);
  require(groups >= 0 && all_within(all, -1, groups) && groups <= codes.size(), "bad codes");
  require(span_of(times).empty() || times.size() == codes.size(), "expected a time for each row");
  Integers order(codes.size()), sorted(times.size());
  std::int64_t *const index = order.mutable_data(), *const out = sorted.mutable_data();
  const std::int64_t* const given = times.size() ? times.data() : nullptr;
  const auto starts = without_gil(threads, [&](Team& team) {
    Partition parts(all, groups, index, team);
    for (std::int64_t row = 0, at = parts.starts.back(); at < std::ssize(all); ++row) {
      if (all[row] >= 0) continue;
      if (given) out[at] = 0;
      index[at++] = row;
    }
    if (given) sort_by_time(parts.starts, given, index, out, team);
    return std::move(parts.starts);
  });
  return py::make_tuple(order, to_array(starts), sorted);
}

WindowRule rule_of(const py::handle& rule) {
  const WindowRule found{
      rule.attr("length").cast<std::int64_t>(),    rule.attr("is_timed").cast<bool>(),
      rule.attr("halflife").cast<double>(),        rule.attr("decays_in_time").cast<bool>(),
      rule.attr("joins_ties").cast<bool>(),        rule.attr("first_row").cast<std::int64_t>(),
      rule.attr("least_nobs").cast<std::int64_t>()};
  require(found.length > 0 && found.least_observations > 0, "the window is empty");
  require(found.halflife == 0 || (found.halflife > 1e-30 && found.halflife < 1e300), "bad decay");
  return found;
}

void check(const Timeline& line, std::int64_t rows) {
  const auto& [rule, starts, times, order, observed, dropped] = line;
  require(
      !starts.empty() && starts[0] == 0 && starts.back() <= rows && std::ranges::is_sorted(starts),
      "bad starts");
  const bool needs_times = rule.is_timed || rule.decays_in_time || rule.joins_ties;
  require(!needs_times || std::ssize(times) == rows, "expected a time for each row");
  for (std::size_t g = 1; needs_times && g < starts.size(); ++g) {
    require(std::is_sorted(times.begin() + starts[g - 1], times.begin() + starts[g]), "unsorted");
  }
  require(order.empty() || (std::ssize(order) == rows && all_within(order, 0, rows)), "bad order");
  for (const auto counts : {observed, dropped}) {
    require(counts.empty() || (std::ssize(counts) == rows + 1 && counts[0] == 0 &&
                               std::ranges::is_sorted(counts)),
            "bad counts");
  }
}

py::tuple fit_rolling(const py::handle& matrix, const py::handle& rule, const Integers& starts,
                      const Integers& times, const Integers& order, const Integers& observed,
                      const Integers& dropped, const py::object& coefficients, int threads) {
  const HeldMatrix held(matrix, false);
  const Timeline timeline{rule_of(rule),  span_of(starts),   span_of(times),
                          span_of(order), span_of(observed), span_of(dropped)};
  check(timeline, held.view().rows);
  return filled_table(
      held.view().rows, coefficients, held.view().width(), threads,
      [&](FitTable& table, Team& team) { fit_windows(held.view(), timeline, table, team); });
}

}  // namespace

void bind_windows(py::module_& module) {
  module.def("sort_rows", sort_rows, "codes"_a, "groups"_a, "times"_a, "threads"_a);
  module.def("fit_rolling", fit_rolling, "matrix"_a, "rule"_a, "starts"_a, "times"_a, "order"_a,
             "observed"_a, "dropped"_a, "coefficients"_a, "threads"_a);
}

}  // namespace fastreg::bindings
