#pragma once

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "runtime/extension/children.hpp"

namespace tuned::tune::detail {

/// Kills every process started during its lifetime, in whichever session, when it is destroyed. For
/// a worker that outlives its trial.
class OrphanReaper {
 public:
  OrphanReaper() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }
  OrphanReaper(const OrphanReaper&) = delete;
  OrphanReaper& operator=(const OrphanReaper&) = delete;
  ~OrphanReaper() {
    if (siginfo_t info{}; ::waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return;
    sigset_t mask;  // runtime::Children blocks SIGCHLD, which the next trial may need.
    ::pthread_sigmask(SIG_SETMASK, nullptr, &mask);
    runtime::Children().end_all();
    ::pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  }
};

}  // namespace tuned::tune::detail
