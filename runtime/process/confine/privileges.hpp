// How a child of root becomes a user. Needs the C library alone. Each function gives false, with
// errno set, where it fails; the process must then run nothing of that user's.
#pragma once

#include <sys/types.h>

#include <span>

namespace tuned::runtime {

/// Gives the calling thread mounts of its own, in which the folder `closed` can be entered by
/// anyone, and holds nothing but the folders `shown`, at their usual paths.
[[nodiscard]] bool show_only(const char* closed, std::span<char* const> shown);

/// Gives the calling thread a /proc in which no Unix user can look into another's processes, not
/// even at their command lines. That needs the right to mount, and Linux 5.8.
[[nodiscard]] bool hide_others_processes();

/// Takes `id` as its user and its only group, for good, and makes new files private.
[[nodiscard]] bool become(uid_t id);

}  // namespace tuned::runtime
