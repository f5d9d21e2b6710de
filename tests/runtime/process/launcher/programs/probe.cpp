// As a worker, does what its control socket says. As `probe FOLDER`, it is a careless program that
// holds a node.
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>

#include "runtime/process/entry/entry.hpp"
#include "runtime/process/launcher/spawner.hpp"

pid_t library_was_initialized_in();

namespace {

using namespace tuned;
using namespace tuned::runtime;

const pid_t initialized_in = ::getpid();

[[noreturn]] void* wait_for_ever(void* /*unused*/) {
  while (true) ::pause();
}

void start_early_thread(int /*argc*/, char** /*argv*/, char** envp) {
  for (; *envp != nullptr; ++envp) {
    pthread_t thread{};
    if (std::string_view(*envp) == "EARLY_THREAD=1")
      ::pthread_create(&thread, nullptr, wait_for_ever, nullptr);
  }
}
[[gnu::used, gnu::section(".preinit_array")]] void (*const early)(int, char**,
                                                                  char**) = start_early_thread;

void describe() {
  namespace fs = std::filesystem;
  std::cout << std::boolalpha << "folder " << fs::current_path().string() << "\ninput "
            << fs::read_symlink("/proc/self/fd/0").string() << "\nown session "
            << (::getsid(0) == ::getpid()) << "\nown initializers "
            << (initialized_in == ::getpid() && library_was_initialized_in() == ::getpid())
            << "\nfiles";
  for (int fd = 0; fd < 1000; ++fd) {
    const int flags = ::fcntl(fd, F_GETFD);
    if (flags >= 0) std::cout << ' ' << fd << (flags == FD_CLOEXEC ? "(cloexec)" : "");
  }
  std::cout << '\n' << std::ifstream("/proc/self/status").rdbuf();
}

/// A child, an orphan with a session of its own, and that orphan's child in yet another.
void start_strays() {
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0) std::abort();
  const auto stay = [&] {
    const pid_t pid = ::getpid();
    if (::write(ends[1], &pid, sizeof pid) < 0) std::abort();
    wait_for_ever(nullptr);
  };
  if (::fork() == 0) stay();
  if (::fork() == 0) {
    if (::fork() != 0) ::_exit(0);
    ::setsid();
    if (::fork() == 0) ::setsid();
    stay();
  }
  for (int i = 0; i < 3; ++i) {
    pid_t pid = 0;
    if (::read(ends[0], &pid, sizeof pid) < 0) std::abort();
    std::cout << ' ' << pid;
  }
}

std::string next_command() {
  std::array<char, 64> text{};
  return ::read(worker_control_fd(), text.data(), text.size() - 1) > 0 ? text.data() : "";
}

}  // namespace

void tuned::runtime::run_worker() {
  while (true) {
    const std::string command = next_command();
    if (command.empty()) wait_for_ever(nullptr);
    if (command.starts_with("exit ")) ::_exit(std::stoi(command.substr(5)));
    if (command == "abort") std::abort();
    if (command == "describe") describe();
    if (command == "complain") std::cerr << "a complaint";
    if (command == "pids" || command == "strays") std::cout << ::getpid() << ' ' << ::getppid();
    if (command == "strays") start_strays();
    if (command == "variables") {
      for (char** entry = environ; *entry != nullptr; ++entry) std::cout << *entry << ';';
    }
    std::cout << ".\n" << std::flush;
  }
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::signal(SIGCHLD, SIG_IGN);
  net::Loop loop;
  std::array<int, 2> control{};
  ::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, control.data());
  net::Fd output(::dup(STDOUT_FILENO));
  ::close(STDIN_FILENO);

  Spawner spawner(loop, {.folders = {argv[1]}});
  spawner.start(
      {.program = std::make_shared<Program>(Program{std::filesystem::canonical("/proc/self/exe")}),
       .folder = argv[1],
       .control = net::Fd(control[1]),
       .output = std::move(output)});
  const pid_t fork = ::fork();
  if (fork == 0) {
    ::alarm(100);
    wait_for_ever(nullptr);  // With copies of all the node's sockets.
  }
  std::cerr << fork << '\n';
  ::send(control[0], "strays", 6, 0);
  loop.run();
}
