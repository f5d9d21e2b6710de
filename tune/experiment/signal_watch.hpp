#pragma once

#include <string>
#include <tuned/error.hpp>

namespace tuned::tune::detail {

/// What run() throws after a signal that has not ended the program.
class Interrupted : public Error {
 public:
  Interrupted(int signal, const std::string& message)
      : Error(ErrorCode::cancelled, message), signal_(signal) {}
  [[nodiscard]] int signal() const { return signal_; }

 private:
  int signal_;
};

/// While any lives, a first SIGINT or SIGTERM is held back, unless the program ignores it. The last
/// to end gives the program its own handlers again, and then that signal. A second is not held.
class SignalWatch {
 public:
  SignalWatch();
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  /// After a signal it waits for those of other threads, so that the exception of a run that has
  /// stopped cannot end the program while another still saves its checkpoints.
  ~SignalWatch();

  /// 0, 1, or 2 for more. For any thread.
  [[nodiscard]] static int count();
  /// The first one's number, or 0.
  [[nodiscard]] static int signal();
  /// For a program that catches Interrupted: from now on, a signal that was held is not sent again.
  static void keep_signals();
};

}  // namespace tuned::tune::detail
