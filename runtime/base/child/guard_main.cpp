// The guard: `guard PARENT_PID`. It leads the process group of a command that its parent runs, and
// kills that group if the parent is killed first. It starts with every signal blocked.
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

int main(int argc, char** argv) {
  if (argc != 2 || ::getpgrp() != ::getpid()) {
    ::dprintf(STDERR_FILENO, "tuned starts this program; it does nothing alone.\n");
    return 2;
  }
  sigset_t hang_up;
  ::sigemptyset(&hang_up);
  ::sigaddset(&hang_up, SIGHUP);
  ::prctl(PR_SET_PDEATHSIG, SIGHUP);
  const long parent = std::strtol(argv[1], nullptr, 10);
  // The signal comes when a thread ends, and again for each thread that inherits this process.
  while (::getppid() == parent) ::sigwaitinfo(&hang_up, nullptr);
  return ::kill(0, SIGKILL);
}
