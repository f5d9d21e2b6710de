#pragma once

#include <sys/types.h>

#include <filesystem>

#include "net/fd.hpp"

namespace tuned::cli {

/// `tuned run --detach`: a forked child runs the search. It stays on the terminal until its
/// experiment is open, so that an early error is seen there and sets the exit status.
class Detachment {
 public:
  /// Forks, so call it before any thread starts. Returns in both processes. Throws Error.
  Detachment();

  [[nodiscard]] bool is_parent() const { return child_ > 0; }
  /// In the parent: waits for the child to detach or end, says so, and gives the exit status.
  [[nodiscard]] int see_off(bool json);
  /// In the child: leaves the terminal, and writes to a log beside `experiment_dir` from here on.
  void leave(const std::filesystem::path& experiment_dir);

 private:
  pid_t child_ = 0;
  net::Fd news_;
};

}  // namespace tuned::cli
