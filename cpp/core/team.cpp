#include "core/team.hpp"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <vector>

namespace fastreg {
namespace {
constexpr auto kPollInterval = std::chrono::milliseconds(100);
}

Team::Team(int threads, std::function<void()> poll)
    : threads_(std::max(threads, 1)), poll_(std::move(poll)) {}

int Team::workers(std::int64_t tasks) const {
  return static_cast<int>(std::clamp<std::int64_t>(tasks, 1, threads_));
}

void Team::poll() {
  if (!poll_ || Clock::now() - last_poll_ < kPollInterval) return;
  try {
    poll_();
  } catch (...) {
    stopped_ = true;
    throw;
  }
  last_poll_ = Clock::now();
}

void Team::checkpoint() {
  if (stopped_.load(std::memory_order_relaxed)) throw Stopped{};
  if (std::this_thread::get_id() == owner_) poll();
}

void Team::run(std::int64_t tasks, int workers, const Task& task) {
  if (workers <= 1) {
    for (std::int64_t i = 0; i < tasks; ++i) {
      if (i) checkpoint();
      task(i, 0);
    }
    return;
  }

  std::atomic<std::int64_t> next = 0;
  std::mutex mutex;
  std::condition_variable finished;
  std::size_t finished_helpers = 0;
  std::exception_ptr error;
  std::int64_t failed_task = tasks;

  const auto record_failure = [&](std::int64_t i) {
    next = tasks;
    const std::lock_guard lock(mutex);
    if (stopped_) i = -1;  // an interrupt outranks any other error
    if (i < failed_task) failed_task = i, error = std::current_exception();
  };
  const auto work = [&](int worker) {
    for (std::int64_t i; (i = next++) < tasks;) {
      try {
        checkpoint();
        task(i, worker);
      } catch (const Stopped&) {
        return;
      } catch (...) {
        record_failure(i);
      }
    }
  };

  std::vector<std::thread> helpers;
  helpers.reserve(workers - 1);
  try {
    for (int worker = 1; worker < workers; ++worker) {
      helpers.emplace_back([&, worker] {
        work(worker);
        const std::lock_guard lock(mutex);
        ++finished_helpers;
        finished.notify_one();
      });
    }
  } catch (const std::exception&) {
    // Results do not depend on the thread count, so those that did start do all the work.
  }
  work(0);

  const auto all_finished = [&] {
    std::unique_lock lock(mutex);
    return finished.wait_for(lock, kPollInterval,
                             [&] { return finished_helpers == helpers.size(); });
  };
  try {
    while (!stopped_ && !all_finished()) poll();
  } catch (...) {
    record_failure(-1);
  }
  for (std::thread& helper : helpers) helper.join();
  if (error) std::rethrow_exception(error);
}

}  // namespace fastreg
