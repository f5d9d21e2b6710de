// Tells the node where a worker has crashed. The handler only collects addresses: another program
// turns them into names, since the crash may have ruined the heap, and so that no worker loads
// libdw.
#pragma once

namespace tuned::runtime {

/// That program, in the folder of the worker's own.
inline constexpr const char* backtrace_program_name = ".backtrace";

/// Before any initializer. It leaves a sanitizer's handlers in place, and the program's own replace
/// it later.
void handle_crashes();

/// While it lives, the crash handler can run in this thread even after a stack overflow.
class SignalStack {
 public:
  SignalStack();
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;
  ~SignalStack();

 private:
  void* memory_;
};

/// Never returns where another thread has crashed, so that a dying worker gives no more answers.
void halt_if_crashing();

}  // namespace tuned::runtime
