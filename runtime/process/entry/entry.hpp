// How a program starts and ends as a worker. The archive that is linked into every program calls
// this part of the library.
#pragma once

#include <functional>

namespace tuned::runtime {

/// Runs before every static initializer, the libraries' too, so it may use the C library alone.
/// Returns at once in a program that a person started. In one that a node started it serves as the
/// fork server, and returns in each new worker.
void before_initializers(int argc, char** argv, char** envp);

/// Whether this process's program has the archive, and so can be started as a worker.
[[nodiscard]] bool program_has_entry();

/// The worker's close-on-exec socket to its node, or -1 where this process is no worker.
[[nodiscard]] int worker_control_fd();

/// Forks a worker whenever the node asks, until the node hangs up. Returns only in those workers,
/// as does the function below. Runs before any initializer.
void serve_forks(char** argv, char** envp);

/// The last steps of a worker's start, after it was forked or executed afresh.
void settle_worker(const char* folder, const char* loader_variable_count, char** envp);

/// Takes the place of `main` in a worker.
[[noreturn]] void run_worker();

/// Calls exit(0), and then `last`, once the program and all its libraries have run their exit
/// handlers and static destructors. So `last` must use no static that has a destructor.
[[noreturn]] void exit_in_order(const std::function<void()>& last);

}  // namespace tuned::runtime
