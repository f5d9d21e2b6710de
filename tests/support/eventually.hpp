#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace tuned::testing {

/// How long a test waits for something that should happen at once. Long, for busy machines.
inline constexpr std::chrono::seconds patience{30};

/// Waits until `condition()` holds. False where it still does not after `limit`.
template <class Condition>
[[nodiscard]] bool eventually(Condition condition, std::chrono::milliseconds limit = patience) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + limit;
  for (auto pause = 1ms; !condition(); pause = std::min(2 * pause, 20ms)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace tuned::testing
