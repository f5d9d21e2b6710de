#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <filesystem>
#include <span>
#include <string>

#include "net/fd.hpp"

namespace tuned::program {

/// A copy of this process that starts commands as children of this one. A fork for each command
/// would copy and then drop all mappings, which takes longer than a small command runs. After
/// posix_spawn, the command would have this process's peak memory as its own. So the copy, whose
/// peak is small, lends its memory as vfork does. For one thread at a time.
class CommandStarter {
 public:
  /// The command's descriptors 0 to 4.
  using Streams = std::array<net::Fd, 5>;

  struct Started {
    pid_t pid = -1;  ///< Has a session of its own. After an error, only __WALL waits for it.
    int error = 0;   ///< Why it could not execute the command.
    std::chrono::steady_clock::time_point at;
  };

  /// The one of this process. Its copy ends when this process does.
  [[nodiscard]] static CommandStarter& get();

  /// `settings` is the whole environment, as NAME=VALUE. Throws std::system_error.
  [[nodiscard]] Started start(std::span<const std::string> words,
                              std::span<const std::string> settings,
                              const std::filesystem::path& folder, const Streams& streams);
  /// The copy is a child too, though wait() does not see it: it ends with no signal.
  [[nodiscard]] pid_t pid() const { return pid_; }

 private:
  struct Shared;

  CommandStarter();
  void restart();

  Shared* shared_;
  net::Fd socket_;
  pid_t pid_ = -1;
};

}  // namespace tuned::program
