// All of this runs before any initializer or in a signal's handler, so nothing here allocates.
#include "runtime/process/entry/crash_handler.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <ucontext.h>
#include <unwind.h>

#include <array>
#include <atomic>
#include <charconv>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <ctime>
#include <span>

#include "net/wire.hpp"
#include "runtime/base/new_calls.hpp"
#include "runtime/process/packet.hpp"
#include "runtime/proto/worker.pb.h"

namespace tuned::runtime {
namespace {

constexpr std::array crash_signals{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
constexpr std::size_t signal_stack_bytes = std::size_t{256} << 10U;  // Unused pages cost nothing.
constexpr std::size_t max_frames = 128;
constexpr int patience_with_names_ms = 8000;
constexpr time_t longest_handling_s = 15;

/// Static, since a thread may have little stack left.
struct Crash {
  pid_t worker = 0;
  std::atomic<pid_t> thread = 0;  ///< The first that has crashed.
  sigjmp_buf way_out{};
  bool is_unwinding = false;
  std::size_t frames = 0;
  std::array<std::array<char, 2 * sizeof(void*) + 1>, max_frames> addresses{};
  std::array<char*, max_frames + 2> arguments{};
  std::array<char, PATH_MAX> program{};
  std::array<char, 8192> text{};
  std::array<std::uint8_t, 16> header{};
};

Crash& crash() {
  static constinit Crash value;
  return value;
}

/// Gives this thread an alternate signal stack. Null where it has one already, or on failure.
void* add_signal_stack() {
  if (stack_t old{}; ::sigaltstack(nullptr, &old) != 0 || old.ss_sp != nullptr) return nullptr;
  void* memory = ::mmap(nullptr, signal_stack_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  const stack_t stack{.ss_sp = memory, .ss_flags = 0, .ss_size = signal_stack_bytes};
  ::sigaltstack(&stack, nullptr);
  return memory;
}

/// After a call through a bad pointer there is no code to unwind from, so this goes back to the
/// call.
void undo_bad_call([[maybe_unused]] const siginfo_t& info, [[maybe_unused]] ucontext_t& context) {
#if defined(__x86_64__)
  greg_t* registers = static_cast<greg_t*>(context.uc_mcontext.gregs);
  if (registers[REG_RIP] != reinterpret_cast<greg_t>(info.si_addr)) return;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): registers are numbers.
  registers[REG_RIP] = *reinterpret_cast<const greg_t*>(registers[REG_RSP]) - 1;
  registers[REG_RSP] += static_cast<greg_t>(sizeof(void*));
#endif
}

_Unwind_Reason_Code add_frame(_Unwind_Context* frame, void* /*argument*/) {
  constexpr int hexadecimal = 16;
  Crash& state = crash();
  int was_interrupted = 0;
  const _Unwind_Ptr next = _Unwind_GetIPInfo(frame, &was_interrupted);
  if (next == 0 || (state.frames == 0 && was_interrupted == 0)) return _URC_NO_REASON;
  auto& digits = state.addresses[state.frames];
  // A return address may lie in the line after the call.
  std::to_chars(digits.begin(), digits.end() - 1, was_interrupted != 0 ? next : next - 1,
                hexadecimal);
  state.arguments[++state.frames] = digits.data();
  return state.frames == max_frames ? _URC_END_OF_STACK : _URC_NO_REASON;
}

void collect_frames(const siginfo_t& info, ucontext_t& context) {
  Crash& state = crash();
  // A ruined stack makes the unwinder crash in turn. The frames so far are still good.
  if (sigsetjmp(state.way_out, 0) == 0) {  // NOLINT(cert-err52-cpp)
    state.is_unwinding = true;
    if (info.si_signo == SIGSEGV && info.si_code > 0) undo_bad_call(info, context);
    _Unwind_Backtrace(add_frame, nullptr);
  }
  state.is_unwinding = false;
}

bool find_program(std::span<char> path) {
  const std::size_t name_bytes = std::strlen(backtrace_program_name) + 1;
  if (::readlink("/proc/self/exe", path.data(), path.size() - name_bytes) <= 0) return false;
  std::memcpy(std::strrchr(path.data(), '/') + 1, backtrace_program_name, name_bytes);
  return true;
}

pid_t start_program(int input, int output) {
  Crash& state = crash();
  state.arguments[0] = state.program.data();
  // NOLINTBEGIN(*vfork*,*Vfork*): fork() would run handlers, and copy a large process.
  const pid_t child = ::vfork();
  if (child != 0) return child;
  ::dup2(input, STDIN_FILENO);
  ::dup2(output, STDOUT_FILENO);
  ::execve(state.arguments[0], state.arguments.data(), &state.arguments.back());
  ::_exit(127);
  // NOLINTEND(*vfork*,*Vfork*)
}

/// Runs the backtrace program on the collected addresses, and returns the length of its output.
std::size_t name_frames() {
  Crash& state = crash();
  const net::Fd maps(::open("/proc/self/maps", O_RDONLY | O_CLOEXEC));
  std::array<int, 2> pipe{};
  if (!maps || !find_program(state.program) || ::pipe2(pipe.data(), O_CLOEXEC) != 0) return 0;
  const pid_t child = start_program(maps.get(), pipe[1]);
  ::close(pipe[1]);
  if (child < 0) return 0;
  std::size_t length = 0;
  for (pollfd names{pipe[0], POLLIN, 0}; ::poll(&names, 1, patience_with_names_ms) > 0;) {
    const ssize_t more = ::read(pipe[0], state.text.data() + length, state.text.size() - length);
    if (more <= 0) break;
    length += static_cast<std::size_t>(more);
  }
  return length;  // The program ends with this process at the latest.
}

/// Sends the backtrace as a FromWorker frame, in one write, since the link may be in use.
void tell_node(std::size_t length) {
  using google::protobuf::internal::WireFormatLite;
  Crash& state = crash();
  std::uint8_t* end = WireFormatLite::WriteTagToArray(proto::FromWorker::kBacktraceFieldNumber,
                                                      WireFormatLite::WIRETYPE_LENGTH_DELIMITED,
                                                      state.header.data());
  end = WireFormatLite::WriteUInt32NoTagToArray(static_cast<std::uint32_t>(length), end);
  const auto header_bytes = static_cast<std::size_t>(end - state.header.data());
  net::Word size = net::to_word(static_cast<std::uint32_t>(header_bytes + length));
  std::array parts{iovec{size.data(), size.size()}, iovec{state.header.data(), header_bytes},
                   iovec{state.text.data(), length}};
  const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  ::sendmsg(node_fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void report_crash(const siginfo_t& info, ucontext_t& context) {
  Crash& state = crash();
  if (pid_t first = 0; !state.thread.compare_exchange_strong(first, new_call::thread_id())) {
    if (first != new_call::thread_id()) halt_if_crashing();
    if (state.is_unwinding) siglongjmp(state.way_out, 1);  // NOLINT(cert-err52-cpp)
    return;
  }
  // A timer kills the process if this hangs: the unwinder may need a lock that the crash holds.
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGKILL;
  const itimerspec limit{.it_interval = {}, .it_value = {longest_handling_s, 0}};
  if (timer_t timer{}; ::timer_create(CLOCK_MONOTONIC, &event, &timer) == 0) {
    ::timer_settime(timer, 0, &limit, nullptr);
  }
  collect_frames(info, context);
  if (const std::size_t length = name_frames(); length > 0) tell_node(length);
}

void on_crash(int signal, siginfo_t* info, void* context) {
  sigset_t others;
  ::sigfillset(&others);
  for (const int crash_signal : crash_signals) ::sigdelset(&others, crash_signal);
  ::pthread_sigmask(SIG_SETMASK, &others, nullptr);
  if (::getpid() == crash().worker) report_crash(*info, *static_cast<ucontext_t*>(context));
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

}  // namespace

void handle_crashes() {
  crash().worker = ::getpid();
  add_signal_stack();
  struct sigaction action {};
  action.sa_sigaction = on_crash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : crash_signals) {
    struct sigaction old {};
    if (::sigaction(signal, nullptr, &old) == 0 && old.sa_handler == SIG_DFL) {
      ::sigaction(signal, &action, nullptr);
    }
  }
}

SignalStack::SignalStack() : memory_(add_signal_stack()) {}

SignalStack::~SignalStack() {
  if (memory_ == nullptr) return;
  const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
  ::sigaltstack(&none, nullptr);
  ::munmap(memory_, signal_stack_bytes);
}

void halt_if_crashing() {
  while (crash().thread.load(std::memory_order_relaxed) != 0) ::pause();
}

}  // namespace tuned::runtime
