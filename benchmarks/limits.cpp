// What the machine can do at best: read bytes, and multiply and add. Built for the CPU at hand.
#include <cstddef>
#include <cstring>
#include <thread>
#include <vector>

namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 8;
#elif defined(__AVX__)
constexpr int kLanes = 4;
#else
constexpr int kLanes = 2;
#endif
using Vector = double __attribute__((vector_size(kLanes * sizeof(double))));

template <class Work>
double on_threads(int count, Work work) {
  std::vector<Vector> results(count);
  std::vector<std::thread> threads;
  for (int t = 0; t < count; ++t) threads.emplace_back([&, t] { results[t] = work(t); });
  double total = 0;
  for (int t = 0; t < count; ++t) {
    threads[t].join();
    for (int lane = 0; lane < kLanes; ++lane) total += results[t][lane];
  }
  return total;
}

}  // namespace

// Several streams per thread keep more reads in flight than one does.
extern "C" double read_values(const double* values, std::size_t count, int threads) {
  constexpr int kStreams = 4;
  const std::size_t length = count / threads / kStreams / kLanes * kLanes;
  return on_threads(threads, [&](int thread) {
    Vector sums[kStreams] = {};
    for (std::size_t i = 0; i < length; i += kLanes) {
      for (int stream = 0; stream < kStreams; ++stream) {
        Vector loaded;
        std::memcpy(&loaded, values + (thread * kStreams + stream) * length + i, sizeof loaded);
        sums[stream] += loaded;
      }
    }
    return sums[0] + sums[1] + sums[2] + sums[3];
  });
}

// `count` scalar multiply-adds in all, in enough chains to fill the pipes.
extern "C" double multiply_and_add(double factor, std::size_t count, int threads) {
  constexpr int kChains = 12;
  return on_threads(threads, [&](int) {
    Vector chains[kChains], total = {};
    const Vector by = total + factor;
    for (int chain = 0; chain < kChains; ++chain) chains[chain] = by + double(chain);
    for (std::size_t i = count / threads / kChains / kLanes; i > 0; --i) {
#pragma GCC unroll 12
      for (Vector& chain : chains) chain = chain * by + by;
    }
    for (const Vector& chain : chains) total += chain;
    return total;
  });
}
