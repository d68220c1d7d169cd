// Groups and several responses.
#include "bindings/many.hpp"

#include <numeric>
#include <optional>

#include "many/grouped.hpp"
#include "many/responses.hpp"
#include "many/sparse.hpp"
#include "state/serialise.hpp"

namespace fastreg::bindings {
namespace {

using namespace pybind11::literals;

bool distinct_below(const std::vector<std::int64_t>& values, std::size_t stop) {
  std::vector<char> taken(stop);
  return all_within(values, 0, std::ssize(taken)) &&
         std::ranges::none_of(values, [&](std::int64_t value) { return taken[value]++; });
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

// With `meats`, `factors` has the three numbers of each group's Meat.
py::tuple fit_groups(const GroupSums& self, const py::object& coefficients, int threads,
                     const GroupSums* meats, const Array<double>& factors) {
  const auto count = std::ssize(self.groups);
  std::function<Meat(std::int64_t)> meat_of;
  if (meats) {
    require(meats->width == self.width && std::ssize(meats->groups) == count &&
                factors.size() == 3 * count,
            "expected a meat for each group");
    meat_of = [meats, data = factors.data()](std::int64_t g) {
      return Meat{meats->groups[g], data[3 * g], data[3 * g + 1], data[3 * g + 2]};
    };
  }
  return filled_table(count, coefficients, self.width, threads, [&](FitTable& table, Team& team) {
    table.fit_all(self.groups, meat_of, team);
  });
}

GroupSums blank(const GroupSums& self) {
  return {self.width, std::vector<Moments>(self.groups.size(), Moments(self.width))};
}

Moments scaled_moments(Moments moments, double factor) {
  require(factor > 0 && std::isfinite(factor) && !moments.raw, "bad factor");
  scale_weights(moments, factor);
  return moments;
}

GroupSums scaled_groups(const GroupSums& self, double factor) {
  GroupSums result{self.width, {}};
  without_gil(1, [&](Team& team) {
    for (const Moments& each : self.groups) {
      result.groups.push_back(scaled_moments(each, factor));
      if (result.groups.size() % 64 == 0) team.checkpoint();
    }
  });
  return result;
}

// For each group: its observations, and its dropped rows.
Array<std::int64_t> counts(const GroupSums& self) {
  std::vector<std::int64_t> found;
  for (const Moments& each : self.groups) found.insert(found.end(), {each.count, each.dropped});
  return to_array(found).reshape({std::ssize(self.groups), py::ssize_t{2}});
}

Moments pooled(const GroupSums& self) {
  return without_gil(1, [&](Team& team) {
    Moments whole(self.width);
    Pacer pacer(team, self.width);
    for (const Moments& each : self.groups) whole.merge(each), pacer.step();
    return whole;
  });
}

// Whether cells are unshifted, and every other column has the rows of every group. A column
// without a flag is not used.
bool is_sound(const GroupSums& self, const std::vector<std::optional<bool>>& is_cell) {
  require(std::ssize(is_cell) == self.width, "expected a flag for each column");
  return std::ranges::all_of(self.groups, [&](const Moments& each) {
    for (int j = 0; j < self.width; ++j) {
      if ((j == 0 || is_cell[j] == true) && each.columns[j].shift.hi != 0) return false;
      if (each.count > 0 && is_cell[j] == false && !each.columns[j].seen()) return false;
    }
    return true;
  });
}

py::tuple errors_of(const Solution& solution, const Moments& products, double mass,
                    double square_mass, double scale, int threads) {
  require(products.width() == solution.width(), "expected the solution's columns");
  std::vector<int> columns(products.width());
  std::iota(columns.begin(), columns.end(), 0);
  const Errors errors = without_gil(threads, [&](Team& team) {
    return sandwich_errors(solution, {products, mass, square_mass, scale}, columns, team);
  });
  const DDArray& entries = errors.covariance.entries();
  const auto size = static_cast<py::ssize_t>(entries.size());
  Array<double> packed({py::ssize_t{2}, size});
  std::copy_n(entries.data().hi, 2 * size, packed.mutable_data());
  return py::make_tuple(packed, to_array(errors.of_params), errors.residual_sd, errors.df);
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

}  // namespace

Arrangement arrangement_of(const py::object& coefficients, int width) {
  const auto count = static_cast<py::ssize_t>(py::len(coefficients.attr("names")));
  require(count > 0 && count < kMaxWidth, "bad number of coefficients");
  Arrangement found{coefficients.attr("intercept").cast<bool>(),
                    coefficients.attr("columns").cast<std::vector<int>>(),
                    coefficients.attr("places").cast<std::vector<int>>(),
                    coefficients.attr("is_level").cast<std::vector<bool>>(),
                    checked_monomials(coefficients.attr("monomials").cast<Monomials>(), width)};
  const auto& [intercept, columns, places, is_level, monomials] = found;
  require(columns.size() >= 2 && columns.size() == places.size() + 2 - intercept &&
              std::ssize(places) <= count && std::ssize(is_level) == width && columns[0] == 0 &&
              all_within(columns, 0, width) && all_within(places, 0, count),
          "bad arrangement");
  return found;
}

py::tuple filled_table(std::int64_t fits, const py::object& coefficients, int width, int threads,
                       const std::function<void(FitTable&, Team&)>& fill) {
  Arrangement arrangement = arrangement_of(coefficients, width);
  const auto count = static_cast<py::ssize_t>(py::len(coefficients.attr("names")));
  const auto rows = static_cast<py::ssize_t>(fits);
  Array<double> params({rows, count}), errors({rows, count}), summaries({rows, kSummaryItems});
  FitTable table({fits, static_cast<int>(count), params.mutable_data(), errors.mutable_data(),
                  reinterpret_cast<FitSummary*>(summaries.mutable_data())},
                 std::move(arrangement));
  without_gil(threads, [&](Team& team) { fill(table, team); });
  const py::ssize_t size = kNoteValues + count;
  const auto notes = to_array(table.notes()).reshape({std::ssize(table.notes()) / size, size});
  return py::make_tuple(params, errors, summaries, notes);
}

void bind_many(py::module_ module) {
  py::class_<GroupSums>(module, "GroupSums")
      .def("seen", [](const GroupSums& self) { return self.seen(); })
      .def(
          "group", [](const GroupSums& self, std::size_t place) { return self.groups.at(place); },
          "place"_a)
      .def("absorb", absorb, "other"_a, "places"_a, "columns"_a, "threads"_a)
      .def("fit", fit_groups, "coefficients"_a, "threads"_a, "meats"_a = nullptr,
           "factors"_a = py::tuple())
      .def("copy", [](const GroupSums& self) { return self; })
      .def("blank", blank)
      .def("scaled", scaled_groups, "factor"_a)
      .def("counts", counts)
      .def("pooled", pooled)
      .def("is_sound", is_sound, "is_cell"_a)
      .def("__bytes__", [](const GroupSums& self) { return pickled(self).second; })
      .def(py::pickle(&pickled, &unpickled));
  module.def("sum_by", sum_by, "matrix"_a, "codes"_a, "groups"_a, "refuse_missing"_a, "threads"_a);
  module.def("sum_sparse", sum_compressed, "starts"_a, "columns"_a, "values"_a, "weights"_a,
             "is_float32"_a);
  module.def("fit_multi", fit_multi, "states"_a, "rows"_a, "coefficients"_a, "threads"_a);
  module.def(
      "read_groups", [](int width, const py::bytes& data) { return unpickled({width, data}); },
      "width"_a, "data"_a);
  module.def("scaled", scaled_moments, "moments"_a, "factor"_a);
  module.def("sandwich", errors_of, "solution"_a, "products"_a, "mass"_a, "square_mass"_a,
             "scale"_a, "threads"_a);
  bind_windows(module);
  bind_second_pass(module);
}

}  // namespace fastreg::bindings
