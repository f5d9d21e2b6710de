// The launcher: `launcher NODE_PID [LEFTOVER...]`. It starts a node's fork servers, and
// outlives the node just long enough to end all that descends from them. It starts with every
// signal blocked and keeps them so, since only the node's end may end it.
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <utility>

#include "runtime/base/files/remove_tree.hpp"
#include "runtime/base/new_calls.hpp"
#include "runtime/extension/children.hpp"
#include "runtime/process/confine/confine.hpp"
#include "runtime/process/confine/privileges.hpp"
#include "runtime/process/packet.hpp"

namespace tuned::runtime {
namespace {

constexpr int node_check_ms = 100;

void close_inherited_files() {
  ::fcntl(lock_fd, F_SETFD, FD_CLOEXEC);
  if (::syscall(new_call::close_range, lock_fd + 1, ~0U, 0) == 0) return;
  const long limit = ::sysconf(_SC_OPEN_MAX);
  for (int fd = lock_fd + 1; fd < limit; ++fd) ::close(fd);
}

/// By the system call, as posix_spawn() leaves the C library's own signals ignored, and
/// sigaction() refuses those.
void reset_signal_actions() {
  const std::array<std::uint64_t, 4> default_action{};
  for (int signal = 1; signal < NSIG; ++signal) {
    ::syscall(SYS_rt_sigaction, signal, default_action.data(), nullptr, NSIG / CHAR_BIT);
  }
}

[[noreturn]] void give_up(const char* action, const char* subject) {
  const int error = errno;
  ::dprintf(STDERR_FILENO, "cannot %s %s: %s", action, subject, std::strerror(error));
  if (error == ENOEXEC) ::dprintf(STDERR_FILENO, ". It may be built for another architecture.");
  if (error == EACCES) ::dprintf(STDERR_FILENO, ". Its file system may be mounted noexec.");
  ::_exit(127);
}

void* map_or_give_up(std::size_t size, int flags, int fd) {
  void* memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | flags, fd, 0);
  if (memory == MAP_FAILED) give_up("read", "the command");
  return memory;
}

/// Maps the command file, and returns its strings as a null-terminated array.
char** read_command(int fd) {
  const auto size = static_cast<std::size_t>(::lseek(fd, 0, SEEK_END));
  auto* text = static_cast<char*>(map_or_give_up(size, 0, fd));
  auto** words = static_cast<char**>(map_or_give_up((size + 1) * sizeof(char*), MAP_ANONYMOUS, -1));
  char** next = words;
  for (char* word = text; word < text + size; word += std::strlen(word) + 1) *next++ = word;
  return words;
}

unsigned to_id(const char* word) { return static_cast<unsigned>(std::strtoul(word, nullptr, 10)); }

/// Takes a list, and the empty word that ends it, from the front of `words`.
std::span<char* const> take_list(char**& words) {
  char** const first = words;
  while (**words != '\0') ++words;
  return {first, words++};
}

void confine_or_give_up(const ConfinementWords& words, net::Fd listed_files = {}) {
  const char* const step = confine(words, std::move(listed_files));
  if (step == nullptr) return;
  ::dprintf(STDERR_FILENO, "it cannot %s: %s", step, std::strerror(errno));
  ::_exit(127);
}

/// Acts on the confinement at the front of `words`, and gives the rest.
char** take_confinement(char** words, net::Fd listed_files) {
  if (**words == '\0') return words + 1;
  ConfinementWords confinement{.user = to_id(words[0]), .group = to_id(words[1])};
  words += 2;
  confinement.rules = take_list(words);
  confinement.temporary = take_list(words);
  confine_or_give_up(confinement, std::move(listed_files));
  return words;
}

int try_confinement() {
  const ConfinementWords words{.user = ::geteuid(), .group = ::getegid()};
  Children children;
  const pid_t child = children.fork(0, confining_namespaces);
  if (child == 0) {
    confine_or_give_up(words);
    ::_exit(0);
  }
  if (child < 0)
    ::dprintf(STDERR_FILENO, "it cannot make user namespaces: %s", std::strerror(errno));
  int status = 0;
  return child > 0 && ::waitpid(child, &status, 0) == child && status == 0 ? 0 : 1;
}

/// Acts on the account at the front of `words`, and gives the rest.
char** take_account(char** words) {
  const char* id = *words++;
  if (*id == '\0') return words;
  const bool hides_processes = **words++ == '1';
  const char* closed = *words++;
  const std::span<char* const> shown = take_list(words);
  if (*closed != '\0' && !show_only(closed, shown)) give_up("mount a view of", closed);
  if (hides_processes && !hide_others_processes()) give_up("mount", "/proc");
  if (!become(to_id(id))) give_up("become Unix user", id);
  return words;
}

/// Limits processes and threads, which the kernel counts for each uid in each user namespace.
void bound_processes(rlim_t count) {
  const rlimit limit{count, count};
  if (count > 0) ::setrlimit(RLIMIT_NPROC, &limit);  // It fails only where the limit is lower.
}

[[noreturn]] void execute_fork_server(const PacketFds& fds, net::Fd listed_files) {
  ::dup2(fds[0].get(), node_fd);
  ::dup2(fds[2].get(), STDERR_FILENO);
  char** const words = read_command(fds[1].get());
  char** command = take_confinement(take_account(words + 1), std::move(listed_files));
  bound_processes(to_id(words[0]));
  const char* executable = command[0];
  if (::chdir(command[1]) != 0) give_up("enter", command[1]);

  // Blocked from the start, so that no thread of the program can swallow it.
  sigset_t child_ended;
  ::sigemptyset(&child_ended);
  ::sigaddset(&child_ended, SIGCHLD);
  ::sigprocmask(SIG_SETMASK, &child_ended, nullptr);

  // A file that the node has just written is busy while a fork of the node has it open.
  for (int attempt = 0; attempt < 200; ++attempt) {
    ::execle(executable, ::basename(executable), fork_server_flag, command[2], nullptr,
             command + 3);
    if (errno != ETXTBSY) break;
    ::poll(nullptr, 0, 10);
  }
  give_up("execute", executable);
}

class Launcher {
 public:
  // Watches the node by pidfd: a fork of the user's program may hold the node's socket open.
  explicit Launcher(pid_t node)
      : node_(node), node_end_(static_cast<int>(::syscall(new_call::pidfd_open, node, 0))) {
    const timeval limit{0, node_check_ms * 1000L};
    ::setsockopt(node_fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  }

  void run() {
    while (node_lives()) {
      std::array<pollfd, 3> events{
          {{node_fd, POLLIN, 0}, {children_.fd(), POLLIN, 0}, {node_end_.get(), POLLIN, 0}}};
      // Killing a fork server would also end the workers that have done nothing to it.
      const int resume_ms = children_.resume_stopped(Children::OnRepeatedStops::resume);
      const int due_ms = sooner(children_.sweep(), resume_ms);
      ::poll(events.data(), events.size(), sooner(due_ms, node_end_ ? -1 : node_check_ms));
      if (events[2].revents != 0 || (events[0].revents != 0 && !take_order())) break;
      while (const auto exited = children_.reap()) tell(*exited);
    }
    children_.end_all();
  }

 private:
  [[nodiscard]] bool node_lives() const { return ::getppid() == node_; }

  void tell(Packet packet) const {
    while (send_packet(node_fd, packet) == EAGAIN && node_lives()) {
    }
  }

  /// False once the node has hung up.
  bool take_order() {
    ReceivedPacket order;
    const Arrival arrival = receive_packet(node_fd, order);
    if (arrival != Arrival::packet) return arrival != Arrival::closed;
    if (order.packet.kind == Packet::Kind::kill) {
      children_.kill(order.packet.id);
      return true;
    }
    if (order.packet.kind == Packet::Kind::listed_files) {
      listed_files_ = std::move(order.fds[0]);
      return true;
    }
    net::Fd listed_files = std::exchange(listed_files_, {});
    errno = EMFILE;
    const int namespaces = order.packet.value == 1 ? confining_namespaces : 0;
    const pid_t pid = order.fds.back() ? children_.fork(order.packet.id, namespaces) : -1;
    if (pid == 0) execute_fork_server(order.fds, std::move(listed_files));
    if (pid < 0) tell({Packet::Kind::not_started, errno, order.packet.id});
    return true;
  }

  pid_t node_;
  net::Fd node_end_;  ///< Empty before Linux 5.3.
  net::Fd listed_files_;
  Children children_;
};

}  // namespace
}  // namespace tuned::runtime

int main(int argc, char** argv) {
  using namespace tuned::runtime;
  if (argc < 2) {
    ::dprintf(STDERR_FILENO, "A tuned node starts this program; it does nothing alone.\n");
    return 2;
  }
  if (::chdir("/") != 0) give_up("enter", "/");  // So that it keeps no file system busy.
  close_inherited_files();
  reset_signal_actions();
  if (std::string_view(argv[1]) == try_confinement_flag) return try_confinement();
  Launcher(static_cast<pid_t>(std::strtol(argv[1], nullptr, 10))).run();
  for (int word = 2; word < argc; ++word) tuned::remove_tree(AT_FDCWD, argv[word]);
  return 0;
}
