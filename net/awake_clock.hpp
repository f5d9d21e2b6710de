#pragma once

#include <chrono>

namespace tuned::net {

/// A steady clock that leaves out each stretch of over a second in which this process did not run:
/// its machine was suspended, or its job was frozen or stopped. The first call starts a thread,
/// which a forked child lacks.
struct AwakeClock {
  // NOLINTBEGIN(readability-identifier-naming): the names that std::chrono asks of a clock.
  using duration = std::chrono::steady_clock::duration;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<AwakeClock>;
  // NOLINTEND(readability-identifier-naming)
  static constexpr bool is_steady = true;

  /// For any thread. It takes no lock, so a child may call it between fork() and exec().
  [[nodiscard]] static time_point now();
};

}  // namespace tuned::net
