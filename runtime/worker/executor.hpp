#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "runtime/client/connection/reference_counter.hpp"
#include "runtime/client/connection/this_worker.hpp"
#include "runtime/extension/session_host.hpp"

namespace tuned::runtime {

/// Runs the user's code, and turns what it returns or throws into answers.
class Executor {
 public:
  explicit Executor(ThisWorker& worker) : worker_(worker) {}

  /// Sets `lost_argument` where it fails for lack of that object.
  [[nodiscard]] std::optional<proto::Failure> construct_actor(std::string& lost_argument);
  void destroy_actor() { actor_.reset(); }
  /// Runs their static initializers, as the first call would.
  void load_modules() const;

  /// Null where the actor lacks it.
  [[nodiscard]] const detail::Method* method_of(const proto::Call& call) const;
  [[nodiscard]] bool takes_stop_token(const proto::Call& call) const {
    return !stoppable_.empty() && stoppable_.contains(call.method());
  }
  // For a durable actor. They throw what the user's code does.
  void save_actor(detail::Sink& state) const { state_.save(actor_.get(), state); }
  void load_actor(std::string_view state, const HandleList& handles) const;

  /// A method or a task. Methods may run on several threads.
  [[nodiscard]] proto::Answer run(const proto::Call& call, std::string_view arguments) const;
  [[nodiscard]] std::optional<proto::Failure> run_session(const proto::Call& call,
                                                          SessionHost& host);
  [[nodiscard]] static std::optional<proto::Failure> run_step(const std::function<void()>& step);

 private:
  [[nodiscard]] std::vector<detail::AnyFunction> functions_of(const proto::Call& call) const;

  ThisWorker& worker_;
  std::shared_ptr<void> actor_;
  std::unordered_map<std::uint64_t, detail::Method> methods_;
  std::unordered_set<std::uint64_t> stoppable_;
  detail::StateEntries state_;
};

/// Delays a failure's answer while the disk is full. If this worker filled it, the node is about to
/// kill it and name its user's quota, which an earlier answer would hide.
void await_room_on_disk(const proto::WorkerSetup& setup);

}  // namespace tuned::runtime
