// What the tests and their program, holder.cpp, both run on workers.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <string>
#include <tuned/tuned.hpp>

#include "tests/system/hosts/whole_file.hpp"

namespace tuned::testing {

inline constexpr const char* stray_command_line = "sleep 300 ";

/// Leaves a file in the working directory, and a process with a session of its own and no parent.
/// Gives the id of the calling process.
inline int litter() {
  write_file("litter", "text");
  const pid_t child = ::fork();
  if (child == 0) {
    if (::setsid() > 0 && ::fork() == 0) ::execlp("sleep", "sleep", "300", nullptr);
    ::_exit(0);
  }
  ::waitpid(child, nullptr, 0);
  return ::getpid();
}

struct Keeper {
  [[nodiscard]] int make_litter() const { return name.empty() ? 0 : litter(); }
  [[nodiscard]] std::string read() const { return read_file(name); }

  using Methods = tuned::Methods<&Keeper::make_litter, &Keeper::read>;

  std::string name = "data";
};

}  // namespace tuned::testing
