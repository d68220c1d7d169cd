// Fixed effects and instruments. Python sees their states as immutable.
#include "bindings/effects.hpp"

#include "effects/serialise.hpp"
#include "solve/instruments.hpp"

namespace fastreg::bindings {
namespace {

using namespace pybind11::literals;
using Sizes = std::vector<std::int64_t>;

template <class State>
py::class_<State> bind_state(py::module_& module, const char* name,
                             std::string (*write)(const State&), State (*read)(std::string_view)) {
  const auto to_bytes = [write](const State& self) {
    return py::bytes(without_gil(1, [&](Team&) { return write(self); }));
  };
  return py::class_<State>(module, name)
      .def(py::init([read](const py::bytes& data) {
             const std::string_view in = data;
             return without_gil(1, [&](Team&) { return read(in); });
           }),
           "data"_a)
      .def("__bytes__", to_bytes)
      .def("__reduce__",
           [to_bytes](const State& self) {
             return py::make_tuple(py::type::of<State>(), py::make_tuple(to_bytes(self)));
           })
      .def_property_readonly("sizes", [](const State& self) { return self.levels.sizes(); })
      .def_property_readonly("width", [](const State& self) { return self.frame.width(); });
}

LevelSums summed(const py::handle& matrix, const Moments& moments, const std::vector<int>& columns,
                 const LevelCodes& codes, const Sizes& sizes, int threads) {
  const HeldMatrix held(matrix, false);
  const Levels levels(sizes);
  check_sources(columns, moments.width(), held.view().width(), 0);
  const auto pointers = checked_codes(codes, levels, -1, [&](int) { return held.view().rows; });
  return without_gil(threads, [&](Team& team) {
    return sum_by_level(held.view(), moments, columns, levels, pointers, team);
  });
}

LevelSums merged(const std::vector<std::tuple<py::object, std::vector<int>, LevelCodes>>& given,
                 const Moments& moments, const Sizes& sizes, int threads) {
  const Levels levels(sizes);
  std::vector<LevelPiece> pieces;
  for (const auto& [object, columns, codes] : given) {
    if (!py::isinstance<LevelSums>(object)) throw py::type_error("expected sums by level");
    const LevelSums& own = object.cast<const LevelSums&>();
    require(own.levels.effects() == levels.effects(), "the effects differ");
    check_sources(columns, moments.width(), own.frame.width());
    const auto size_of = [&](int f) { return own.levels.size(f); };
    pieces.push_back({&own, columns, checked_codes(codes, levels, 0, size_of)});
  }
  return without_gil(threads,
                     [&](Team& team) { return merge_levels(pieces, moments, levels, team); });
}

std::optional<std::tuple<Effects, Moments, std::optional<int>>> absorbed(
    const LevelSums& sums, const Moments& moments, std::int64_t dropped, bool keep_singletons,
    double least_left, int threads) {
  require(
      sums.frame.width() == moments.width() && moments.count > 0 && !moments.raw && dropped >= 0,
      "the sums are of other rows");
  auto found = without_gil(threads, [&](Team& team) {
    Moments own = moments;
    own.dropped = dropped;
    return absorb(sums, std::move(own), keep_singletons, least_left, team);
  });
  if (!found) return std::nullopt;
  return std::tuple(std::move(found->effects), std::move(found->within), found->swamped);
}

Array<bool> has_rows(const Effects& self, int f) {
  require(f >= 0 && f < self.levels.effects(), "there is no such effect");
  Array<bool> flags(self.levels.size(f));
  std::transform(self.weights.begin() + self.levels.first(f),
                 self.weights.begin() + self.levels.first(f) + flags.size(), flags.mutable_data(),
                 [](double weight) { return weight > 0; });
  return flags;
}

}  // namespace

void bind_effects(py::module_ module) {
  bind_state(module, "LevelSums", write_level_sums, read_level_sums)
      .def_property_readonly("nbytes", [](const LevelSums& self) { return self.bytes(); });
  bind_state(module, "Effects", write_effects, read_effects)
      .def("has_rows", has_rows, "effect"_a)
      .def(
          "of_fit",
          [](const Effects& self, const Solution& solution, const std::vector<int>& columns) {
            check_sources(columns, solution.width(), self.frame.width());
            return to_array(without_gil(1, [&](Team&) { return self.of_fit(solution, columns); }));
          },
          "solution"_a, "columns"_a);
  module.def("sum_by_level", summed, "matrix"_a, "moments"_a, "columns"_a, "codes"_a, "sizes"_a,
             "threads"_a);
  module.def("merged", merged, "pieces"_a, "moments"_a, "sizes"_a, "threads"_a);
  module.def("absorb", absorbed, "sums"_a, "moments"_a, "dropped"_a, "keep_singletons"_a,
             "least_left"_a, "threads"_a);
  module.def(
      "project",
      [](const Moments& moments, bool intercept, int instruments, int endogenous, int threads) {
        require(moments.count > 0 && std::min(instruments, endogenous) >= 0 &&
                    std::int64_t{instruments} + endogenous + 2 <= moments.width(),
                "the columns do not suit their roles");
        Projection found = without_gil(threads, [&](Team& team) {
          return project(moments, intercept, instruments, endogenous, team);
        });
        return std::tuple(std::move(found.moments), found.explained_share,
                          std::move(found.augmented));
      },
      "moments"_a, "intercept"_a, "instruments"_a, "endogenous"_a, "threads"_a);
}

}  // namespace fastreg::bindings
