#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuned/env.hpp>
#include <vector>

#include "net/fd.hpp"
#include "net/loop.hpp"
#include "runtime/process/confine/path_rule.hpp"
#include "runtime/process/launcher/leftovers.hpp"

namespace tuned::runtime {

/// Whom a program runs as, on a node that is run as root.
struct Account {
  uid_t id = 0;                  ///< Of the user and of the group.
  bool hides_processes = false;  ///< Those of other ids, in /proc.
  /// If set, a folder that the id may not enter. The program finds only `folders` in it.
  std::filesystem::path closed{};
  std::vector<std::filesystem::path> folders{};
};

/// What a program may reach, on a node without root. All else is out of its reach.
struct Confinement {
  std::shared_ptr<const std::vector<PathRule>> public_paths;  ///< The same for many programs.
  /// A Landlock ruleset for reading, with the files under each Right::read_listed. Null for none.
  std::shared_ptr<const net::Fd> listed_files{};
  std::vector<PathRule> own_paths{};  ///< These are mounted on top.
  std::vector<TemporaryMount> temporary{};
};

/// A user's program, ready to run on this node.
struct Program {
  std::filesystem::path executable;
  /// Variables for the dynamic loader alone. The worker sees `environment`'s values instead.
  Variables loader;
  std::filesystem::path loader_folder;  ///< The working directory while the loader runs.
  Variables environment;
  std::optional<Account> account{};  ///< None: it runs as the node does.
  std::string user{};
  std::string missing_folders{};  ///< For its errors, from link_library_folders().
  std::optional<Confinement> confinement{};
  std::uint64_t max_processes = 0;  ///< Threads count too. 0: the node's own limit.
};

struct MemoryExcess {
  std::uint64_t used_bytes = 0;
  std::uint64_t limit_bytes = 0;
};

struct Exit {
  int signal = 0;  ///< 0 where it exited by itself.
  int status = 0;
  std::string start_error;        ///< Set where it never started, with what the loader printed.
  bool is_from_loader = false;    ///< The loader failed, so other programs may well start.
  bool is_at_bound = false;       ///< It failed on Program::max_processes.
  bool fork_server_died = false;  ///< It was killed with its fork server, for no fault of its own.
  std::optional<MemoryExcess> excess{};  ///< Set where it was killed for its memory use.
};

/// Bounds on the fork servers that have no worker.
struct IdleLimits {
  std::size_t count = 16;
  std::chrono::milliseconds time = std::chrono::minutes(1);
};

/// Starts and ends a node's worker processes, through the launcher and one fork server for each
/// program. When it is destroyed, or its process is killed, they all end, with all that they
/// started. For its loop's thread only; only the destructor waits.
class Spawner {
 public:
  using ProcessId = std::uint64_t;

  struct Request {
    std::string program_key;  ///< Equal for equal programs, which then share a fork server.
    std::shared_ptr<const Program> program;
    std::filesystem::path folder;  ///< Its working directory.
    net::Fd control;               ///< The worker finds it as worker_control_fd().
    net::Fd output;
    net::Fd errors;
    /// Exactly once, unless the Spawner is destroyed first. Never inside start().
    std::function<void(const Exit&)> on_exit;
    /// It is killed soon after it and its descendants use more. 0 for no limit.
    std::uint64_t memory_bytes = 0;
  };

  /// Throws Error where the launcher cannot be started.
  Spawner(net::Loop& loop, Leftovers leftovers, IdleLimits idle = {});
  Spawner(const Spawner&) = delete;
  Spawner& operator=(const Spawner&) = delete;
  ~Spawner();

  ProcessId start(Request request);
  /// The host's pid of a running confined process, whose own getpid() returns another.
  [[nodiscard]] std::optional<pid_t> id_on_host(ProcessId process);
  /// With SIGKILL, and its descendants too. Does nothing once it has exited.
  void kill(ProcessId process);
  /// Kills the fork servers of `user`'s programs, with all that they started.
  void kill_all_of(const std::string& user);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tuned::runtime
