// The passes that follow a fit: prediction and residuals.
#include "bindings/rows.hpp"

#include "rows/influence.hpp"
#include "rows/prediction.hpp"
#include "rows/residuals.hpp"

namespace fastreg::bindings {
namespace {

using namespace pybind11::literals;

template <class T>
py::class_<T> bind_sums_of(py::module_& module, const char* name) {
  return py::class_<T>(module, name)
      .def(py::init<>())
      .def("__add__", [](T sum, const T& later) { return sum.merge(later), sum; })
      .def(py::pickle([](const T& self) { return to_bytes(&self, 1); },
                      [](const py::bytes& state) { return one_from_bytes<T>(state); }));
}

void bind_prediction(py::module_& module) {
  module.def(
      "predict",
      [](const HeldRows& rows, int threads) {
        Array<double> means(rows.model.matrix.rows);
        double* const out = means.mutable_data();
        const auto work = [&](Team& team) { return predict(rows.model, out, nullptr, team); };
        const std::int64_t undetermined = without_gil(threads, work);
        return py::make_tuple(undetermined, means);
      },
      "rows"_a, "threads"_a);
  module.def(
      "predict_with_residuals",
      [](const HeldRows& rows, int threads) {
        const ModelRows& model = rows.with_response();
        Array<double> means(model.matrix.rows), residuals(model.matrix.rows);
        double *const fitted = means.mutable_data(), *const left = residuals.mutable_data();
        const std::int64_t undetermined = without_gil(
            threads, [&](Team& team) { return predict_with_residuals(model, fitted, left, team); });
        return py::make_tuple(undetermined, means, residuals);
      },
      "rows"_a, "threads"_a);
  module.def(
      "predict_with_errors",
      [](const HeldRows& rows, const Packed& packed, const std::vector<bool>& ranged, int threads) {
        const ModelRows& model = rows.model;
        require(std::ssize(ranged) == model.predictors(), "expected a flag for each predictor");
        require(!model.is_adjusted(), "these rows have no intervals");
        const Triangle covariance = unpack(packed, model.solution);
        Array<double> means(model.matrix.rows), errors(model.matrix.rows);
        Array<bool> outside(model.matrix.rows);
        double* const out = means.mutable_data();
        const Intervals intervals{covariance, ranged, errors.mutable_data(),
                                  outside.mutable_data()};
        const auto work = [&](Team& team) { return predict(model, out, &intervals, team); };
        const std::int64_t undetermined = without_gil(threads, work);
        return py::make_tuple(undetermined, means, errors, outside);
      },
      "rows"_a, "covariance"_a, "ranged"_a, "threads"_a);
}

void bind_residuals(py::module_& module) {
  bind_sums_of<ResidualSums>(module, "ResidualSums")
      .def_readonly("fingerprint", &ResidualSums::fingerprint)
      .def_readonly("powers", &ResidualSums::powers)
      .def_readonly("within_two", &ResidualSums::within_two)
      .def("matches", &ResidualSums::matches, "solution"_a)
      .def_readonly("largest_deleted", &ResidualSums::largest_deleted)
      .def_readonly("steps", &ResidualSums::steps);
  module.def(
      "analyse_residuals",
      [](const HeldRows& rows, const std::optional<Packed>& packed, std::vector<py::array> columns,
         std::size_t most_leaders, int threads) {
        const ModelRows& model = rows.with_response();
        const Triangle inverse = packed ? unpack(*packed, model.solution) : Triangle();
        require(columns.size() == kKeptMeasures || columns.size() == kMeasures,
                "expected a column for each measure");
        std::vector<double*> out;
        for (py::array& column : columns) {
          require(py::isinstance<Array<double>>(column) &&
                      column.attr("flags").attr("aligned").cast<bool>() &&
                      column.size() == model.matrix.rows,
                  "expected contiguous float64 columns, as long as the rows");
          out.push_back(static_cast<double*>(column.mutable_data()));
        }
        const auto [sums, leaders] = without_gil(threads, [&](Team& team) {
          return analyse_residuals(model, packed ? &inverse : nullptr, out, most_leaders, team);
        });
        std::vector<std::int64_t> places;
        std::vector<double> sizes;
        for (const auto [row, size] : leaders) places.push_back(row), sizes.push_back(size);
        return py::make_tuple(sums, to_array(places), to_array(sizes));
      },
      "rows"_a, "inverse"_a, "out"_a, "most_leaders"_a, "threads"_a);
  module.def(
      "derive",
      [](int measure, const Array<double>& z, const Array<double>& odds, double df, int rank,
         int threads) {
        require(measure >= 0 && measure < static_cast<int>(Derived::kCount), "no such measure");
        require(z.size() == odds.size(), "the columns differ in length");
        Array<double> column(z.size());
        const StandardisedRows rows{z.data(), odds.data(), z.size(), df, rank};
        double* const out = column.mutable_data();
        without_gil(threads, [&](Team& team) { derive(Derived{measure}, rows, out, team); });
        return column;
      },
      "measure"_a, "z"_a, "odds"_a, "df"_a, "rank"_a, "threads"_a);
}

template <class T>
const T& instance_of(const py::object& object) {
  if (!py::isinstance<T>(object)) throw py::type_error("an argument has the wrong type");
  return object.cast<const T&>();
}

Absorption absorption_of(const Effects& effects, const std::vector<int>& columns,
                         const Solution& solution) {
  check_sources(columns, solution.width(), effects.frame.width());
  require(columns.back() > 0, "the response has no effects");
  return {effects, columns, {}};
}

py::tuple equations(const Solution& solution, const py::object& effects,
                    const std::vector<int>& columns) {
  std::optional<Absorption> absorption;
  std::vector<double> probes;
  if (!effects.is_none()) {
    absorption.emplace(absorption_of(instance_of<Effects>(effects), columns, solution));
    const Levels& levels = absorption->effects.levels;
    for (int f = 0; f < levels.effects(); ++f) {
      for (std::int64_t level = 0; level < levels.size(f); ++level) {
        probes.push_back(absorption->effects.table.at(levels.first(f) + level, 0).hi);
      }
    }
  }
  const auto pairs = [](const std::vector<DD>& values) {
    std::vector<double> parts;
    for (const DD value : values) parts.insert(parts.end(), {value.hi, value.lo});
    return to_array(parts).reshape({py::ssize_t(values.size()), py::ssize_t(2)});
  };
  py::list found;
  for (const Equation& each :
       without_gil(1, [&](Team& team) { return equations_of(solution, absorption, team); })) {
    found.append(
        py::make_tuple(each.slack, each.unit, pairs(each.coefficients), pairs(each.effects)));
  }
  return py::make_tuple(found, to_array(probes));
}

std::optional<Absorption> checked(const GivenAbsorption& given, const Solution& solution,
                                  std::int64_t rows) {
  if (!given) return std::nullopt;
  const auto& [object, columns, codes] = *given;
  Absorption found = absorption_of(instance_of<Effects>(object), columns, solution);
  found.codes = checked_codes(codes, found.effects.levels, -1, [&](int) { return rows; });
  return found;
}

std::vector<Stage> checked(const GivenStages& given, std::int64_t rows) {
  std::vector<Stage> stages;
  for (const auto& [column, object] : given) {
    const ModelRows& stage = instance_of<HeldRows>(object).with_response();
    require(stage.matrix.rows == rows && stage.stages.empty(), "that is no first stage");
    stages.push_back({column, &stage});
  }
  return stages;
}

}  // namespace

HeldRows::HeldRows(const Solution& solution, const py::handle& given, std::vector<int> sources,
                   const std::vector<int>& unseen, GivenAbsorption effects, GivenStages firsts)
    : matrix(given, false),
      absorption(std::move(effects)),
      stages(std::move(firsts)),
      model(solution, matrix.view(), std::move(sources), unseen,
            checked(absorption, solution, matrix.view().rows),
            checked(stages, matrix.view().rows)) {}

void bind_rows(py::module_ module) {
  py::class_<HeldRows>(module, "ModelRows")
      .def(py::init<const Solution&, const py::handle&, std::vector<int>, const std::vector<int>&,
                    GivenAbsorption, GivenStages>(),
           "solution"_a, "matrix"_a, "sources"_a, "unseen"_a, "absorption"_a = py::none(),
           "stages"_a = py::tuple(), py::keep_alive<1, 2>());
  bind_sums_of<Fingerprint>(module, "Fingerprint")
      .def_readonly("count", &Fingerprint::count)
      .def("matches", &Fingerprint::matches, "solution"_a);
  bind_prediction(module);
  module.def("equations", equations, "solution"_a, "effects"_a, "columns"_a);
  bind_residuals(module);
  bind_meats(module);
  bind_covariances(module);
}

}  // namespace fastreg::bindings
