// Sandboxes a child of an unprivileged launcher, so that it has no more access than another user of
// the host. Needs the C library alone.
#pragma once

#include <sched.h>
#include <sys/types.h>

#include <span>

#include "net/fd.hpp"

namespace tuned::runtime {

/// The child must have been made in new namespaces of these kinds. They hide the host's processes
/// from it, and their System V objects and message queues.
inline constexpr int confining_namespaces =
    CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC;
/// As the launcher's argv[1]: it only tries to confine a child, and prints why it cannot.
inline constexpr const char* try_confinement_flag = "--try-confinement";

struct ConfinementWords {
  uid_t user = 0;  ///< The launcher's ids, which the child no longer sees.
  gid_t group = 0;
  std::span<char* const> rules{};  ///< Each is a Mount, a Right and a path, the upper ones first.
  std::span<char* const> temporary{};  ///< The path and the folder of each TemporaryMount.
};

/// Confines this process. Returns null, or the step that failed, with errno set; it must then run
/// no user code. It keeps its capabilities in the new namespaces until it executes a program.
[[nodiscard]] const char* confine(const ConfinementWords& words, net::Fd listed_files = {});

}  // namespace tuned::runtime
