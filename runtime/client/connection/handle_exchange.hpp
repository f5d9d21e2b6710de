#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <tuned/detail/bridge.hpp>

#include "net/link.hpp"
#include "runtime/proto/worker.pb.h"

namespace tuned::runtime {

class ReferenceCounter;

/// A worker's reference counting for handles in calls and answers. It holds an answer's handles (a
/// loan) until the caller holds them, and passes the head's fences. For any thread.
class HandleExchange {
 public:
  /// Until the worker has connected to the head, it holds no handles.
  void on_connected(ReferenceCounter& counter) { counter_ = &counter; }

  void on_link(const net::Link& link);
  /// Call it for each call that is read. True for a HANDLES_TAKEN, which needs nothing more.
  [[nodiscard]] bool take(const net::Link& link, const proto::Call& call);
  void on_closed(const net::Link& link);

  /// Adds the result's `holds` to `answer` as a loan. Call it once the arguments are destroyed.
  void complete(proto::Answer& answer, detail::Holds holds);
  /// Before an answer with a loan is sent.
  void on_sending(const net::Link& link, const proto::Answer& answer);

  void on_fence(const proto::Fence& fence);
  /// How long the main loop may sleep.
  [[nodiscard]] std::optional<std::chrono::steady_clock::duration> patience();
  /// After each turn of the main loop, with all calls served. Returns a fence that is now passed.
  [[nodiscard]] std::optional<proto::Fence> on_turn();

 private:
  using Clock = std::chrono::steady_clock;

  struct Caller {
    std::string name;  ///< Empty until the caller has sent it.
    std::set<std::uint64_t> loans;
  };

  /// Under `mutex_`.
  [[nodiscard]] bool is_fenced(const Caller& caller) const;
  void restart_silence();

  std::atomic<ReferenceCounter*> counter_ = nullptr;
  std::atomic<bool> has_fence_ = false;
  std::mutex mutex_;  ///< Guards the rest.
  std::map<const net::Link*, Caller> callers_;
  std::map<std::uint64_t, detail::Holds> loans_;
  std::uint64_t last_loan_ = 0;
  proto::Fence fence_;
  int silent_turns_ = 0;
  Clock::time_point silent_since_;
};

}  // namespace tuned::runtime
