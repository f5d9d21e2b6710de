// What the archive that is linked into every program calls in the library.
#pragma once

namespace tuned::runtime {

/// Runs before every static initializer, the libraries' too, so it may use the C library alone.
/// Returns at once in a program that a person started. In one that a node started it serves as the
/// fork server, and returns in each new worker.
void before_initializers(int argc, char** argv, char** envp);

/// Whether this process's program has the archive, and so can be started as a worker.
[[nodiscard]] bool program_has_entry();

/// The worker's close-on-exec socket to its node, or -1 where this process is no worker.
[[nodiscard]] int worker_control_fd();

/// Takes the place of `main` in a worker.
[[noreturn]] void run_worker();

}  // namespace tuned::runtime
