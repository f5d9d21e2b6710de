#pragma once

#include <filesystem>
#include <optional>

#include "net/fd.hpp"
#include "net/loop.hpp"
#include "runtime/node/node_server.hpp"

namespace tuned::cli {

/// What `tuned head` and `tuned node` share: the state folder, the log, and the wait for a signal.
/// Make it before any thread.
class Daemon {
 public:
  /// Makes and locks `state`, unless that is empty. Throws Error.
  explicit Daemon(std::filesystem::path state);
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  ~Daemon();

  /// Runs a node until a signal comes, and gives the exit status. `on_joined` runs once it has
  /// joined. Throws where it cannot join, or loses its head.
  int run_node(runtime::NodeOptions options, const std::function<void()>& on_joined = {});

 private:
  std::filesystem::path state_;
  bool is_new_ = false;
  net::Fd lock_;
  net::Fd signals_;
};

}  // namespace tuned::cli
