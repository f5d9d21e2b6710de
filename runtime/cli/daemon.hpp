#pragma once

#include <filesystem>

#include "net/fd.hpp"
#include "runtime/cli/node_flags.hpp"
#include "runtime/node/host/node_options.hpp"

namespace tuned::cli {

/// What `tuned head` and `tuned node` share: the state folder, the log, and the wait for a signal.
/// Make it before any thread.
class Daemon {
 public:
  /// Makes and locks the state folder, if there is one, and notes its process and host in `pid`.
  /// Before that note, `check` may refuse the folder. Throws Error.
  explicit Daemon(const NodeFlags& flags, const std::function<void()>& check = {});
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  ~Daemon();

  /// Runs a node until a signal comes, and gives the exit status. `on_joined` runs once it has
  /// joined. A node that its head has given up joins afresh. Throws where it cannot join at first,
  /// or is refused later.
  int run_node(runtime::NodeOptions options, const std::function<void()>& on_joined = {});
  [[nodiscard]] std::string identity() const;

 private:
  /// Gives the signal, or 0 where there was none within `limit`.
  [[nodiscard]] int await_signal(std::chrono::milliseconds limit) const;
  /// Gives the signal that has ended it, or 0 where it should join afresh.
  [[nodiscard]] int serve(runtime::NodeOptions options, const std::function<void()>& on_joined);

  std::chrono::duration<double> drain_timeout_;
  std::filesystem::path state_;
  bool joins_once_;
  bool is_new_ = false;
  bool has_joined_ = false;
  net::Fd lock_;
  net::Fd signals_;
};

}  // namespace tuned::cli
