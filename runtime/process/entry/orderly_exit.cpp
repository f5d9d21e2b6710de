#include "runtime/process/entry/orderly_exit.hpp"

#include <unistd.h>

#include <cstdlib>

namespace tuned::runtime {
namespace {

struct LastStep {
  const std::function<void()>* run = nullptr;
  pid_t thread = 0;  ///< Another may call exit() too, also in a forked child.
};

LastStep& last_step() {
  static constinit LastStep value;
  return value;
}

}  // namespace

void register_last_exit_handler() {
  // Not atexit(), whose handlers run when their library is finalized.
  ::on_exit(
      [](int /*status*/, void* /*argument*/) {
        if (last_step().thread == ::gettid()) (*last_step().run)();
      },
      nullptr);
}

void exit_in_order(const std::function<void()>& last) {
  last_step() = {.run = &last, .thread = ::gettid()};
  std::exit(0);
}

}  // namespace tuned::runtime
