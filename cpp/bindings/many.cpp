// Groups, windows and several responses.
#include "bindings/common.hpp"
#include "many/fit_table.hpp"
#include "many/grouped.hpp"
#include "many/responses.hpp"
#include "many/rolling.hpp"
#include "many/sparse.hpp"
#include "state/serialise.hpp"

namespace fastreg::bindings {
namespace {

using namespace pybind11::literals;

template <class T>
std::span<const T> span_of(const Array<T>& array) {
  require(array.ndim() == 1 && array.size() <= INT32_MAX, "expected a vector of under 2^31 items");
  return {array.data(), static_cast<std::size_t>(array.size())};
}

template <class Values>
bool all_within(const Values& values, std::int64_t least, std::int64_t stop) {
  return std::ranges::all_of(values, [&](auto value) { return least <= value && value < stop; });
}

bool distinct_below(const std::vector<std::int64_t>& values, std::size_t stop) {
  std::vector<char> taken(stop);
  return all_within(values, 0, std::ssize(taken)) &&
         std::ranges::none_of(values, [&](std::int64_t value) { return taken[value]++; });
}

// Of a Python `Coefficients` with so many of them, for states of this width.
Arrangement arrangement_of(const py::object& coefficients, py::ssize_t count, bool intercept,
                           int width) {
  Arrangement found{coefficients.attr("columns").cast<std::vector<int>>(),
                    coefficients.attr("places").cast<std::vector<int>>(),
                    coefficients.attr("is_level").cast<std::vector<bool>>(),
                    checked_monomials(coefficients.attr("monomials").cast<Monomials>(), width)};
  const auto& [columns, places, is_level, monomials] = found;
  require(columns.size() >= 2 && columns.size() == places.size() + 2 - intercept &&
              std::ssize(places) <= count && std::ssize(is_level) == width && columns[0] == 0 &&
              all_within(columns, 0, width) && all_within(places, 0, count),
          "bad arrangement");
  return found;
}

// Runs `fill(table, team)` on a new table for a Python `Coefficients`, and returns its arrays.
template <class Fill>
py::tuple filled_table(std::int64_t fits, const py::object& coefficients, int width, int threads,
                       Fill fill) {
  const auto count = static_cast<py::ssize_t>(py::len(coefficients.attr("names")));
  const bool intercept = coefficients.attr("intercept").cast<bool>();
  require(count > 0 && count < kMaxWidth, "bad number of coefficients");
  Arrangement arrangement = arrangement_of(coefficients, count, intercept, width);

  const std::vector<py::ssize_t> shape{static_cast<py::ssize_t>(fits), count};
  Array<double> params(shape), errors(shape), r_squared(fits), residual_sd(fits);
  Array<std::int64_t> observations(fits), df_residual(fits);
  Array<std::uint8_t> status(fits);
  FitTable table({fits, static_cast<int>(count), params.mutable_data(), errors.mutable_data(),
                  r_squared.mutable_data(), residual_sd.mutable_data(), observations.mutable_data(),
                  df_residual.mutable_data(), reinterpret_cast<Status*>(status.mutable_data())},
                 intercept, std::move(arrangement));
  without_gil(threads, [&](Team& team) { fill(table, team); });
  return py::make_tuple(params, errors, r_squared, residual_sd, observations, df_residual, status);
}

GroupSums sum_by(const py::handle& matrix, const Array<std::int32_t>& codes, int groups,
                 bool refuse_missing, int threads) {
  const HeldMatrix held(matrix, refuse_missing);
  const auto all = span_of(codes);
  require(codes.size() == held.view().rows, "expected a code for each row");
  require(groups >= 0 && groups <= codes.size(), "more groups than rows");
  std::int32_t largest = -1;
  for (const std::int32_t code : all) largest = std::max(largest, code);
  require(largest < groups, "a code has no group");
  return without_gil(threads,
                     [&](Team& team) { return sum_groups(held.view(), all, groups, team); });
}

void absorb(GroupSums& self, const GroupSums& other, const std::vector<std::int64_t>& places,
            const std::vector<int>& columns, int threads) {
  require(&self != &other && places.size() == other.groups.size(), "expected a place per group");
  require(distinct_below(places, self.groups.size() + places.size()), "bad places");
  require(std::ssize(columns) >= self.width && columns.size() <= kMaxWidth && columns[0] == 0 &&
              all_within(columns, -1, other.width),
          "columns must start with the constant, and exist or be -1");
  without_gil(threads, [&](Team& team) { self.absorb(other, places, columns, team); });
}

py::tuple fit_groups(const GroupSums& self, const py::object& coefficients, int threads) {
  return filled_table(std::ssize(self.groups), coefficients, self.width, threads,
                      [&](FitTable& table, Team& team) { table.fit_all(self.groups, team); });
}

using Pickled = std::pair<int, py::bytes>;

Pickled pickled(const GroupSums& self) {
  std::string bytes;
  for (const Moments& moments : self.groups) write_moments(moments, bytes);
  return {self.width, py::bytes(bytes)};
}

GroupSums unpickled(const Pickled& state) {
  GroupSums sums{state.first, {}};
  require(sums.width >= 1 && sums.width <= kMaxWidth, "bad width");
  for (std::string_view rest = state.second; !rest.empty();) {
    require(sums.groups.emplace_back(read_moments(rest)).width() == sums.width, "bad width");
  }
  return sums;
}

// Each of `states` ends with some responses, whose rows in the table `rows` lists.
py::tuple fit_multi(const py::tuple& states, const std::vector<std::vector<std::int64_t>>& rows,
                    const py::object& coefficients, int threads) {
  require(states.size() == rows.size(), "expected rows for each state");
  std::vector<ResponseSet> sets;
  std::vector<std::int64_t> all_rows;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    sets.push_back({states[i].cast<const Moments&>(), rows[i]});
    all_rows.insert(all_rows.end(), rows[i].begin(), rows[i].end());
  }
  require(distinct_below(all_rows, all_rows.size()), "each row needs one response");
  const int width = static_cast<int>(py::len(coefficients.attr("columns")));
  return filled_table(std::ssize(all_rows), coefficients, width, threads,
                      [&](FitTable& table, Team& team) {
                        const int predictors = table.arrays().coefficients + !table.intercept();
                        for (const ResponseSet& set : sets) {
                          require(set.sums.width() == predictors + std::ssize(set.rows),
                                  "a state has the wrong width");
                        }
                        fit_responses(sets, table, team);
                      });
}

std::optional<Moments> sum_compressed(const Array<std::int64_t>& starts,
                                      const Array<std::int32_t>& columns,
                                      const Array<double>& values, const Array<double>& weights,
                                      const std::vector<bool>& is_float32) {
  const SparseRows matrix{span_of(starts), span_of(columns), span_of(values), span_of(weights),
                          is_float32};
  require(starts.size() > 0 && columns.size() == values.size() && is_float32.size() < kMaxWidth &&
              (weights.size() == 0 || weights.size() == matrix.rows()) &&
              std::ranges::is_sorted(matrix.starts) &&
              all_within(matrix.starts, 0, values.size() + 1) &&
              all_within(matrix.columns, 0, std::ssize(is_float32)),
          "expected compressed rows");
  for (std::int64_t row = 0; row < matrix.rows(); ++row) {
    const auto own = matrix.columns.first(matrix.starts[row + 1]).subspan(matrix.starts[row]);
    require(std::ranges::adjacent_find(own, std::greater_equal()) == own.end(),
            "a row's columns must rise");
  }
  return without_gil(1, [&](Team& team) { return sum_sparse(matrix, team); });
}

py::tuple fit_rolling(const py::handle& matrix, std::int64_t length, std::int64_t first_row,
                      std::int64_t least_observations, const py::object& coefficients,
                      int threads) {
  const HeldMatrix held(matrix, false);
  require(length > 0, "the window is empty");
  return filled_table(held.view().rows, coefficients, held.view().width(), threads,
                      [&](FitTable& table, Team& team) {
                        fit_windows(held.view(), {length, first_row, least_observations}, table,
                                    team);
                      });
}

}  // namespace

void bind_many(py::module_ module) {
  py::class_<GroupSums>(module, "GroupSums")
      .def("seen", [](const GroupSums& self) { return self.seen(); })
      .def(
          "group", [](const GroupSums& self, std::size_t place) { return self.groups.at(place); },
          "place"_a)
      .def("absorb", absorb, "other"_a, "places"_a, "columns"_a, "threads"_a)
      .def("fit", fit_groups, "coefficients"_a, "threads"_a)
      .def(py::pickle(&pickled, &unpickled));
  module.def("sum_by", sum_by, "matrix"_a, "codes"_a, "groups"_a, "refuse_missing"_a, "threads"_a);
  module.def("sum_sparse", sum_compressed, "starts"_a, "columns"_a, "values"_a, "weights"_a,
             "is_float32"_a);
  module.def("fit_multi", fit_multi, "states"_a, "rows"_a, "coefficients"_a, "threads"_a);
  module.def("fit_rolling", fit_rolling, "matrix"_a, "length"_a, "first_row"_a,
             "least_observations"_a, "coefficients"_a, "threads"_a);
}

}  // namespace fastreg::bindings
