// A session is a conversation with code on a worker, inside a scope and a placement group of its
// own. One attempt of a trial is one session.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuned/cluster.hpp>
#include <vector>

#include "net/link.hpp"
#include "runtime/extension/context.hpp"
#include "runtime/extension/session_host.hpp"

namespace tuned::runtime {

struct SessionOptions {
  SessionEntry entry = nullptr;
  std::vector<detail::AnyFunction> functions;  ///< Passed to `entry`. Any may be null.
  /// The worker takes the first. Where `placement` names a group there must be only that one, and
  /// the session uses that group in place of one of its own.
  std::vector<Resources> bundles;
  Strategy strategy = Strategy::pack;
  Placement placement;  ///< Of the first bundle.
  Env env;
  bool reuse = false;  ///< Whether a worker may serve one session after another.
  /// Shipped beside those of `env`: where each is, and its path in the worker's folder.
  std::vector<std::pair<std::filesystem::path, std::filesystem::path>> files;
};

struct SessionPlan;

/// Checks `options`, ships the code and takes the environment as it is now. Workers belong to
/// `owner`'s scope. Waits, and throws Error.
[[nodiscard]] std::shared_ptr<const SessionPlan> plan_sessions(const detail::Context& owner,
                                                               const SessionOptions& options);

/// Sends the code and files once more, for a cluster that has lost them. One that has changed since
/// stays lost. Waits, and throws Error.
void ship_again(const SessionPlan& plan);

/// The serialized proto::Launch that the plan's workers run.
[[nodiscard]] const std::string& launch_of(const SessionPlan& plan);

/// Where `function` lies in its file, which is the same in each run of one build.
[[nodiscard]] std::uint64_t offset_of(detail::AnyFunction function);

struct SessionPlace {
  std::string node_name;
  net::Endpoint store;
  /// The folder of the owner's scope on that node, which outlives the worker. It is
  /// SessionHost::scope_folder(), and the root of FileTransfer's paths.
  std::filesystem::path scope_folder;
};

struct SessionEnd {
  enum class Cause {
    returned,  ///< `entry` returned. All that it sent has been delivered.
    failed,    ///< The worker crashed, or a person stopped it.
    fault,  ///< Not the user's: the worker could not start, its node is faulty, or `entry` threw.
    node_lost,  ///< Through no fault of the code.
    cut_off,    ///< Likewise: the link to the worker was lost, or could not be made.
    refused,    ///< It can never be placed, or the cluster is gone. Trying again is no use.
  };
  Cause cause = Cause::returned;
  /// With `returned`, set only if the worker then died in its exit handlers. Except with `refused`,
  /// a phrase that follows the name of the work, such as "was killed by SIGSEGV", then on further
  /// lines the end of the worker's own error output.
  std::optional<Error> error;
  std::string node_name{};  ///< Where the worker ended, if that is why the session did.
};

/// Every member is for any thread, and none waits. The scope and the group end before on_end, or
/// with this object, which kills a worker that is still at work.
class Session {
 public:
  /// They run in this order on the connection's thread, so they must not wait. on_end may come at
  /// any point, and is the last. None runs after the destructor has returned.
  struct Events {
    std::function<void()> on_placed;  ///< Its resources are reserved.
    std::function<void(SessionPlace)> on_ready;
    std::function<void(std::string)> on_message;
    std::function<void(SessionEnd)> on_end;
    /// The session is preempted, by a drain or for another user. At any point before on_end.
    std::function<void()> on_asked_to_leave = [] {};
  };

  /// `label` names its group, and marks its output. `logs` are its output and error files, if any,
  /// under the owner's scope folder. With `faulty_nodes`, it gets a new worker, and on one of those
  /// nodes only where no other would do.
  Session(std::shared_ptr<const SessionPlan> plan, const std::string& label, Events events,
          const std::vector<std::string>& logs = {},
          const std::vector<std::string>& faulty_nodes = {});
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// Once, after on_ready: runs `entry`.
  void begin(std::string arguments);
  /// After begin(). What arrives after `entry` has returned is dropped.
  void send(std::string message);
  /// Marks the session as preemptible for other users: it can resume elsewhere and lose no work.
  void offer_to_leave();

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace tuned::runtime
