#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <tuned/detail/bridge.hpp>
#include <unordered_map>

#include "runtime/worker/held_answers.hpp"

namespace tuned::runtime {

/// Saves a durable actor's state, and sends its answers when HeldAnswers says so. One save is under
/// way at a time, and the next covers all calls that have ended meanwhile.
///
/// The state can be encoded only while no call changes it, and an answer should not wait behind a
/// long call. So a small state is encoded after each call, and a large one before each call that is
/// not known to be quick. For any thread. It must last as long as the process.
class GroupCommit {
 public:
  using Failure = std::optional<proto::Failure>;

  struct Steps {
    std::function<Failure(detail::Encoded& state)> encode;
    /// On the saving thread. Returns once the state is safe.
    std::function<Failure(detail::Encoded state)> save;
    std::function<void(void* caller, const proto::Answer&)> deliver;
    /// Has on_idle() called soon.
    std::function<void()> wake;
  };

  explicit GroupCommit(Steps steps) : steps_(std::move(steps)) {}

  /// Starts the saving thread. `is_safe` says whether the present state needs no save.
  void start(bool is_safe, std::size_t state_bytes);
  /// Runs a call, and delivers its answer in time.
  void serve(const detail::Method& method, std::shared_ptr<void> caller,
             const std::function<proto::Answer()>& run);
  void on_idle();
  /// Once no call runs: waits until all answers are delivered.
  void flush();

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  struct Snapshot {
    HeldAnswers::Version version = 0;
    detail::Encoded state{};
    Failure failure{};
  };

  static constexpr std::size_t small_state_bytes = 1024;
  static constexpr std::chrono::milliseconds first_patience{100};

  // Under `mutex_`.
  void prepare(const detail::Method& method, Lock& lock);
  [[nodiscard]] bool is_quick(const detail::Method& method) const;
  [[nodiscard]] bool is_saving() const { return is_busy_ || next_.has_value(); }
  /// Does nothing unless an answer needs one, and no call is changing the state.
  void take_snapshot();
  void deliver(HeldAnswers::Batch batch, Lock& lock);

  [[noreturn]] void keep_saving();

  Steps steps_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_progressed_;
  HeldAnswers held_;
  std::size_t held_bytes_ = 0;
  std::optional<Snapshot> next_;
  bool is_busy_ = false;
  bool is_small_ = true;
  Clock::duration encoding_time_{};
  Clock::duration patience_ = first_patience;
  std::unordered_map<const detail::Method*, Clock::duration> last_times_;
};

}  // namespace tuned::runtime
