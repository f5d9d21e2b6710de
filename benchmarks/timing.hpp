#pragma once

#include <chrono>
#include <cstddef>
#include <vector>

namespace tuned::benchmarks {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

template <class Work>
double seconds(Work work) {
  const auto start = Clock::now();
  work();
  return seconds_since(start);
}

/// Operations per second over 2 s, after 1 s of warm-up; `batch` does `size` of them.
template <class Batch>
double rate(Batch batch, double size = 1) {
  const auto rate_over = [&](double duration_s) {
    const auto start = Clock::now();
    for (int batches = 1;; ++batches) {
      batch();
      const double elapsed_s = seconds_since(start);
      if (elapsed_s >= duration_s) return batches * size / elapsed_s;
    }
  };
  rate_over(1);
  return rate_over(2);
}

template <class Make>
auto make_many(std::size_t count, Make make) {
  std::vector<decltype(make())> made;
  made.reserve(count);
  while (made.size() < count) made.push_back(make());
  return made;
}

/// Starts `count` calls, and only then waits for them.
template <class Start>
void finish_many(std::size_t count, Start start) {
  for (const auto& future : make_many(count, start)) future.get();
}

}  // namespace tuned::benchmarks
