#pragma once

#include <sys/types.h>

namespace tuned::runtime {

/// A process group that is killed if this process ends, in any way, while this object lives.
class GroupGuard {
 public:
  GroupGuard();
  GroupGuard(const GroupGuard&) = delete;
  GroupGuard& operator=(const GroupGuard&) = delete;
  ~GroupGuard();

  /// 0 where the guard's program cannot be started, as in a worker, which needs none.
  [[nodiscard]] pid_t group() const { return pid_; }

 private:
  pid_t pid_ = 0;
};

}  // namespace tuned::runtime
