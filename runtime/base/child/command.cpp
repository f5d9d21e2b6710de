#include "runtime/base/child/command.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <tuned/error.hpp>

#include "net/fd.hpp"
#include "runtime/base/child/own_programs.hpp"
#include "runtime/base/new_calls.hpp"

namespace tuned::runtime {
namespace {

constexpr std::size_t max_output_bytes = std::size_t{16} << 20U;
constexpr std::size_t max_error_bytes = 4096;
constexpr std::size_t read_bytes = std::size_t{64} << 10U;
constexpr int max_last_reads = 16;  // A process that the command left running may write for ever.
constexpr int poll_period_ms = 50;

[[noreturn]] void cannot_start(const Command& command, int error) {
  throw Error(error == ENOENT ? ErrorCode::not_found : ErrorCode::unavailable,
              fmt::format("cannot run {}: {}.", command.words.front(),
                          std::generic_category().message(error)));
}

class Pipe {
 public:
  explicit Pipe(const Command& command) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) cannot_start(command, errno);
    reader_ = net::Fd(ends[0]);
    writer_ = net::Fd(ends[1]);
    ::fcntl(ends[0], F_SETFL, O_NONBLOCK);
  }

  [[nodiscard]] int reader() const { return reader_.get(); }
  [[nodiscard]] net::Fd take_writer() { return std::move(writer_); }

  /// False where there was nothing to read.
  bool read_into(std::string& text) {
    std::array<char, read_bytes> buffer;
    const ssize_t size = reader_ ? ::read(reader_.get(), buffer.data(), buffer.size()) : -1;
    if (size == 0) reader_ = {};
    if (size > 0) text.append(buffer.data(), static_cast<std::size_t>(size));
    return size > 0;
  }

 private:
  net::Fd reader_;
  net::Fd writer_;
};

/// The command's standard input, as a file in memory, since it may hold secrets.
net::Fd input_of(const Command& command) {
  net::Fd file(::memfd_create("input", MFD_CLOEXEC));
  const std::string& input = command.input;
  if (!file || ::pwrite(file.get(), input.data(), input.size(), 0) != std::ssize(input)) {
    cannot_start(command, errno);
  }
  return file;
}

/// Starts the command in the process group `group`, or in a new one where that is 0.
pid_t spawn(const Command& command, pid_t group, std::array<net::Fd, 3> streams) {
  std::vector<std::string> words = command.words;
  const std::vector<char*> argv = pointers_to(words);

  // Where the program has closed a standard stream, one of these has its number. Before glibc 2.29,
  // a descriptor that is copied onto itself is still closed by exec.
  for (net::Fd& stream : streams) {
    if (stream.get() > STDERR_FILENO) continue;
    net::Fd moved(::fcntl(stream.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    if (!moved) cannot_start(command, errno);
    stream = std::move(moved);
  }

  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  for (int target = 0; const net::Fd& stream : streams) {
    ::posix_spawn_file_actions_adddup2(&files, stream.get(), target++);
  }
  // Our threads block signals, and the daemons ignore SIGPIPE.
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  ::sigaddset(&signals, SIGPIPE);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setpgroup(&attributes, group);
  ::posix_spawnattr_setflags(
      &attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

  pid_t child = 0;
  const int error = ::posix_spawnp(&child, argv[0], &files, &attributes, argv.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (error != 0) cannot_start(command, error);
  return child;
}

/// Reaps `child`, and returns its CommandResult::fault. Nothing while it runs.
std::optional<std::string> fault_of(pid_t child, int& exit_status) {
  int status = 0;
  const pid_t ended = ::waitpid(child, &status, WNOHANG);
  if (ended == 0) return std::nullopt;
  if (ended < 0) return "ended in a way that is not known, since this program ignores SIGCHLD";
  if (WIFSIGNALED(status)) return fmt::format("was killed by signal {}", WTERMSIG(status));
  exit_status = WEXITSTATUS(status);
  return exit_status == 0 ? "" : fmt::format("exited with status {}", exit_status);
}

/// A process group that is killed if this process ends, in any way, while this object lives.
class GroupGuard {
 public:
  GroupGuard() {
    std::vector<std::string> words{"tuned-guard", std::to_string(::getpid())};
    const std::vector<char*> arguments = pointers_to(words);
    const std::array<char*, 1> no_variables{};
    posix_spawnattr_t attributes;
    ::posix_spawnattr_init(&attributes);
    sigset_t all;
    ::sigfillset(&all);
    ::posix_spawnattr_setsigmask(&attributes, &all);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    if (::posix_spawn(&pid_, own_program("guard").c_str(), nullptr, &attributes, arguments.data(),
                      no_variables.data()) != 0) {
      pid_ = 0;
    }
    ::posix_spawnattr_destroy(&attributes);
  }
  GroupGuard(const GroupGuard&) = delete;
  GroupGuard& operator=(const GroupGuard&) = delete;
  ~GroupGuard() {
    // If the guard has ended and SIGCHLD is ignored, its pid may be another process's by now.
    if (pid_ == 0 || ::waitpid(pid_, nullptr, WNOHANG) != 0) return;
    ::kill(pid_, SIGKILL);
    while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

  /// 0 where the guard's program cannot be started, as in a worker, which needs none.
  [[nodiscard]] pid_t group() const { return pid_; }

 private:
  pid_t pid_ = 0;
};

}  // namespace

CommandResult run_command(const Command& command, const std::stop_token& stop) {
  const GroupGuard guard;
  Pipe output(command);
  Pipe errors(command);
  const pid_t child = spawn(command, guard.group(),
                            {input_of(command), output.take_writer(), errors.take_writer()});
  const net::Fd child_end(static_cast<int>(::syscall(new_call::pidfd_open, child, 0)));
  const auto start = std::chrono::steady_clock::now();

  CommandResult result;
  const auto read = [&] {
    const bool has_output = output.read_into(result.output);
    const bool has_errors = errors.read_into(result.errors);
    result.errors.erase(0, result.errors.size() - std::min(result.errors.size(), max_error_bytes));
    return has_output || has_errors;
  };
  std::optional<std::string> fault;
  while (!(fault = fault_of(child, result.exit_status))) {
    std::array<pollfd, 3> events{
        {{output.reader(), POLLIN, 0}, {errors.reader(), POLLIN, 0}, {child_end.get(), POLLIN, 0}}};
    ::poll(events.data(), events.size(), poll_period_ms);
    read();
    if (!result.fault.empty()) continue;
    if (stop.stop_requested()) {
      result.fault = "was interrupted";
    } else if (result.output.size() > max_output_bytes) {
      result.fault = "printed too much";
    } else if (command.time_limit &&
               std::chrono::steady_clock::now() - start > *command.time_limit) {
      result.is_late = true;
      result.fault = fmt::format("did not end within {} s",
                                 std::chrono::duration<double>(*command.time_limit).count());
    }
    if (result.fault.empty()) continue;
    ::kill(child, SIGKILL);
    ::kill(-child, SIGKILL);  // It may have made a group of its own.
    if (guard.group() != 0) ::kill(-guard.group(), SIGKILL);
  }
  for (int reads = 0; reads < max_last_reads && read(); ++reads) {
  }
  if (result.fault.empty()) result.fault = *fault;
  result.errors.erase(result.errors.find_last_not_of(" \r\n") + 1);
  return result;
}

}  // namespace tuned::runtime
