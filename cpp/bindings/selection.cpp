// Choosing predictors from the sums. Python sees sweeps as immutable.
#include "bindings/penalties.hpp"
#include "solve/subsets.hpp"

namespace fastreg::bindings {
namespace {

using namespace pybind11::literals;
using Columns = std::vector<int>;

void check_columns(const Sweep& sweep, Columns columns, bool in_model) {
  std::sort(columns.begin(), columns.end());
  const auto suits = [&](int j) {
    return j > 0 && j < sweep.response() && sweep.has(j) == in_model;
  };
  if (!std::all_of(columns.begin(), columns.end(), suits) ||
      std::adjacent_find(columns.begin(), columns.end()) != columns.end()) {
    throw py::value_error("only distinct predictors can move, and only to where they are not");
  }
}

Change checked_change(const Sweep& sweep, Columns added, Columns dropped) {
  check_columns(sweep, added, false), check_columns(sweep, dropped, true);
  return {std::move(added), std::move(dropped)};
}

py::tuple trials(const Sweep& sweep, std::vector<std::pair<Columns, Columns>> moves) {
  std::vector<Change> changes;
  for (auto& [added, dropped] : moves) {
    changes.push_back(checked_change(sweep, std::move(added), std::move(dropped)));
  }
  auto results = without_gil(1, [&](Team& team) { return sweep.trials(changes, team); });
  for (Trial& each : results) {
    each.ss_residual = sweep.share(each.ss_residual), each.gain = sweep.share(each.gain);
  }
  const auto field = [&]<class T>(T Trial::* member) {
    std::vector<T> values;
    for (const Trial& trial : results) values.push_back(trial.*member);
    return to_array(values);
  };
  return py::make_tuple(field(&Trial::rank), field(&Trial::ss_residual), field(&Trial::gain),
                        field(&Trial::tolerance), field(&Trial::sign));
}

std::optional<std::vector<TermSet>> subsets(const Sweep& empty, const std::vector<Columns>& columns,
                                            const std::vector<TermSet>& needs, int max_size,
                                            double most_work) {
  if (columns.size() > kMostTerms || needs.size() != columns.size() || max_size < 0 ||
      max_size > std::ssize(columns)) {
    throw py::value_error("too many terms, or needs and max_size do not suit them");
  }
  std::vector<Candidate> terms;
  Columns all;
  for (std::size_t t = 0; t < columns.size(); ++t) {
    terms.push_back({columns[t], needs[t]});
    all.insert(all.end(), columns[t].begin(), columns[t].end());
  }
  check_columns(empty, all, false);
  return without_gil(
      1, [&](Team& team) { return best_subsets(empty, terms, max_size, most_work, team); });
}

}  // namespace

void bind_selection(py::module_ module) {
  module.attr("TIE") = kTie;
  py::class_<Sweep>(module, "Sweep")
      .def(py::init([](const Moments& moments, bool intercept) {
             return without_gil(1, [&](Team&) { return Sweep(moments, intercept); });
           }),
           "moments"_a, "intercept"_a)
      .def_property_readonly("rank", [](const Sweep& self) { return self.rank(); })
      .def_property_readonly("left",
                             [](const Sweep& self) { return self.share(self.ss_residual()); })
      .def(
          "goodness",
          [](const Sweep& self, int rank, double left) {
            require(rank >= 0, "bad rank");
            return self.goodness(rank, left);
          },
          "rank"_a, "left"_a)
      .def("slopes", [](const Sweep& self) { return slopes_array(self.slopes()); })
      .def("lengths", [](const Sweep& self) { return to_array(self.lengths()); })
      .def(
          "changed",
          [](const Sweep& self, Columns added, Columns dropped) {
            const Change change = checked_change(self, std::move(added), std::move(dropped));
            return without_gil(1, [&](Team& team) { return self.changed(change, team); });
          },
          "added"_a, "dropped"_a)
      .def("trials", &trials, "changes"_a)
      .def("best_subsets", &subsets, "columns"_a, "needs"_a, "max_size"_a, "most_work"_a);
}

}  // namespace fastreg::bindings
