// Labels that keep their numbers from batch to batch.
#include "bindings/locked.hpp"
#include "labels/index.hpp"

namespace fastreg::bindings {
namespace {

using namespace pybind11::literals;
using Codes = Array<std::int32_t>;

Codes number(Locked<Index>& self, const Array<std::int64_t>& keys,
             const std::optional<Array<bool>>& missing, bool grow, int threads) {
  require(!missing || missing->size() == keys.size(), "expected a flag for each key");
  Codes codes(keys.size());
  std::int32_t* const out = codes.mutable_data();
  const std::span all(keys.data(), keys.size());
  const char* const gaps = missing ? reinterpret_cast<const char*>(missing->data()) : nullptr;
  self.run([&](Index& index, Team& team) { index.number(all, gaps, grow, out, team); }, threads);
  return codes;
}

std::size_t size_of(Locked<Index>& self) {
  return self.run([](Index& index, Team&) { return index.keys().size(); });
}

// Notes each level's cluster in `owners`, and says whether every level still has just one.
bool nest(py::array owners, const Codes& levels, const Codes& clusters, const Array<bool>& used) {
  require(py::isinstance<Codes>(owners) && owners.attr("flags").attr("aligned").cast<bool>(),
          "expected contiguous int32 owners");
  require(levels.size() == clusters.size() && levels.size() == used.size(),
          "the columns differ in length");
  const std::span known(static_cast<std::int32_t*>(owners.mutable_data()), owners.size());
  const std::span own(levels.data(), levels.size());
  const std::int32_t* const theirs = clusters.data();
  const char* const counts = reinterpret_cast<const char*>(used.data());
  return without_gil(1, [&](Team&) {
    for (std::size_t row = 0; row < own.size(); ++row) {
      if (!counts[row] || std::size_t(own[row]) >= known.size()) continue;
      if (known[own[row]] >= 0 && known[own[row]] != theirs[row]) return false;
      known[own[row]] = theirs[row];
    }
    return true;
  });
}

}  // namespace

void bind_numbering(py::module_ module) {
  py::class_<Locked<Index>>(module, "Index")
      .def(py::init<>())
      .def("number", number, "keys"_a, "missing"_a, "grow"_a, "threads"_a)
      .def("__len__", size_of)
      .def("keys", [](Locked<Index>& self) {
        // The keys only grow, so those that were there still are.
        Array<std::int64_t> keys(size_of(self));
        const std::span out(keys.mutable_data(), keys.size());
        self.run([&](Index& index, Team&) {
          std::copy_n(index.keys().begin(), out.size(), out.begin());
        });
        return keys;
      });
  module.def("nest", nest, "owners"_a, "levels"_a, "clusters"_a, "used"_a);
}

}  // namespace fastreg::bindings
