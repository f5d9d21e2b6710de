// No initializer has run here, not even the C library's, and the program may bring an allocator
// that needs one. So there is no allocation, no getenv() and no exception in this file.
#include <fcntl.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <string_view>

#include "runtime/extension/children.hpp"
#include "runtime/process/entry/entry.hpp"
#include "runtime/process/packet.hpp"

namespace tuned::runtime {
namespace {

[[noreturn]] void give_up(std::string_view message) {
  [[maybe_unused]] const auto ignored = ::write(STDERR_FILENO, message.data(), message.size());
  ::_exit(127);
}

/// With other threads, workers are executed afresh: a fork would lack them, and keep their locks.
bool has_other_threads() {
  struct stat tasks {};
  return ::stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink > 3;  // 2, plus 1 per thread.
}

/// In place, since the C library will take `environ` from this array.
void drop_loader_variables(std::string_view count_text, char** envp) {
  int count = 0;
  std::from_chars(count_text.data(), count_text.data() + count_text.size(), count);
  char** kept = envp;
  for (char** entry = envp; *entry != nullptr; ++entry) {
    if (entry - envp < count) continue;
    const bool shadowed = std::string_view(*entry).starts_with(shadow_prefix);
    *kept++ = *entry + (shadowed ? shadow_prefix.size() : 0);
  }
  while (*kept != nullptr) *kept++ = nullptr;
}

class ForkServer {
 public:
  ForkServer(char** argv, char** envp) : argv_(argv), envp_(envp) {}

  void run() {
    tell({Packet::Kind::ready});
    while (true) {
      std::array<pollfd, 2> events{{{node_fd, POLLIN, 0}, {children_.fd(), POLLIN, 0}}};
      const int resume_ms = children_.resume_stopped(Children::OnRepeatedStops::kill);
      ::poll(events.data(), events.size(), sooner(children_.sweep(), resume_ms));
      if (events[1].revents != 0) {
        while (const auto exited = children_.reap()) tell(*exited);
      }
      if (events[0].revents != 0 && take_order() == Side::worker) return;
    }
  }

 private:
  enum class Side { server, worker };

  static void tell(Packet packet) {
    if (send_packet(node_fd, packet) != 0) ::_exit(0);
  }

  Side take_order() {
    ReceivedPacket order;
    const Arrival arrival = receive_packet(node_fd, order);
    if (arrival == Arrival::closed) ::_exit(0);  // The launcher ends whatever is left.
    if (arrival == Arrival::none_yet) return Side::server;
    if (order.packet.kind == Packet::Kind::start) return start(order);
    if (order.packet.kind == Packet::Kind::kill) children_.kill(order.packet.id);
    return Side::server;
  }

  Side start(const ReceivedPacket& order) {
    errno = EMFILE;
    const bool can_start = order.fds.back() && ::access(order.text.data(), X_OK) == 0;
    const pid_t pid = can_start ? children_.fork(order.packet.id) : -1;
    if (pid < 0) tell({Packet::Kind::not_started, errno, order.packet.id});
    if (pid != 0) return Side::server;

    if (order.packet.value == 1) tell({Packet::Kind::started, 0, order.packet.id});
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    ::dup2(order.fds[0].get(), node_fd);
    ::dup2(order.fds[1].get(), STDOUT_FILENO);
    ::dup2(order.fds[2].get(), STDERR_FILENO);
    sigset_t none;
    ::sigemptyset(&none);
    ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
    if (afresh_) execute_afresh(order.text.data());
    settle_worker(order.text.data(), argv_[2], envp_);
    return Side::worker;
  }

  [[noreturn]] void execute_afresh(const char* folder) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number.
    const auto* executable = reinterpret_cast<const char*>(::getauxval(AT_EXECFN));
    ::execle(executable, argv_[0], fresh_worker_flag, argv_[2], folder, nullptr, envp_);
    give_up("tuned: the worker's program can no longer be executed.\n");
  }

  char** argv_;
  char** envp_;
  bool afresh_ = has_other_threads();
  Children children_;
};

}  // namespace

void serve_forks(char** argv, char** envp) { ForkServer(argv, envp).run(); }

void settle_worker(const char* folder, const char* loader_variable_count, char** envp) {
  if (::chdir(folder) != 0) give_up("tuned: the worker cannot enter its working directory.\n");
  ::fcntl(node_fd, F_SETFD, FD_CLOEXEC);
  drop_loader_variables(loader_variable_count, envp);
}

}  // namespace tuned::runtime
