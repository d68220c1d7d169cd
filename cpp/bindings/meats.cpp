// The second passes of the robust covariances.
#include "bindings/locked.hpp"
#include "bindings/rows.hpp"
#include "rows/clusters.hpp"
#include "rows/meat.hpp"
#include "rows/moving.hpp"

namespace fastreg::bindings {
namespace {

using namespace pybind11::literals;

using Clusters = Locked<ClusterScores>;

// The meat and the number of the clusters as they are, and then as each of `ways` joins them.
py::tuple finish_clusters(Clusters& self, const std::vector<Array<std::int32_t>>& ways,
                          int threads) {
  std::vector<std::span<const std::int32_t>> groups;
  for (const auto& way : ways) groups.emplace_back(way.data(), way.size());
  std::vector<Triangle> meats(ways.size() + 1);
  std::vector<std::int64_t> counts(ways.size() + 1);
  const auto work = [&](const ClusterScores& state, Team& team) {
    team.run(std::ssize(meats), state.seen.size() < 1 << 16 ? 1 : team.workers(std::ssize(meats)),
             [&](std::int64_t task, int) {
               ClusterScores coarser;
               if (task > 0) {
                 const auto own = groups[task - 1];
                 const auto most = own.empty() ? -1 : std::ranges::max(own);
                 if (own.size() != state.seen.size() || most >= std::ssize(own)) {
                   throw std::invalid_argument("expected a group for each cluster");
                 }
                 coarser.merge(state, own.data(), most + 1);
               }
               const ClusterScores& scores = task ? coarser : state;
               meats[task] = scores.meat(team), counts[task] = std::ranges::count(scores.seen, 1);
             });
    return state.fingerprint;
  };
  const Fingerprint fingerprint = self.run(work, threads);
  py::list packed;
  for (const Triangle& meat : meats) packed.append(pack(meat));
  return py::make_tuple(fingerprint, packed, counts);
}

void bind_clusters(py::module_& module) {
  using Cell = std::pair<std::int64_t, DD>;
  const auto copy_of = [](Clusters& self) {
    return self.run([](ClusterScores& state, Team&) { return state; });
  };
  const auto save = [=](Clusters& self) {
    const ClusterScores s = copy_of(self);
    const std::vector<Cell> cells(s.cells.begin(), s.cells.end());
    return py::make_tuple(
        s.size, s.dense, to_bytes(&s.fingerprint, 1), to_bytes(s.seen.data(), s.seen.size()),
        to_bytes(s.sums.data(), s.sums.size()), to_bytes(cells.data(), cells.size()));
  };
  const auto restore = [](const py::tuple& saved) {
    auto self = std::make_unique<Clusters>();
    ClusterScores& s = self->state;
    s.size = saved[0].cast<int>(), s.dense = saved[1].cast<std::vector<int>>();
    s.fingerprint = one_from_bytes<Fingerprint>(saved[2]);
    const std::vector<DD> sums = from_bytes<DD>(saved[4]);
    s.seen = from_bytes<std::uint8_t>(saved[3]), s.sums.assign(sums.begin(), sums.end());
    for (const Cell& cell : from_bytes<Cell>(saved[5])) s.cells.insert(cell);
    require(s.is_sound(), "the state is damaged");
    return self;
  };
  py::class_<Clusters>(module, "ClusterScores")
      .def(py::init<>())
      .def(
          "add",
          [](Clusters& self, const HeldRows& rows, const Array<std::int32_t>& clusters,
             std::int32_t count, int threads) {
            const ModelRows& model = rows.with_response();
            require(count >= 0 && clusters.size() == model.matrix.rows,
                    "expected a cluster for each row");
            Array<bool> used(clusters.size());
            bool* const out = used.mutable_data();
            self.run([&](auto& state,
                         Team& team) { state.add(model, clusters.data(), count, out, team); },
                     threads);
            return used;
          },
          "rows"_a, "clusters"_a, "count"_a, "threads"_a)
      .def(
          "merge",
          [=](Clusters& self, Clusters& other, const Array<std::int32_t>& numbers,
              std::int32_t count) {
            const ClusterScores theirs = copy_of(other);
            require(numbers.size() == std::ssize(theirs.seen),
                    "expected a number for each cluster");
            self.run([&](auto& state, Team&) { state.merge(theirs, numbers.data(), count); });
          },
          "other"_a, "numbers"_a, "count"_a)
      .def("finish", finish_clusters, "ways"_a, "threads"_a)
      .def(py::pickle(save, restore));
}

}  // namespace

void bind_meats(py::module_& module) {
  bind_clusters(module);
  module.def(
      "heteroskedastic_meat",
      [](const HeldRows& rows, const std::optional<Packed>& packed, int power, int threads) {
        const ModelRows& model = rows.with_response();
        require(power == 0 || (packed && (power == 1 || power == 2)), "bad power, or no inverse");
        const Triangle inverse = packed ? unpack(*packed, model.solution) : Triangle();
        const RowMeat meat = without_gil(threads, [&](Team& team) {
          return heteroskedastic_meat(model, &inverse, power, team);
        });
        return py::make_tuple(meat.fingerprint, pack(meat.products), meat.pinned_rows,
                              pack(meat.pinned));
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
          [](Moving& self, const HeldRows& rows, int threads) {
            const ModelRows& model = rows.with_response();
            self.run([&](auto& state, Team& team) { state.add(model, team); }, threads);
          },
          "rows"_a, "threads"_a)
      .def("finish", [](Moving& self) {
        const auto [fingerprint, meat] = self.run([](auto& state, Team& team) {
          return std::pair(state.fingerprint, state.finish(team));
        });
        return py::make_tuple(fingerprint, pack(meat));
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

}  // namespace fastreg::bindings
