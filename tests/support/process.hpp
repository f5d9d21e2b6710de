#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "net/fd.hpp"
#include "tests/support/eventually.hpp"

namespace tuned::testing {

struct ProcessOptions {
  std::map<std::string, std::string> env{};  ///< Set on top of this process's variables.
  std::vector<std::string> unset{};          ///< Names that are not passed on.
  std::filesystem::path cwd{};
  bool capture = true;  ///< False: it writes to this process's own streams.
};

/// A child process with no input. It is killed when this is destroyed, and when the thread that
/// started it ends, so that not even a crashed test leaves it running.
class Process {
 public:
  /// Looks for `argv[0]` on PATH. A program that cannot be started exits with 127.
  explicit Process(std::vector<std::string> argv, const ProcessOptions& options = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool running();
  void signal(int number);
  /// The exit status, or 128 + N after signal N. Throws where it still runs after `limit`.
  int wait(std::chrono::milliseconds limit = patience);

  [[nodiscard]] std::string out() const;  ///< Its standard output so far.
  [[nodiscard]] std::string err() const;  ///< Its standard error so far.

 private:
  std::string name_;
  net::Fd out_, err_;
  pid_t pid_ = -1;
  std::optional<int> status_;
};

struct Finished {
  int status = 0;  ///< As from Process::wait().
  std::string out, err;
};

/// Runs a program to its end.
Finished run(std::vector<std::string> argv, const ProcessOptions& options = {});

/// The `tuned` program of this build.
[[nodiscard]] std::string tuned_binary();

}  // namespace tuned::testing
