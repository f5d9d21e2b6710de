#include "runtime/process/entry/entry.hpp"

#include <sys/auxv.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>

#include "runtime/base/child/own_programs.hpp"
#include "runtime/base/new_calls.hpp"
#include "runtime/process/entry/crash_handler.hpp"
#include "runtime/process/packet.hpp"

namespace tuned::runtime {
namespace {

struct Role {
  bool has_entry = false;
  bool is_worker = false;
};

Role& role() {
  static constinit Role value;  // An initializer would run after it is set, and undo that.
  return value;
}

/// Checks for the node's socket. A flag proves nothing: anyone can pass it to a setuid program.
bool was_started_by_node() {
  int domain = 0;
  socklen_t size = sizeof domain;
  return ::getauxval(AT_SECURE) == 0 &&
         ::getsockopt(node_fd, SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0 && domain == AF_UNIX;
}

// The library's path may be relative, and the program may change its directory.
[[gnu::constructor]] void find_own_programs_at_load() {
  if (worker_control_fd() < 0) static_cast<void>(own_program("launcher"));
}

struct LastStep {
  const std::function<void()>* run = nullptr;
  pid_t thread = 0;  ///< Another may call exit() too, also in a forked child.
};

LastStep& last_step() {
  static constinit LastStep value;
  return value;
}

/// Before any initializer: exit handlers run in reverse, so only the first can run after all
/// others.
void register_last_exit_handler() {
  // Not atexit(), whose handlers run when their library is finalized.
  ::on_exit(
      [](int /*status*/, void* /*argument*/) {
        if (last_step().thread == new_call::thread_id()) (*last_step().run)();
      },
      nullptr);
}

}  // namespace

void before_initializers(int argc, char** argv, char** envp) {
  role().has_entry = true;
  if (argc == 3 && std::string_view(argv[1]) == fork_server_flag && was_started_by_node()) {
    serve_forks(argv, envp);
    role().is_worker = true;
  } else if (argc == 4 && std::string_view(argv[1]) == fresh_worker_flag && was_started_by_node()) {
    settle_worker(argv[3], argv[2], envp);
    role().is_worker = true;
  }
  if (!role().is_worker) return;
  handle_crashes();
  register_last_exit_handler();
}

bool program_has_entry() { return role().has_entry; }

int worker_control_fd() { return role().is_worker ? node_fd : -1; }

void exit_in_order(const std::function<void()>& last) {
  last_step() = {.run = &last, .thread = new_call::thread_id()};
  std::exit(0);
}

}  // namespace tuned::runtime
