// The passes that follow a fit. Python holds a symmetric matrix as an array of shape (2, entries):
// the high and the low parts of its packed lower triangle.
#include <mutex>

#include "bindings/common.hpp"
#include "rows/covariance.hpp"
#include "rows/meat.hpp"
#include "rows/prediction.hpp"
#include "rows/residuals.hpp"

namespace fastreg::bindings {
namespace {

using namespace pybind11::literals;
using Packed = Array<double>;

Triangle unpack(const Packed& packed, int size) {
  require(size >= 0 && size <= kMaxWidth, "the size is out of range");
  Triangle matrix(size);
  require(packed.ndim() == 2 && packed.shape(0) == 2 &&
              std::size_t(packed.shape(1)) == matrix.entries().size(),
          "the matrix has the wrong size");
  std::copy_n(packed.data(), packed.size(), matrix.entries().data().hi);
  return matrix;
}

Triangle unpack(const Packed& packed, const Solution& solution) {
  return unpack(packed, solution.width() - 1);
}

Packed pack(const Triangle& matrix) {
  return Packed({std::size_t{2}, matrix.entries().size()}, matrix.entries().data().hi);
}

struct HeldRows {
  HeldRows(const Solution& solution, const py::handle& given, std::vector<int> sources,
           const std::vector<int>& unseen)
      : matrix(given, false), model(solution, matrix.view(), std::move(sources), unseen) {}

  const ModelRows& with_response() const {
    require(model.has_response(), "the rows have no response");
    return model;
  }

  HeldMatrix matrix;
  ModelRows model;
};

// For the states that calls change while the GIL is released.
template <class State>
struct Locked {
  template <class Work>
  auto run(Work work) {
    return without_gil(1, [&](Team& team) {
      const std::lock_guard lock(mutex);
      return work(state, team);
    });
  }

  State state;
  std::mutex mutex{};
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
      "predict_with_errors",
      [](const HeldRows& rows, const Packed& packed, double scale, const std::vector<bool>& ranged,
         int threads) {
        const ModelRows& model = rows.model;
        require(std::ssize(ranged) == model.predictors(), "expected a flag for each predictor");
        const Triangle covariance = unpack(packed, model.solution);
        Array<double> means(model.matrix.rows), errors(model.matrix.rows);
        Array<bool> outside(model.matrix.rows);
        double* const out = means.mutable_data();
        const Intervals intervals{covariance, scale, ranged, errors.mutable_data(),
                                  outside.mutable_data()};
        const auto work = [&](Team& team) { return predict(model, out, &intervals, team); };
        const std::int64_t undetermined = without_gil(threads, work);
        return py::make_tuple(undetermined, means, errors, outside);
      },
      "rows"_a, "covariance"_a, "scale"_a, "ranged"_a, "threads"_a);
}

void bind_residuals(py::module_& module) {
  bind_sums_of<ResidualSums>(module, "ResidualSums")
      .def_readonly("tally", &ResidualSums::tally)
      .def_readonly("powers", &ResidualSums::powers)
      .def_readonly("within_two", &ResidualSums::within_two)
      .def("matches", &ResidualSums::matches, "solution"_a)
      .def_readonly("largest_deleted", &ResidualSums::largest_deleted)
      .def_readonly("steps", &ResidualSums::steps);
  module.def(
      "analyse_residuals",
      [](const HeldRows& rows, const Packed& packed, std::vector<py::array> columns,
         std::size_t most_influential, int threads) {
        const ModelRows& model = rows.with_response();
        const Triangle inverse = unpack(packed, model.solution);
        require(columns.size() == kMeasures, "expected a column for each measure");
        std::array<double*, kMeasures> out;
        for (int m = 0; m < kMeasures; ++m) {
          require(py::isinstance<Array<double>>(columns[m]) &&
                      columns[m].attr("flags").attr("aligned").cast<bool>() &&
                      columns[m].size() == model.matrix.rows,
                  "expected contiguous float64 columns, as long as the rows");
          out[m] = static_cast<double*>(columns[m].mutable_data());
        }
        const ResidualAnalysis result = without_gil(threads, [&](Team& team) {
          return analyse_residuals(model, inverse, out, most_influential, team);
        });
        return py::make_tuple(result.sums, to_array(result.influential));
      },
      "rows"_a, "inverse"_a, "out"_a, "most_influential"_a, "threads"_a);
}

void bind_clusters(py::module_& module) {
  using Clusters = Locked<ClusterScores>;
  using Cell = std::pair<std::int64_t, DD>;
  const auto copy_of = [](Clusters& self) {
    return self.run([](ClusterScores& state, Team&) { return state; });
  };
  const auto save = [=](Clusters& self) {
    const ClusterScores s = copy_of(self);
    const std::vector<Cell> cells(s.cells.begin(), s.cells.end());
    return py::make_tuple(
        s.size, s.dense, to_bytes(&s.tally, 1), to_bytes(s.seen.data(), s.seen.size()),
        to_bytes(s.sums.data(), s.sums.size()), to_bytes(cells.data(), cells.size()));
  };
  const auto restore = [](const py::tuple& saved) {
    auto self = std::make_unique<Clusters>();
    ClusterScores& s = self->state;
    s.size = saved[0].cast<int>(), s.dense = saved[1].cast<std::vector<int>>();
    s.tally = one_from_bytes<Tally>(saved[2]);
    s.seen = from_bytes<std::uint8_t>(saved[3]), s.sums = from_bytes<DD>(saved[4]);
    bool sound = s.size >= 0 && s.size <= kMaxWidth && (s.size > 0 || s.seen.empty()) &&
                 s.sums.size() == s.seen.size() * s.dense.size();
    for (const int column : s.dense) sound &= column >= 0 && column < s.size;
    for (const Cell& cell : from_bytes<Cell>(saved[5])) {
      sound &= cell.first >= 0 && cell.first < std::ssize(s.seen) * s.size;
      s.cells.insert(cell);
    }
    require(sound, "the state is damaged");
    return self;
  };
  py::class_<Clusters>(module, "ClusterScores")
      .def(py::init<>())
      .def(
          "add",
          [](Clusters& self, const HeldRows& rows, const Array<std::int64_t>& clusters,
             std::uint32_t count) {
            const ModelRows& model = rows.with_response();
            require(clusters.size() == model.matrix.rows, "expected a cluster for each row");
            self.run(
                [&](auto& state, Team& team) { state.add(model, clusters.data(), count, team); });
          },
          "rows"_a, "clusters"_a, "count"_a)
      .def(
          "merge",
          [=](Clusters& self, Clusters& other, const Array<std::int64_t>& numbers,
              std::uint32_t count) {
            const ClusterScores theirs = copy_of(other);
            require(numbers.size() == std::ssize(theirs.seen),
                    "expected a number for each cluster");
            self.run([&](auto& state, Team&) { state.merge(theirs, numbers.data(), count); });
          },
          "other"_a, "numbers"_a, "count"_a)
      .def("finish",
           [](Clusters& self) {
             const auto [tally, meat, clusters] = self.run([](auto& state, Team& team) {
               return std::tuple(state.tally, state.meat(team),
                                 std::count(state.seen.begin(), state.seen.end(), 1));
             });
             return py::make_tuple(tally, pack(meat), clusters);
           })
      .def(py::pickle(save, restore));
}

void bind_meats(py::module_& module) {
  module.def(
      "heteroskedastic_meat",
      [](const HeldRows& rows, const std::optional<Packed>& packed, int power, int threads) {
        const ModelRows& model = rows.with_response();
        require(power == 0 || (packed && (power == 1 || power == 2)), "bad power, or no inverse");
        const Triangle inverse = packed ? unpack(*packed, model.solution) : Triangle();
        const RowMeat meat = without_gil(threads, [&](Team& team) {
          return heteroskedastic_meat(model, &inverse, power, team);
        });
        return py::make_tuple(meat.tally, pack(meat.products), meat.pinned_rows, pack(meat.pinned));
      },
      "rows"_a, "inverse"_a, "power"_a, "threads"_a);
  using Moving = Locked<MovingScores>;
  py::class_<Moving>(module, "MovingScores")
      .def(py::init([](const HeldRows& like, std::uint32_t lags) {
             return new Moving{MovingScores(like.model, lags)};
           }),
           "like"_a, "lags"_a)
      .def(
          "add",
          [](Moving& self, const HeldRows& rows) {
            const ModelRows& model = rows.with_response();
            self.run([&](auto& state, Team& team) { state.add(model, team); });
          },
          "rows"_a)
      .def("finish", [](Moving& self) {
        const auto [tally, meat] = self.run(
            [](auto& state, Team& team) { return std::pair(state.tally, state.finish(team)); });
        return py::make_tuple(tally, pack(meat));
      });
  module.def(
      "add",
      [](const Packed& first, const Packed& second) {
        const int size = static_cast<int>(std::sqrt(static_cast<double>(first.size())));
        Triangle sum = unpack(first, size);
        add_to(sum, unpack(second, size));
        return pack(sum);
      },
      "first"_a, "second"_a);
}

void bind_covariances(py::module_& module) {
  module.attr("NEGLIGIBLE_VARIANCE") = kNegligibleVariance;
  module.def(
      "inverse_products",
      [](const Solution& solution, int threads) {
        return pack(without_gil(threads, [&](Team& t) { return inverse_products(solution, t); }));
      },
      "solution"_a, "threads"_a);
  module.def(
      "sandwich",
      [](const Solution& solution, const Packed& packed, double scale, int threads) {
        const Triangle meat = unpack(packed, solution);
        return pack(
            without_gil(threads, [&](Team& t) { return sandwich(solution, meat, scale, t); }));
      },
      "solution"_a, "meat"_a, "scale"_a, "threads"_a);
  module.def(
      "of_coefficients",
      [](const Solution& solution, const Packed& packed) {
        const Triangle matrix = unshifted(solution, unpack(packed, solution));
        const int first = solution.first_column(), last = solution.width() - 1;
        std::vector<double> entries;
        std::vector<int> exponents;
        for (int i = first; i < last; ++i) {
          exponents.push_back(solution.response_exponent() - solution.frame[i].exponent);
          for (int j = first; j < last; ++j) entries.push_back(matrix.symmetric(i, j).hi);
        }
        return py::make_tuple(to_square(entries, last - first), to_array(exponents));
      },
      "solution"_a, "covariance"_a);
  module.def(
      "wald_tests",
      [](const Solution& solution, const std::optional<Packed>& packed,
         const std::vector<std::pair<std::vector<int>, std::vector<int>>>& positions, bool by_span,
         int threads) {
        const auto columns_at = [&](std::vector<int> coefficients) {
          for (int& j : coefficients) {
            require(j >= 0 && j < std::ssize(solution.params), "there is no such coefficient");
            j += solution.first_column();
          }
          return coefficients;
        };
        std::vector<Hypothesis> hypotheses;
        for (const auto& [tested, given] : positions) {
          hypotheses.push_back({columns_at(tested), columns_at(given)});
        }
        const Triangle robust = packed ? unpack(*packed, solution) : Triangle();
        const std::vector<WaldTest> tests = without_gil(threads, [&](Team& team) {
          return wald_tests(solution, packed ? &robust : nullptr, hypotheses, by_span, team);
        });
        py::list found;
        for (const WaldTest& test : tests) {
          found.append(py::make_tuple(test.squares, test.robust, test.df));
        }
        return found;
      },
      "solution"_a, "robust"_a, "hypotheses"_a, "by_span"_a, "threads"_a);
}

}  // namespace

void bind_rows(py::module_ module) {
  py::class_<HeldRows>(module, "ModelRows")
      .def(
          py::init<const Solution&, const py::handle&, std::vector<int>, const std::vector<int>&>(),
          "solution"_a, "matrix"_a, "sources"_a, "unseen"_a, py::keep_alive<1, 2>());
  bind_sums_of<Tally>(module, "Tally")
      .def_readonly("count", &Tally::count)
      .def("matches", &Tally::matches, "solution"_a);
  bind_prediction(module);
  bind_residuals(module);
  bind_clusters(module);
  bind_meats(module);
  bind_covariances(module);
}

}  // namespace fastreg::bindings
