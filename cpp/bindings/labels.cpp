// Columns of numbers or text as codes.
#include "bindings/common.hpp"
#include "labels/codes.hpp"

namespace fastreg::bindings {
namespace {

using namespace pybind11::literals;

py::tuple of_numbers(const py::handle& numbers, int threads) {
  const HeldMatrix held(numbers);
  const MatrixView& view = held.view();
  require(view.dense.size() == 1, "expected one column");
  Array<std::int32_t> codes(view.rows);
  std::int32_t* const out = codes.mutable_data();
  const auto first_rows = without_gil(
      threads, [&](Team& team) { return encode_numbers(view.dense[0], view.rows, out, team); });
  return py::make_tuple(codes, to_array(first_rows));
}

py::tuple of_text(const py::handle& vector, int threads) {
  const py::object capsule = vector.attr("__arrow_c_stream__")();
  auto* const stream =
      static_cast<arrow::Stream*>(PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream"));
  if (!stream) throw py::error_already_set();
  arrow::Held<arrow::Schema> schema;
  require(stream->release && stream->get_schema(stream, &schema) == 0, "the stream has no schema");
  TextChunks chunks;
  std::int64_t rows = 0;
  for (;; rows += chunks.back().length) {
    require(stream->get_next(stream, &chunks.emplace_back()) == 0, "the stream failed");
    if (!chunks.back().release) break;
  }
  chunks.pop_back();

  Array<std::int32_t> codes(rows);
  std::int32_t* const out = codes.mutable_data();
  const auto levels = without_gil(
      threads, [&](Team& team) { return encode_text(schema.format, chunks, out, team); });
  return py::make_tuple(codes, py::cast(levels));
}

}  // namespace

void bind_labels(py::module_ module) {
  module.def("of_numbers", of_numbers, "numbers"_a, "threads"_a);
  module.def("of_text", of_text, "vector"_a, "threads"_a);
}

}  // namespace fastreg::bindings
