// System calls that an older C library does not know. Their numbers are the same on all
// architectures but Alpha and MIPS.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

namespace tuned::runtime::new_call {

inline constexpr long open_tree = 428;
inline constexpr long move_mount = 429;
inline constexpr long fsopen = 430;
inline constexpr long fsconfig = 431;
inline constexpr long fsmount = 432;
inline constexpr long pidfd_open = 434;
inline constexpr long close_range = 436;
inline constexpr long openat2 = 437;
inline constexpr long mount_setattr = 442;
inline constexpr long landlock_create_ruleset = 444;
inline constexpr long landlock_add_rule = 445;
inline constexpr long landlock_restrict_self = 446;

/// The calling thread's id. glibc has a function for it only from 2.30 on.
inline pid_t thread_id() { return static_cast<pid_t>(::syscall(SYS_gettid)); }

}  // namespace tuned::runtime::new_call
