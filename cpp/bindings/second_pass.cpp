// Rows under their own fit among many.
#include "many/second_pass.hpp"

#include "bindings/many.hpp"

namespace fastreg::bindings {
namespace {

using namespace pybind11::literals;
using Codes = Array<std::int32_t>;

bool has_shape(const py::array& array, py::ssize_t rows, py::ssize_t columns) {
  return array.ndim() == 2 && array.shape(0) == rows && array.shape(1) == columns;
}

Array<double> predict(const py::handle& matrix, const std::vector<int>& places,
                      const Array<std::int64_t>& fits, const Array<double>& params,
                      const Array<double>& summaries, const Array<double>& notes, int threads) {
  const HeldMatrix held(matrix, false);
  require(params.ndim() == 2 && notes.ndim() == 2 && params.shape(1) < kMaxWidth,
          "expected tables");
  const py::ssize_t count = params.shape(0), size = params.shape(1);
  require(has_shape(summaries, count, kSummaryItems) && notes.shape(1) == kNoteValues + size,
          "the tables differ in shape");
  const FittedRows rows{held.view(), places, span_of(fits)};
  require(std::ssize(places) == rows.matrix.width() && all_within(places, rows.kResponse, size),
          "expected a place for each column");
  require(fits.size() == rows.matrix.rows && all_within(rows.fits, -1, count),
          "expected a fit for each row");
  const FitArrays arrays{count, static_cast<int>(size), const_cast<double*>(params.data()), nullptr,
                         reinterpret_cast<FitSummary*>(const_cast<double*>(summaries.data()))};
  const std::span<const double> records(notes.data(), notes.size());
  Array<double> found(fits.size());
  double* const out = found.mutable_data();
  without_gil(threads, [&](Team& team) { predict_rows(rows, arrays, records, out, team); });
  return found;
}

GroupedRows checked(const GroupSums& sums, const HeldMatrix& held, const std::vector<int>& columns,
                    const Codes& codes, const Array<double>& values) {
  const GroupedRows rows{held.view(), columns, span_of(codes), sums};
  require(std::ssize(columns) == rows.matrix.width() && all_within(columns, -1, sums.width),
          "expected a place for each column");
  require(codes.size() == rows.matrix.rows && values.size() == codes.size() &&
              all_within(rows.codes, -1, std::ssize(sums.groups)),
          "expected a group and a value for each row");
  return rows;
}

Array<double> rests(const GroupSums& sums, const py::object& coefficients, const py::handle& matrix,
                    const std::vector<int>& columns, const Codes& codes,
                    const Array<double>& weights, int threads) {
  const HeldMatrix held(matrix, false);
  const GroupedRows rows = checked(sums, held, columns, codes, weights);
  const Arrangement arrangement = arrangement_of(coefficients, sums.width);
  Array<double> found(codes.size());
  double* const out = found.mutable_data();
  without_gil(threads,
              [&](Team& team) { find_rests(rows, arrangement, weights.data(), out, team); });
  return found;
}

void score(const GroupSums& sums, const py::handle& matrix, const std::vector<int>& columns,
           const Codes& codes, const Codes& clusters, const Array<double>& multipliers,
           Array<double>& scores) {
  const HeldMatrix held(matrix, false);
  const GroupedRows rows = checked(sums, held, columns, codes, multipliers);
  require(scores.ndim() == 2 && scores.shape(1) == 2 * sums.width && scores.writeable() &&
              clusters.size() == codes.size() && all_within(span_of(clusters), -1, scores.shape(0)),
          "expected a score for each cluster");
  double* const out = scores.mutable_data();
  without_gil(
      1, [&](Team& team) { add_scores(rows, clusters.data(), multipliers.data(), out, team); });
}

GroupSums multiply(const GroupSums& sums, const Codes& owners, const Array<double>& scores) {
  const auto all = span_of(owners);
  require(has_shape(scores, owners.size(), 2 * sums.width) &&
              all_within(all, 0, std::ssize(sums.groups)),
          "expected a group for each score");
  return without_gil(1,
                     [&](Team& team) { return multiply_scores(sums, all, scores.data(), team); });
}

}  // namespace

void bind_second_pass(py::module_& module) {
  module.def("predict", predict, "matrix"_a, "places"_a, "fits"_a, "params"_a, "summaries"_a,
             "notes"_a, "threads"_a);
  module.def("rests", rests, "sums"_a, "coefficients"_a, "matrix"_a, "columns"_a, "codes"_a,
             "weights"_a, "threads"_a);
  module.def("add_scores", score, "sums"_a, "matrix"_a, "columns"_a, "codes"_a, "clusters"_a,
             "multipliers"_a, "scores"_a.noconvert());
  module.def("multiply_scores", multiply, "sums"_a, "owners"_a, "scores"_a);
}

}  // namespace fastreg::bindings
