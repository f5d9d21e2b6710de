#pragma once

#include <algorithm>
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

  /// Whether `store` has as much of the inputs as the preferred one. Any has, without one.
  [[nodiscard]] bool is_near(const Preference* preference, const std::string& store) const;
  /// The waiting task that a worker at `store` should run, or the end where all wait for other
  /// nodes. Each task has a `preference`.
  template <class Tasks, class IsWorthWaiting>
  [[nodiscard]] auto choose(Tasks& waiting, const std::string& store,
                            const IsWorthWaiting& is_worth_waiting) const {
    const auto is_here = [&](const auto& task) { return is_near(task.preference.get(), store); };
    const auto first = waiting.begin();
    if (waiting.empty() || is_here(*first)) return first;
    const auto last = first + std::min<std::ptrdiff_t>(std::ssize(waiting), window);
    const auto near = std::find_if(first, last, is_here);
    const auto unplaced = std::find_if(
        first, near, [&](const auto& task) { return !is_worth_waiting(*task.preference); });
    if (near == last) return unplaced == last ? waiting.end() : unplaced;
    if (unplaced == near) return near;
    // Passing it spares a transfer only where the later task has large inputs too.
    const bool passes = near->preference && ++unplaced->preference->times_passed <= window;
    return passes ? near : unplaced;
  }
  /// The task was sent to that node, which then keeps copies of its inputs.
  void on_sent(const Preference& preference, const std::string& store);

 private:
  /// How far a worker looks for a task whose inputs are on its node, and how often one is passed.
  static constexpr int window = 64;

  std::unordered_map<std::string, std::set<std::string>> copies_;  ///< Stores, by object.
};

}  // namespace tuned::runtime
