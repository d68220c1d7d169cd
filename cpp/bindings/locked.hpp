// A state that calls change while the GIL is released.
#pragma once

#include <mutex>

#include "bindings/common.hpp"

namespace fastreg::bindings {

template <class State>
struct Locked {
  template <class Work>
  auto run(Work work, int threads = 1) {
    return without_gil(threads, [&](Team& team) {
      const std::lock_guard lock(mutex);
      return work(state, team);
    });
  }

  State state;
  std::mutex mutex{};
};

}  // namespace fastreg::bindings
