#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

namespace tuned::runtime {

/// Tells from its duration that a task has made no system call, and so has changed no file.
/// Checking the files would take several times as long as such a task.
class SystemCallTime {
 public:
  using Clock = std::chrono::steady_clock;

  /// Times the cheapest of all calls. Call it before each batch, since a core's speed varies.
  void measure() {
    for (int left = shortest_ == Clock::duration::max() ? first_samples : 1; left > 0; --left) {
      const Clock::time_point start = Clock::now();
      ::syscall(SYS_getpid);
      shortest_ = std::min(shortest_, Clock::now() - start);
    }
  }

  /// Only after measure().
  [[nodiscard]] bool is_too_short_for_one(Clock::duration task) const {
    return task < shortest_ / 2;
  }

 private:
  static constexpr int first_samples = 16;

  Clock::duration shortest_ = Clock::duration::max();
};

}  // namespace tuned::runtime
