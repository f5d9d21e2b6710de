#include "runtime/base/child/group_guard.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <string>

#include "runtime/base/child/own_programs.hpp"

namespace tuned::runtime {

GroupGuard::GroupGuard() {
  std::string name = "tuned-guard";
  std::string parent = std::to_string(::getpid());
  const std::array<char*, 3> arguments{name.data(), parent.data(), nullptr};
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

GroupGuard::~GroupGuard() {
  // If the guard has ended and SIGCHLD is ignored, its pid may be another process's by now.
  if (pid_ == 0 || ::waitpid(pid_, nullptr, WNOHANG) != 0) return;
  ::kill(pid_, SIGKILL);
  while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace tuned::runtime
