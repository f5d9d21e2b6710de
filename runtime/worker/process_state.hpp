#pragma once

#include <sys/stat.h>

#include <optional>

#include "runtime/env/variable_watch.hpp"
#include "runtime/worker/executor.hpp"

namespace tuned::runtime {

/// The variables and the umask, as they were before a worker's first task or session.
class ProcessState {
 public:
  explicit ProcessState(const Executor& executor) : executor_(executor) {}

  /// The first call saves them.
  void restore(bool may_have_new_umask) {
    if (variables_) {
      variables_->restore();
    } else {
      executor_.load_modules();
      variables_.emplace();
      umask_ = ::umask(S_IRWXG | S_IRWXO);
      may_have_new_umask = true;
    }
    if (may_have_new_umask) ::umask(umask_);
  }

 private:
  const Executor& executor_;
  std::optional<SavedVariables> variables_;
  mode_t umask_ = 0;
};

}  // namespace tuned::runtime
