#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "runtime/worker/caller_log.hpp"
#include "runtime/worker/executor.hpp"
#include "runtime/worker/group_commit.hpp"
#include "runtime/worker/object_backups.hpp"

namespace tuned::runtime {

/// Keeps a durable actor's state at the head. It must last as long as the process.
class DurableActor {
 public:
  /// `deliver` sends an answer, on any thread. `loop` is that of the main thread.
  DurableActor(const Executor& executor, net::Loop& loop,
               std::function<void(void* caller, const proto::Answer&)> deliver);

  /// After the constructor: loads what an earlier incarnation has saved.
  [[nodiscard]] std::optional<proto::Failure> start();
  /// As GroupCommit::serve().
  void serve(const proto::Call& call, std::shared_ptr<void> caller,
             const std::function<proto::Answer()>& run);
  /// On the main thread, between calls.
  void on_idle() { commit_.on_idle(); }
  /// After the last call: saves and answers. Where it `moves`, it tells the head so.
  void finish(bool moves);
  [[nodiscard]] CallerLog& callers() { return callers_; }

 private:
  [[nodiscard]] std::optional<proto::Failure> encode(detail::Encoded& state) const;
  /// Waits while the head is away.
  [[nodiscard]] std::optional<proto::Failure> save(detail::Encoded state);

  const Executor& executor_;
  GroupCommit commit_;
  CallerLog callers_;
  ObjectBackups backups_;
};

}  // namespace tuned::runtime
