#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>

#include "runtime/client/flow/inputs.hpp"

namespace tuned::runtime {

/// Where a task with large inputs had best run. Nodes are named by their stores' public keys.
struct Preference {
  using Clock = std::chrono::steady_clock;

  std::shared_ptr<const detail::Inputs> inputs;
  std::string store;        ///< The one in which most bytes of them were made.
  std::uint64_t bytes = 0;  ///< Those bytes.
  Clock::time_point due;    ///< From then on, the task waits no longer for that node.
  int times_passed = 0;     ///< By later tasks.
};

/// Decides which nodes are near a task's inputs.
class Locality {
 public:
  /// Null where there is no large object among `inputs`.
  [[nodiscard]] static std::unique_ptr<Preference> preference_for(
      std::shared_ptr<const detail::Inputs> inputs, Preference::Clock::time_point now);

  /// Whether `store` has as much of the inputs as the preferred one.
  [[nodiscard]] bool is_near(const Preference& preference, const std::string& store) const;
  /// The task was sent to that node, which then keeps copies of its inputs.
  void on_sent(const Preference& preference, const std::string& store);

 private:
  std::unordered_map<std::string, std::set<std::string>> copies_;  ///< Stores, by object.
};

}  // namespace tuned::runtime
