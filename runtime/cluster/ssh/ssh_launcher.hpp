#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/cluster/ssh/shell.hpp"

namespace tuned::cluster {

/// Starts and stops the daemons of one cluster file.
class SshLauncher {
 public:
  enum class State { started, running, stopped, not_running, skipped, failed };

  struct HostResult {
    const Machine* machine = nullptr;
    State state = State::skipped;
    std::string error{};
  };

  /// `time_limit` is for each step on a host. `tell` gets progress, from one thread at a time.
  SshLauncher(ClusterFile cluster, std::chrono::milliseconds time_limit,
              std::function<void(const std::string&)> tell)
      : cluster_(std::move(cluster)), time_limit_(time_limit), tell_(std::move(tell)) {}

  // up() and down() return one HostResult for each daemon, the head's first.

  /// Starts what does not run, and waits until it has joined. `version` is as --version prints it.
  [[nodiscard]] std::vector<HostResult> up(const std::string& version);
  /// Keeps their state, so that users and detached actors are back after the next up().
  [[nodiscard]] std::vector<HostResult> down();

  /// Where up() keeps the admin's ticket on this machine.
  [[nodiscard]] std::filesystem::path ticket_path() const;

 private:
  using Step = std::function<State(const Machine&)>;

  [[nodiscard]] Shell shell(const Machine& machine) const { return {machine, time_limit_}; }
  void tell(const Machine& machine, const std::string& news);
  [[nodiscard]] static HostResult attempt(const Machine& machine, const Step& step);
  /// Runs `step` for each node, several at a time.
  [[nodiscard]] std::vector<HostResult> on_each_node(const Step& step) const;
  /// Runs `script`. If the host lacks this release, copies the archive there and runs it again.
  [[nodiscard]] Said run_with_archive(const Machine& machine, const std::string& script);
  [[nodiscard]] std::string end_of_log(const Machine& machine) const;
  void await_joining(std::vector<HostResult>& outcomes, const std::string& program) const;

  ClusterFile cluster_;
  std::chrono::milliseconds time_limit_;
  std::function<void(const std::string&)> tell_;
  std::mutex mutex_;
  std::string archive_;
};

}  // namespace tuned::cluster
