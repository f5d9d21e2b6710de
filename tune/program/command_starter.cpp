#include "tune/program/command_starter.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <memory_resource>
#include <utility>

#include "net/system_limits.hpp"
#include "runtime/base/new_calls.hpp"

// The C library's other name for clone(), which ThreadSanitizer would take for a fork.
extern "C" int clone_process(int (*run)(void*), void* stack, int flags, void* argument,
                             ...) asm("__clone");

namespace tuned::program {
namespace {

using StreamNumbers = std::array<int, std::tuple_size_v<CommandStarter::Streams>>;

/// The most that the kernel takes for a command's words and variables, with their pointers.
constexpr std::size_t max_command_bytes = std::size_t{6} << 20U;
constexpr std::size_t starter_stack_bytes = std::size_t{256} << 10U;

[[noreturn]] void fail_to_start() { throw net::system_failure(errno, "cannot start the command"); }

/// A message of one byte, which carries the streams.
class StreamsMessage {
 public:
  StreamsMessage() = default;
  StreamsMessage(const StreamsMessage&) = delete;
  StreamsMessage& operator=(const StreamsMessage&) = delete;
  ~StreamsMessage() = default;

  bool send(int socket, const CommandStarter::Streams& streams) {
    StreamNumbers numbers{};
    std::ranges::transform(streams, numbers.begin(), &net::Fd::get);
    const cmsghdr rights{
        .cmsg_len = CMSG_LEN(sizeof numbers), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(control_.data(), &rights, sizeof rights);
    std::memcpy(&control_[CMSG_LEN(0)], numbers.data(), sizeof numbers);
    return ::sendmsg(socket, &header_, MSG_NOSIGNAL) == 1;
  }

  bool receive(int socket, StreamNumbers& numbers) {
    if (::recvmsg(socket, &header_, MSG_CMSG_CLOEXEC) != 1) return false;
    std::memcpy(numbers.data(), &control_[CMSG_LEN(0)], sizeof numbers);
    return (header_.msg_flags & MSG_CTRUNC) == 0;
  }

 private:
  char byte_ = 0;
  iovec data_{&byte_, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(StreamNumbers))> control_{};
  msghdr header_{.msg_iov = &data_,
                 .msg_iovlen = 1,
                 .msg_control = control_.data(),
                 .msg_controllen = control_.size()};
};

char* copy_text(const std::string& text, std::pmr::memory_resource& memory) {
  return static_cast<char*>(
      std::memcpy(memory.allocate(text.size() + 1, 1), text.c_str(), text.size() + 1));
}

char** copy_texts(std::span<const std::string> texts, std::pmr::memory_resource& memory) {
  char** const pointers =
      std::pmr::polymorphic_allocator<char*>(&memory).allocate(texts.size() + 1);
  *std::ranges::transform(texts, pointers, [&](const std::string& text) {
     return copy_text(text, memory);
   }).out = nullptr;
  return pointers;
}

/// Holding the worker's links or logs open would hide that it has closed them. `socket` takes the
/// numbers of all streams, so that none arrives with the number of another.
void keep_only(int socket) {
  constexpr int count = std::tuple_size_v<StreamNumbers>;
  for (int target = 0; target < count; ++target) ::dup3(socket, target, O_CLOEXEC);
  if (::syscall(runtime::new_call::close_range, count, ~0U, 0) == 0) return;
  for (int fd = count, end = ::getdtablesize(); fd < end; ++fd) ::close(fd);
}

}  // namespace

/// Memory that this process shares with its copy, at the same address. The functions run in the
/// copy, where another thread's locks stay taken for good, so they allocate nothing.
struct CommandStarter::Shared {
  pid_t parent;
  int socket;
  char** words;
  char** settings;
  const char* folder;
  StreamNumbers streams;
  Started started;
  std::array<std::byte, max_command_bytes> texts;
  /// For a script without `#!`, execvpe() puts the words' pointers on the stack.
  alignas(16) std::array<std::byte, max_command_bytes + starter_stack_bytes> command_stack;
  alignas(16) std::array<std::byte, starter_stack_bytes> stack;

  /// False where the parent has ended already.
  [[nodiscard]] bool end_with_parent() const {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    return ::getppid() == parent;
  }

  static int execute(void* memory) {
    Shared& self = *static_cast<Shared*>(memory);
    if (!self.end_with_parent()) return 1;
    ::setsid();
    for (int target = 0; const int stream : self.streams) ::dup2(stream, target++);
    sigset_t no_signals;
    ::sigemptyset(&no_signals);
    ::sigprocmask(SIG_SETMASK, &no_signals, nullptr);
    self.started.at = std::chrono::steady_clock::now();
    if (::chdir(self.folder) == 0) ::execvpe(self.words[0], self.words, self.settings);
    self.started.error = errno;
    return 127;
  }

  static int serve(void* memory) {
    Shared& self = *static_cast<Shared*>(memory);
    if (!self.end_with_parent()) return 1;
    sigset_t all_signals;
    ::sigfillset(&all_signals);
    ::sigprocmask(SIG_SETMASK, &all_signals, nullptr);
    for (const int number : {SIGPIPE, SIGINT, SIGTERM}) ::signal(number, SIG_DFL);
    ::prctl(PR_SET_NAME, "tuned-starter");
    keep_only(self.socket);
    if (::chdir("/") != 0) return 1;  // Out of the first trial's folder.
    while (StreamsMessage().receive(0, self.streams)) {
      // Returns when the command has been executed, or its process has ended.
      self.started.pid =
          ::clone_process(execute, self.command_stack.data() + self.command_stack.size(),
                          CLONE_VM | CLONE_VFORK | CLONE_PARENT, memory);
      if (self.started.pid < 0) self.started.error = errno;
      for (const int stream : self.streams) ::close(stream);
      if (::write(0, "", 1) != 1) break;
    }
    return 0;
  }
};

CommandStarter& CommandStarter::get() {
  static auto* const starter = new CommandStarter();
  return *starter;
}

// Pages cost nothing until they are used.
CommandStarter::CommandStarter()
    : shared_(static_cast<Shared*>(::mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE,
                                          MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
  if (shared_ == MAP_FAILED) fail_to_start();
}

void CommandStarter::restart() {
  if (pid_ > 0) {
    ::kill(pid_, SIGKILL);
    ::waitpid(std::exchange(pid_, -1), nullptr, __WALL);
  }
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_to_start();
  socket_ = net::Fd(ends[0]);
  const net::Fd its_end(ends[1]);
  shared_->parent = ::getpid();
  shared_->socket = its_end.get();
  pid_ = ::clone_process(Shared::serve, shared_->stack.data() + shared_->stack.size(), 0, shared_);
  if (pid_ < 0) fail_to_start();
}

CommandStarter::Started CommandStarter::start(std::span<const std::string> words,
                                              std::span<const std::string> settings,
                                              const std::filesystem::path& folder,
                                              const Streams& streams) {
  try {
    std::pmr::monotonic_buffer_resource memory(shared_->texts.data(), shared_->texts.size(),
                                               std::pmr::null_memory_resource());
    shared_->words = copy_texts(words, memory);
    shared_->settings = copy_texts(settings, memory);
    shared_->folder = copy_text(folder.native(), memory);
  } catch (const std::bad_alloc&) {
    return {.error = E2BIG};
  }
  shared_->started = {};
  // An earlier command may have stopped or killed the copy.
  if (pid_ > 0) ::kill(pid_, SIGCONT);
  if (!StreamsMessage().send(socket_.get(), streams)) {
    restart();
    if (!StreamsMessage().send(socket_.get(), streams)) fail_to_start();
  }
  char answer = 0;
  const bool is_answered = TEMP_FAILURE_RETRY(::read(socket_.get(), &answer, 1)) == 1;
  if (is_answered && shared_->started.pid > 0) return shared_->started;
  errno = is_answered ? shared_->started.error : EAGAIN;
  fail_to_start();
}

}  // namespace tuned::program
