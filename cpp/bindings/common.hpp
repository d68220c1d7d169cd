// What every binding needs: arguments checked and seen in place, and work without the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <deque>
#include <vector>

#include "core/column_view.hpp"
#include "core/team.hpp"
#include "state/moments.hpp"

namespace fastreg::bindings {

namespace py = pybind11;

// Contiguous and aligned; other input is converted.
template <class T>
using Array = py::array_t<T, int{py::array::c_style} | py::detail::npy_api::NPY_ARRAY_ALIGNED_>;

inline void require(bool holds, const char* otherwise) {
  if (!holds) throw py::value_error(otherwise);
}

// A Python `Matrix`, whose arrays it keeps alive.
class HeldMatrix {
 public:
  HeldMatrix(const py::handle& matrix, bool refuse_missing);
  explicit HeldMatrix(const py::handle& numbers);  // of one `Numbers`
  const MatrixView& view() const { return view_; }

 private:
  std::vector<ColumnView> columns_of(const py::handle& term);
  std::vector<ColumnView> views_of(const py::object& array, const py::object& mask,
                                   double ticks_per_day);
  ColumnView computed(const py::handle& term);
  py::array hold(const py::handle& object);

  MatrixView view_;
  std::vector<py::array> held_;
  std::deque<Program> programs_;
};

// For each column, its inputs with their degrees; or none at all.
using Monomials = std::vector<std::vector<std::pair<int, int>>>;
std::vector<Monomial> checked_monomials(const Monomials& given, std::size_t width);

// Nothing, or the place of each coefficient among them all.
void check_places(std::vector<int> places, const Moments& moments, bool intercept);

// Runs `work(team)` without the GIL, on up to `threads` threads, and answers Ctrl-C.
template <class Work>
auto without_gil(int threads, Work work) {
  const py::gil_scoped_release release;
  Team team(threads, [] {
    const py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  });
  return work(team);
}

template <class T>
py::array_t<T> to_array(const std::vector<T>& values) {
  py::array_t<T> array(values.size());
  std::copy(values.begin(), values.end(), array.mutable_data());
  return array;
}

inline py::array_t<double> to_square(const std::vector<double>& values, py::ssize_t size) {
  return to_array(values).reshape({size, size});
}

void bind_sums(py::module_& module);
void bind_merging(py::module_& module);
void bind_labels(py::module_ module);
void bind_numbering(py::module_ module);
void bind_effects(py::module_ module);
void bind_storage(py::module_ module);
void bind_rows(py::module_ module);
void bind_selection(py::module_ module);
void bind_many(py::module_ module);

}  // namespace fastreg::bindings
