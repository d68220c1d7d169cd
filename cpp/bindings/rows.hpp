// What the bindings of `_core.rows` share.
#pragma once

#include "bindings/effects.hpp"
#include "rows/evaluator.hpp"

namespace fastreg::bindings {

// A symmetric matrix, of shape (2, entries): the high and low parts of its lower triangle.
using Packed = Array<double>;

inline Triangle unpack(const Packed& packed, int size) {
  require(size >= 0 && size <= kMaxWidth, "the size is out of range");
  Triangle matrix(size);
  require(packed.ndim() == 2 && packed.shape(0) == 2 &&
              std::size_t(packed.shape(1)) == matrix.entries().size(),
          "the matrix has the wrong size");
  std::copy_n(packed.data(), packed.size(), matrix.entries().data().hi);
  return matrix;
}

inline Triangle unpack(const Packed& packed, const Solution& solution) {
  return unpack(packed, solution.width() - 1);
}

inline Packed pack(const Triangle& matrix) {
  return Packed({std::size_t{2}, matrix.entries().size()}, matrix.entries().data().hi);
}

// Effects, the table's column for each of the solution's, and the rows' levels of each effect.
using GivenAbsorption = std::optional<std::tuple<py::object, std::vector<int>, LevelCodes>>;
// A column of the solution, and the rows of its first stage.
using GivenStages = std::vector<std::pair<int, py::object>>;

struct HeldRows {
  HeldRows(const Solution& solution, const py::handle& given, std::vector<int> sources,
           const std::vector<int>& unseen, GivenAbsorption absorption, GivenStages stages);

  const ModelRows& with_response() const {
    require(model.has_response(), "the rows have no response");
    return model;
  }

  HeldMatrix matrix;
  GivenAbsorption absorption;
  GivenStages stages;
  ModelRows model;
};

// Plain structs travel between the processes of a cluster as their bytes.
template <class T>
py::bytes to_bytes(const T* values, std::size_t count) {
  return {reinterpret_cast<const char*>(values), count * sizeof(T)};
}

template <class T>
std::vector<T> from_bytes(const py::handle& object) {
  const auto bytes = object.cast<std::string_view>();
  require(bytes.size() % sizeof(T) == 0, "the state is damaged");
  std::vector<T> values(bytes.size() / sizeof(T));
  std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(values.data()));
  return values;
}

template <class T>
T one_from_bytes(const py::handle& object) {
  const std::vector<T> values = from_bytes<T>(object);
  require(values.size() == 1, "the state is damaged");
  return values[0];
}

void bind_meats(py::module_& module);
void bind_covariances(py::module_& module);

}  // namespace fastreg::bindings
