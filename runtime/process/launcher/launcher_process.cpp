#include "runtime/process/launcher/launcher_process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <string>
#include <system_error>
#include <tuned/error.hpp>
#include <vector>

#include "net/system_limits.hpp"
#include "runtime/base/child/command.hpp"
#include "runtime/base/child/own_programs.hpp"
#include "runtime/base/files/file_io.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

pid_t spawn_launcher(int socket, const Leftovers& leftovers) {
  const fs::path program = own_program("launcher");
  std::vector<std::string> words{"tuned-launcher", std::to_string(::getpid())};
  for (const fs::path& folder : leftovers.folders) words.push_back(fs::absolute(folder));
  const std::vector<char*> arguments = pointers_to(words);
  // Under numbers that the steps below do not use: before glibc 2.29, a descriptor that is copied
  // onto itself is still closed by exec.
  const net::Fd node = own_result(::fcntl(socket, F_DUPFD_CLOEXEC, lock_fd + 1));
  const net::Fd lock = leftovers.lock
                           ? own_result(::fcntl(leftovers.lock.get(), F_DUPFD_CLOEXEC, lock_fd + 1))
                           : net::Fd();
  const std::array<char*, 1> no_variables{};

  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, node.get(), node_fd);
  ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  ::posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  ::posix_spawn_file_actions_adddup2(&files, lock ? lock.get() : STDIN_FILENO, lock_fd);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t all;
  ::sigfillset(&all);
  ::posix_spawnattr_setsigmask(&attributes, &all);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

  pid_t pid = 0;
  const int error = ::posix_spawn(&pid, program.c_str(), &files, &attributes, arguments.data(),
                                  no_variables.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (error == 0) return pid;
  throw Error(
      ErrorCode::unavailable,
      "cannot start " + program.string() + ": " + std::generic_category().message(error) +
          net::name_limit(error) +
          (error == ENOENT ? ". Keep that folder beside the library, as it was installed." : "."));
}

/// Writes the command of Packet::Kind::start to a file: no packet could hold a large environment.
net::Fd write_command(const Program& program) {
  std::string text;
  const auto add = [&](const std::string& word) {
    text.append(word, 0, word.find('\0')).push_back('\0');  // One word never becomes two.
  };
  add(std::to_string(program.max_processes));
  if (const auto& account = program.account) {
    add(std::to_string(account->id));
    add(account->hides_processes ? "1" : "0");
    add(account->closed);
    for (const fs::path& folder : account->folders) add(folder);
  }
  add("");
  if (const auto& confinement = program.confinement) {
    add(std::to_string(::geteuid()));
    add(std::to_string(::getegid()));
    for (const auto* rules : {confinement->public_paths.get(), &confinement->own_paths}) {
      for (const PathRule& rule : *rules) {
        add(std::string{static_cast<char>(rule.mount), static_cast<char>(rule.right)} + rule.path);
      }
    }
    add("");
    for (const TemporaryMount& mount : confinement->temporary) {
      add(mount.path);
      add(mount.folder);
    }
  }
  add("");
  add(fs::absolute(program.executable));
  add(program.loader_folder.empty() ? "/" : fs::absolute(program.loader_folder));
  add(std::to_string(program.loader.size()));
  for (const auto& [name, value] : program.loader) add(std::string(name).append("=").append(value));
  for (const auto& [name, value] : program.environment) {
    const bool shadowed = program.loader.contains(name) || name.starts_with(shadow_prefix);
    add(std::string(shadowed ? shadow_prefix : "").append(name).append("=").append(value));
  }
  net::Fd file = own_result(::memfd_create("tuned-command", MFD_CLOEXEC));
  if (!write_all(file.get(), text)) throw std::system_error(errno, std::generic_category());
  return file;
}

}  // namespace

LauncherProcess::LauncherProcess(net::Loop& loop, const Leftovers& leftovers,
                                 std::function<void()> on_readable) try
    : queue_(loop, std::move(on_readable)),
      pid_(spawn_launcher(queue_.take_other_end().get(), leftovers)) {
} catch (const std::system_error& error) {
  throw Error(ErrorCode::unavailable, std::string("cannot start the launcher: ") + error.what() +
                                          net::name_limit(error.code().value()));
}

LauncherProcess::~LauncherProcess() {
  if (::getpid() != node_pid_) return;  // A fork of the program exits, and the node goes on.
  queue_.hang_up();
  // Where the program ignores SIGCHLD this waits just the same, and then fails.
  while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

net::Fd LauncherProcess::start_fork_server(std::uint64_t id, const Program& program,
                                           net::Fd socket) {
  net::Fd command = write_command(program);
  net::Fd errors = own_result(::memfd_create("tuned-loader-errors", MFD_CLOEXEC));
  net::Fd copy = own_result(::fcntl(errors.get(), F_DUPFD_CLOEXEC, 0));
  if (program.confinement && program.confinement->listed_files) {
    const int ruleset = program.confinement->listed_files->get();
    queue_.send({.packet = {Packet::Kind::listed_files},
                 .fds = {own_result(::fcntl(ruleset, F_DUPFD_CLOEXEC, 0))}});
  }
  queue_.send({.packet = {Packet::Kind::start, program.confinement ? 1 : 0, id},
               .fds = {std::move(socket), std::move(command), std::move(copy)}});
  return errors;
}

void LauncherProcess::kill_fork_server(std::uint64_t id) {
  queue_.send({{Packet::Kind::kill, 0, id}});
}

}  // namespace tuned::runtime
