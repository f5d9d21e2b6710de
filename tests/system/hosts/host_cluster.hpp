#pragma once

#include <filesystem>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "tests/system/hosts/host.hpp"
#include "tests/system/hosts/processes.hpp"

namespace tuned::testing {

struct DaemonOptions {
  int cpus = 1;
  std::vector<std::string> flags{};
  std::map<std::string, std::string> env{};
};

/// The installed daemons, one on each host and named after it, and a desk at which people work.
/// They get their tickets as copies. In a failed test it prints the daemons' output at its end.
class HostCluster {
 public:
  /// The head's port, on a separate host.
  static constexpr int port = 7000;
  /// Each daemon's --state, in its host's home.
  static constexpr const char* state = "state";

  HostCluster(Host& desk, Host& head, const DaemonOptions& options = {.cpus = 0});
  HostCluster(const HostCluster&) = delete;
  HostCluster& operator=(const HostCluster&) = delete;
  ~HostCluster();

  /// Returns once the head lists it.
  void add_node(Host& host, const DaemonOptions& options = {});
  /// Starts a daemon that has ended again, with the same flags, and waits until it has joined.
  void restart(Host& host);
  /// Leaves their ticket at the desk.
  void add_user(const std::string& name);
  /// Stops the nodes, then the head, with SIGTERM. True where all that still ran exited with 0.
  bool stop();

  /// Starts a program at the desk, with that user's ticket.
  Process& start(const std::string& user, std::vector<std::string> argv,
                 ProcessOptions options = {});
  /// Runs `tuned ARGUMENTS...` likewise.
  Finished command(const std::string& user, std::vector<std::string> arguments);
  /// What it prints with --json. Throws where it fails.
  [[nodiscard]] nlohmann::json listing(const std::string& user, std::vector<std::string> arguments);

  [[nodiscard]] Process& daemon(const Host& host) { return *daemons_.at(host.name()).runs.back(); }
  /// Every process of the daemons that works in a scope's folder, which all workers do.
  [[nodiscard]] std::vector<ProcessRow> workers() const;
  /// What the head lists and the nodes hold, though it should be gone when no program runs.
  [[nodiscard]] std::vector<std::string> leftovers();
  /// What the daemons have written so far.
  [[nodiscard]] std::string logs() const;

 private:
  struct Daemon {
    Host* host = nullptr;
    std::vector<std::string> argv;
    ProcessOptions options;
    std::vector<Process*> runs;
  };

  Process& start_daemon(Host& host, std::vector<std::string> argv, const DaemonOptions& options);
  [[nodiscard]] ProcessOptions with_ticket(const std::string& user, ProcessOptions options) const;

  Host& desk_;
  Host& head_;
  std::filesystem::path tuned_;  ///< At the desk.
  std::map<std::string, Daemon> daemons_;
};

/// Copies one of tests/system/hosts/programs to a host, with the library that it is linked with.
std::filesystem::path install_program(const Host& host, const std::string& name);

}  // namespace tuned::testing
