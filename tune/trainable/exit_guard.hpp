#pragma once

#include <csignal>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <optional>

#include "tune/proto/layout.hpp"
#include "tune/trainable/wrap_up.hpp"

namespace tuned::tune::detail {

/// Bounds a worker's exit handlers. The trial's files are in doubt until release(), since a worker
/// that dies in its handlers can say nothing more.
class ExitGuard {
 public:
  explicit ExitGuard(const std::filesystem::path& trial_dir) {
    if (std::error_code closed; !std::filesystem::exists(trial_dir / doubt_name, closed)) {
      doubt_ = trial_dir / doubt_name;
      std::ofstream(doubt_) << "its exit handlers or static destructors crashed or were killed, so "
                               "what they write may be missing. Mend them, or raise "
                            << wrap_up_limit.variable << " if they need longer.\n";
    }
    sigevent kill{};
    kill.sigev_notify = SIGEV_SIGNAL;
    kill.sigev_signo = SIGKILL;
    itimerspec bound{};
    bound.it_value.tv_sec = static_cast<time_t>(wrap_up_limit.read().value_or(wrap_up_limit.usual));
    if (timer_t timer{}; ::timer_create(CLOCK_MONOTONIC, &kill, &timer) == 0)
      ::timer_settime(timer_.emplace(timer), 0, &bound, nullptr);
  }

  void release() const {
    if (timer_) ::timer_delete(*timer_);
    if (std::error_code closed; !doubt_.empty()) std::filesystem::remove(doubt_, closed);
  }

 private:
  std::filesystem::path doubt_;  ///< Empty where the files were in doubt already.
  std::optional<timer_t> timer_;
};

}  // namespace tuned::tune::detail
