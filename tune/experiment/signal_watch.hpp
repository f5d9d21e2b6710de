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

/// While any SignalWatch lives, a first SIGINT or SIGTERM is deferred, unless it is ignored. The
/// last one restores the program's handlers and raises that signal. A second is not deferred.
class SignalWatch {
 public:
  SignalWatch();
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  /// After a signal, waits for other threads' watches, so that one run's exception cannot end the
  /// program while another run still saves its checkpoints.
  ~SignalWatch();

  /// How many signals have come: 0, 1, or 2 for more. Thread-safe.
  [[nodiscard]] static int count();
  /// The first signal's number, or 0.
  [[nodiscard]] static int signal();
  /// For a program that catches Interrupted: from now on, a deferred signal is not raised again.
  static void keep_signals();
};

}  // namespace tuned::tune::detail
