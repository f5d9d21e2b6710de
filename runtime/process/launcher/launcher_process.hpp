#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>

#include "runtime/process/launcher/order_queue.hpp"
#include "runtime/process/launcher/spawner.hpp"

namespace tuned::runtime {

/// A running launcher, as its node sees it.
class LauncherProcess {
 public:
  /// `on_readable` is as for an OrderQueue. Throws Error.
  LauncherProcess(net::Loop& loop, const Leftovers& leftovers, std::function<void()> on_readable);
  LauncherProcess(const LauncherProcess&) = delete;
  LauncherProcess& operator=(const LauncherProcess&) = delete;
  /// Waits until the launcher has ended all that it started, and exited.
  ~LauncherProcess();

  /// Gives a file that will hold what the loader prints. Throws std::system_error.
  [[nodiscard]] net::Fd start_fork_server(std::uint64_t id, const Program& program, net::Fd socket);
  void kill_fork_server(std::uint64_t id);
  [[nodiscard]] OrderQueue::Reports take_reports() { return queue_.take_reports(); }

 private:
  OrderQueue queue_;
  pid_t node_pid_ = ::getpid();
  pid_t pid_ = 0;
};

}  // namespace tuned::runtime
