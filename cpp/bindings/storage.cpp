// States to and from bytes, and stored fits solved again.
#include "bindings/common.hpp"
#include "solve/restore.hpp"
#include "state/serialise.hpp"

namespace fastreg::bindings {
namespace {

py::bytes to_bytes(const Moments& moments) {
  return without_gil(1, [&](Team&) { return write_whole(moments); });
}

Moments from_bytes(const py::bytes& data) {
  const std::string_view in = data;
  return without_gil(1, [&](Team&) { return read_whole(in); });
}

// For sums of terms that were rounded to doubles first: that joins the bound on their error.
Moments with_rounded_terms(Moments moments, const std::vector<std::size_t>& columns) {
  const RoundingFloor floor(moments);
  for (const std::size_t j : columns) {
    ColumnState& column = moments.columns.at(j);
    const double rounding = column.epsilon ? 0x1p-52 * floor.norm(static_cast<int>(j)) : 0;
    column.noise += rounding * rounding;
  }
  return moments;
}

// As the stored format has them: two sums of squares, the coefficients and their errors.
py::array_t<double> estimates_of(const Solution& solution) {
  std::vector<double> numbers{solution.ss_regression, solution.ss_residual};
  for (const auto* part : {&solution.params, &solution.standard_errors}) {
    numbers.insert(numbers.end(), part->begin(), part->end());
  }
  return to_array(numbers);
}

Solution restored(const Moments& moments, bool intercept, const std::vector<int>& places,
                  const std::vector<double>& numbers, int threads) {
  check_places(places, moments, intercept);
  require(numbers.size() >= 2 && numbers.size() % 2 == 0,
          "the estimates do not belong to the sums");
  const auto params = numbers.begin() + 2, errors = params + (numbers.size() - 2) / 2;
  const Estimates estimates{
      {params, errors}, {errors, numbers.end()}, numbers[0], numbers[1], places};
  return without_gil(threads,
                     [&](Team& team) { return restore(moments, intercept, estimates, team); });
}

}  // namespace

void bind_storage(py::module_ module) {
  using namespace pybind11::literals;
  py::class_<Moments>(py::type::of<Moments>())
      .def(py::init(&from_bytes), "data"_a)
      .def("__bytes__", &to_bytes)
      .def("__reduce__", [](const Moments& self) {
        return py::make_tuple(py::type::of<Moments>(), py::make_tuple(to_bytes(self)));
      });
  module.def(
      "is_shifted",
      [](const Moments& moments, std::size_t j) { return moments.columns.at(j).shift.hi != 0; },
      "moments"_a, "column"_a);
  module.def("with_rounded_terms", with_rounded_terms, "moments"_a, "columns"_a);
  module.def("estimates", estimates_of, "solution"_a);
  module.def("restore", restored, "moments"_a, "intercept"_a, "places"_a, "estimates"_a,
             "threads"_a);
}

}  // namespace fastreg::bindings
