// The one way in which Python changes a state: only while no other code can see that state.
#include "bindings/common.hpp"

namespace fastreg::bindings {

void bind_merging(py::module_& module) {
  using namespace pybind11::literals;
  module.def(
      "merge_into",
      [](Moments& total, const Moments& other, const std::optional<std::vector<int>>& places) {
        if (!places) return without_gil(1, [&](Team&) { total.merge(other); });
        std::vector<bool> taken(total.width());
        bool suits = std::ssize(*places) == other.width() && places->front() == 0;
        for (const int j : *places) {
          suits = suits && j >= 0 && j < total.width() && !taken[j];
          if (suits) taken[j] = true;
        }
        require(suits, "expected a place of its own for each column, the constant first");
        without_gil(1, [&](Team&) { total.merge(other, *places); });
      },
      "total"_a, "other"_a, "places"_a);
}

}  // namespace fastreg::bindings
