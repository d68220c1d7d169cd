// Threads for one call. None outlives it, since a lasting pool would hang forked children.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <thread>

namespace fastreg {

class Team {
 public:
  using Task = std::function<void(std::int64_t task, int worker)>;

  // `poll` runs on the calling thread about ten times a second, and throws to stop the work.
  explicit Team(int threads = 1, std::function<void()> poll = {});

  // How many workers `run` uses at most. Worker numbers stay below it.
  int workers(std::int64_t tasks) const;

  // Hands out tasks in order. Of those that throw, the first one's exception comes out, so an
  // error does not depend on timing. Too few threads to be had only makes it slower.
  void run(std::int64_t tasks, int workers, const Task& task);
  void run(std::int64_t tasks, const Task& task) { run(tasks, workers(tasks), task); }

  // Long tasks call this every few milliseconds. It throws once the work is to stop.
  void checkpoint();

 private:
  using Clock = std::chrono::steady_clock;
  struct Stopped {};

  void poll();

  int threads_;
  std::function<void()> poll_;
  std::thread::id owner_ = std::this_thread::get_id();
  Clock::time_point last_poll_ = Clock::now();
  std::atomic<bool> stopped_ = false;
};

// Passes a checkpoint after so many blocks of rows as take a few milliseconds.
class Pacer {
 public:
  Pacer(Team& team, std::int64_t columns)
      : team_(team), blocks_(1 + 10'000 / (columns * columns)) {}

  void step() {
    if (++done_ < blocks_) return;
    done_ = 0;
    team_.checkpoint();
  }

 private:
  Team& team_;
  std::int64_t blocks_, done_ = 0;
};

}  // namespace fastreg
