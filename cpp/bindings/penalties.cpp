// Sums by fold, penalised fits, and the errors of slopes on other rows.
#include "bindings/penalties.hpp"

#include "penalties/folds.hpp"
#include "penalties/path.hpp"

namespace fastreg::bindings {
namespace {

using namespace pybind11::literals;

constexpr int kMostFolds = 1 << 14;

Slopes checked_slopes(const Array<double>& parts) {
  require(parts.ndim() == 2 && parts.shape(0) == 2, "expected high and low parts");
  Slopes slopes;
  for (py::ssize_t j = 0; j < parts.shape(1); ++j) {
    slopes.push_back({parts.at(0, j), parts.at(1, j)});
  }
  return slopes;
}

void check_penalties(const std::vector<double>& penalties) {
  const auto suits = [](double penalty) { return penalty >= 0 && penalty < kInfinity; };
  require(std::ranges::all_of(penalties, suits), "penalties must be finite, and 0 or more");
}

Array<std::int32_t> dealt(std::int64_t first, std::int64_t rows, int folds) {
  require(first >= 0 && first < std::int64_t{1} << 62 && rows >= 0 && rows <= 1 << 24 &&
              folds > 0 && folds <= kMostFolds,
          "the rows or the folds are out of range");
  Array<std::int32_t> codes(rows);
  deal_folds(first, folds, {codes.mutable_data(), std::size_t(rows)});
  return codes;
}

std::vector<Moments> summed(const py::handle& matrix, const Array<std::int32_t>& codes, int folds,
                            bool refuse_missing, int threads) {
  const HeldMatrix held(matrix, refuse_missing);
  require(codes.ndim() == 1 && codes.size() == held.view().rows && folds > 0 && folds <= kMostFolds,
          "expected a fold for each row");
  const std::span own(codes.data(), std::size_t(codes.size()));
  return without_gil(threads, [&](Team& team) { return sum_folds(held.view(), own, folds, team); });
}

py::list path_slopes(const Moments& moments, const PenaltyForm& form,
                     const std::vector<double>& penalties) {
  check_penalties(penalties);
  const std::vector<Slopes> found = without_gil(1, [&](Team& team) {
    PenaltyPath path(moments, form, team);
    std::vector<Slopes> all;
    for (const double penalty : penalties) all.push_back(path.slopes(penalty, team));
    return all;
  });
  py::list arrays;
  for (const Slopes& slopes : found) arrays.append(slopes_array(slopes));
  return arrays;
}

py::tuple path_errors(const std::vector<std::pair<const Moments*, const Moments*>>& splits,
                      const PenaltyForm& form, const std::vector<double>& penalties, int threads) {
  check_penalties(penalties);
  for (const auto& [training, test] : splits) require(training && test, "expected sums");
  const py::ssize_t count = std::ssize(splits), steps = std::ssize(penalties);
  std::vector<double> errors(count * steps);
  std::vector<std::int64_t> nonzero(count * steps);
  without_gil(threads, [&](Team& team) {
    team.run(count, [&](std::int64_t split, int) {
      Team alone(1, [&] { team.checkpoint(); });
      const auto& [training, test] = splits[split];
      const TestError error(*training, *test, form.intercept);
      PenaltyPath path(*training, form, alone);
      for (py::ssize_t step = 0; step < steps; ++step) {
        const Slopes slopes = path.slopes(penalties[step], alone);
        errors[split * steps + step] = error.of(slopes);
        nonzero[split * steps + step] =
            std::ranges::count_if(slopes, [](DD slope) { return slope.hi != 0; });
      }
    });
  });
  return py::make_tuple(to_array(errors).reshape({count, steps}),
                        to_array(nonzero).reshape({count, steps}));
}

void bind_slopes(py::module_& module) {
  module.def(
      "slopes_of", [](const Solution& solution) { return slopes_array(slopes_of(solution)); },
      "solution"_a);
  module.def(
      "with_slopes",
      [](const Moments& moments, bool intercept, const Array<double>& parts,
         const std::vector<int>& places) {
        check_places(places, moments, intercept);
        const Slopes slopes = checked_slopes(parts);
        return without_gil(1,
                           [&](Team&) { return with_slopes(moments, intercept, slopes, places); });
      },
      "moments"_a, "intercept"_a, "slopes"_a, "places"_a);
  py::class_<TestError>(module, "TestError")
      .def(py::init<const Moments&, Moments, bool>(), "training"_a, "test"_a, "intercept"_a)
      .def(
          "of",
          [](const TestError& self, const Array<double>& parts) {
            return self.of(checked_slopes(parts));
          },
          "slopes"_a);
}

}  // namespace

py::array_t<double> slopes_array(const Slopes& slopes) {
  py::array_t<double> parts({py::ssize_t{2}, py::ssize_t(slopes.size())});
  for (py::ssize_t j = 0; j < std::ssize(slopes); ++j) {
    parts.mutable_at(0, j) = slopes[j].hi, parts.mutable_at(1, j) = slopes[j].lo;
  }
  return parts;
}

void bind_penalties(py::module_ module) {
  py::register_local_exception<NotConverged>(module, "NotConverged", PyExc_ValueError);
  py::class_<PenaltyForm>(module, "Form")
      .def(py::init([](double l1_ratio, bool intercept, bool standardize, bool positive,
                       std::vector<bool> free) {
             require(l1_ratio >= 0 && l1_ratio <= 1, "l1_ratio must be from 0 to 1");
             return PenaltyForm{l1_ratio, intercept, standardize, positive, std::move(free)};
           }),
           "l1_ratio"_a, "intercept"_a, "standardize"_a, "positive"_a, "free"_a);
  module.def("deal", dealt, "first"_a, "rows"_a, "folds"_a);
  module.def("sum_folds", summed, "matrix"_a, "codes"_a, "folds"_a, "refuse_missing"_a,
             "threads"_a);
  module.def(
      "largest_penalty",
      [](const Moments& moments, const PenaltyForm& form) {
        return without_gil(
            1, [&](Team& team) { return PenaltyPath(moments, form, team).largest_penalty(); });
      },
      "moments"_a, "form"_a);
  module.def("path_slopes", path_slopes, "moments"_a, "form"_a, "penalties"_a);
  module.def("path_errors", path_errors, "splits"_a, "form"_a, "penalties"_a, "threads"_a);
  bind_slopes(module);
}

}  // namespace fastreg::bindings
