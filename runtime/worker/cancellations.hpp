#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <stop_token>

namespace tuned::runtime {

/// Cancels one caller's calls. Those leave the inbox in the order of their ids, so an id tells
/// whether its call is still there. For the thread that has the worker's loop.
class Cancellations {
 public:
  /// With neither, it is too late.
  struct Verdict {
    bool never_runs = false;  ///< Then the call is still to be answered.
    std::shared_ptr<std::stop_source> to_stop{};
  };

  /// The call leaves the inbox. False where it was cancelled there, and has had its answer.
  [[nodiscard]] bool take(std::uint64_t call) {
    last_taken_ = call;
    return dropped_.empty() || dropped_.erase(call) == 0;
  }
  /// For a call that takes a token. cancel() can stop it for as long as the result lives.
  [[nodiscard]] std::shared_ptr<std::stop_source> watch(std::uint64_t call);
  /// With `was_queued`, the call has just been taken out of the threads' queue.
  [[nodiscard]] Verdict cancel(std::uint64_t call, bool was_queued);

 private:
  std::uint64_t last_taken_ = 0;
  std::set<std::uint64_t> dropped_;
  std::map<std::uint64_t, std::weak_ptr<std::stop_source>> stoppable_;
};

/// Sets what detail::stop_token_of_call() gives next on this thread.
void set_stop_token_of_call(std::stop_token token);

}  // namespace tuned::runtime
