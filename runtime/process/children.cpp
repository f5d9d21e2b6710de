#include "runtime/extension/children.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstring>
#include <ctime>
#include "runtime/process/packet.hpp"

namespace tuned::runtime {
namespace {

constexpr std::size_t max_children = std::size_t{1} << 18U;  // Pages cost nothing until used.
constexpr std::int64_t min_sweep_gap_us = 10'000;
constexpr std::int64_t sweep_gap_per_scan = 50;  // So scanning takes at most 2% of a core.
constexpr std::int64_t end_limit_us = 10'000'000;
/// Not at once: whoever suspends a whole job stops its processes one after another.
constexpr std::int64_t longest_stop_us = 500'000;
constexpr int max_stops = 4;

/// By the system call: a fork server runs before the C library's initializers, without which
/// clock_gettime() crashes in glibc 2.28.
std::int64_t read_clock_us(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  ::syscall(SYS_clock_gettime, clock, &time);
  return std::int64_t{time.tv_sec} * 1'000'000 + time.tv_nsec / 1000;
}

/// False where there is no such child. Leaves one that has ended unreaped, and names it in `info`.
bool peek(idtype_t type, pid_t pid, siginfo_t& info) {
  info.si_pid = 0;
  return ::waitid(type, static_cast<id_t>(pid), &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool has_children() {
  siginfo_t info{};
  return peek(P_ALL, 0, info);
}

void kill_with_group(pid_t pid) {
  ::kill(pid, SIGKILL);
  ::kill(-pid, SIGKILL);
}

template <class Visit>
void for_each_process(Visit visit) {
  const net::Fd folder(::open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  std::array<char, 16384> entries{};
  long size = 0;
  while ((size = ::syscall(SYS_getdents64, folder.get(), entries.data(), entries.size())) > 0) {
    for (const char* entry = entries.data(); entry < entries.data() + size;) {
      decltype(dirent64::d_reclen) length = 0;
      std::memcpy(&length, entry + offsetof(dirent64, d_reclen), sizeof length);
      pid_t pid = 0;
      std::from_chars(entry + offsetof(dirent64, d_name), entry + length, pid);
      if (pid > 0) visit(pid);
      entry += length;
    }
  }
}

}  // namespace

Children::Children() {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  sigset_t child_ended;
  ::sigemptyset(&child_ended);
  ::sigaddset(&child_ended, SIGCHLD);
  ::pthread_sigmask(SIG_BLOCK, &child_ended, nullptr);
  signals_ = net::Fd(::signalfd(-1, &child_ended, SFD_CLOEXEC | SFD_NONBLOCK));
  void* memory = ::mmap(nullptr, max_children * sizeof(Child), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return;
  ::madvise(memory, max_children * sizeof(Child), MADV_NOHUGEPAGE);
  table_ = static_cast<Child*>(memory);
}

Children::~Children() {
  if (table_ != nullptr) ::munmap(table_, max_children * sizeof(Child));
}

pid_t Children::fork(std::uint64_t id, int namespaces) {
  if (table_ == nullptr || !signals_ || count_ == max_children) {
    errno = ENOMEM;
    return -1;
  }
  const pid_t parent = ::getpid();
  const pid_t pid =
      namespaces == 0 ? ::fork()
                      : static_cast<pid_t>(::syscall(SYS_clone, namespaces | SIGCHLD, 0, 0, 0, 0));
  if (pid > 0) table_[count_++] = {pid, id};
  if (pid == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    // From a new PID namespace the parent cannot be seen.
    if (::getppid() != parent && ::getppid() != 0) ::_exit(1);
    ::setsid();
  }
  return pid;
}

void Children::kill(std::uint64_t id) {
  const auto children = known();
  const auto child = std::ranges::find(children, id, &Child::id);
  if (child != children.end()) kill_with_group(child->pid);
}

std::optional<Packet> Children::reap() {
  // First, so that a child that ends after the last look below wakes the caller again.
  signalfd_siginfo pending{};
  [[maybe_unused]] const auto ignored = ::read(signals_.get(), &pending, sizeof pending);

  for (siginfo_t info{}; peek(P_ALL, 0, info) && info.si_pid != 0;) {
    const pid_t pid = info.si_pid;
    ::kill(-pid, SIGKILL);
    int status = 0;
    ::waitpid(pid, &status, 0);
    may_have_orphans_ = true;
    const auto children = known();
    const auto child = std::ranges::find(children, pid, &Child::pid);
    if (child == children.end()) continue;
    const Packet exited{Packet::Kind::exited,
                        child->is_killed_for_stops ? W_EXITCODE(0, SIGSTOP) : status, child->id};
    *child = children.back();
    --count_;
    return exited;
  }
  return {};
}

void Children::kill_orphans() const {
  // Asking waitid() whether a process is ours is far cheaper than reading its /proc/PID/stat.
  for_each_process([children = known()](pid_t pid) {
    siginfo_t info{};
    if (peek(P_PID, pid, info) && std::ranges::find(children, pid, &Child::pid) == children.end()) {
      kill_with_group(pid);
    }
  });
}

int Children::sweep() {
  if (!may_have_orphans_) return -1;
  if (has_children()) {
    const std::int64_t now_us = read_clock_us();
    if (now_us < next_sweep_us_) return static_cast<int>((next_sweep_us_ - now_us) / 1000) + 1;
    const std::int64_t before_us = read_clock_us(CLOCK_THREAD_CPUTIME_ID);
    kill_orphans();
    const std::int64_t scan_us = read_clock_us(CLOCK_THREAD_CPUTIME_ID) - before_us;
    next_sweep_us_ = now_us + std::max(min_sweep_gap_us, scan_us * sweep_gap_per_scan);
  }
  may_have_orphans_ = false;  // Until a killed orphan ends, and leaves orphans of its own.
  return -1;
}

int Children::resume_stopped(OnRepeatedStops policy) {
  const auto children = known();
  const std::int64_t now_us = read_clock_us();
  for (siginfo_t info{};
       ::waitid(P_ALL, 0, &info, WSTOPPED | WCONTINUED | WNOHANG) == 0 && info.si_pid != 0;
       info.si_pid = 0) {
    const auto child = std::ranges::find(children, info.si_pid, &Child::pid);
    if (child == children.end()) continue;
    child->stopped_us = info.si_code == CLD_STOPPED ? now_us : 0;
    may_have_stopped_ = true;
  }
  if (!may_have_stopped_) return -1;
  int next_ms = -1;
  for (Child& child : children) {
    if (child.stopped_us == 0) continue;
    if (const std::int64_t left_us = child.stopped_us + longest_stop_us - now_us; left_us > 0) {
      next_ms = sooner(next_ms, static_cast<int>(left_us / 1000) + 1);
      continue;
    }
    child.stops = child.stopped_us - child.resumed_us < longest_stop_us ? child.stops + 1 : 1;
    child.stopped_us = 0;
    child.resumed_us = now_us;
    child.is_killed_for_stops = policy == OnRepeatedStops::kill && child.stops >= max_stops;
    ::kill(child.pid, child.is_killed_for_stops ? SIGKILL : SIGCONT);
  }
  may_have_stopped_ = next_ms >= 0;
  return next_ms;
}

void Children::end_all() {
  for (const Child& child : known()) kill_with_group(child.pid);
  count_ = 0;
  const std::int64_t deadline_us = read_clock_us() + end_limit_us;
  while (has_children() && read_clock_us() < deadline_us) {
    kill_orphans();
    pollfd ended{fd(), POLLIN, 0};
    ::poll(&ended, 1, 10);
    static_cast<void>(reap());  // With no child known, one call reaps all.
  }
}

}  // namespace tuned::runtime
