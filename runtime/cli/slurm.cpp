#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "runtime/base/child/command.hpp"
#include "runtime/cli/commands.hpp"
#include "runtime/cluster/slurm/job_cluster.hpp"
#include "runtime/extension/environment.hpp"

namespace tuned::cli {
namespace {

/// Blocks the signals that attend() handles, in this thread and every later one.
sigset_t hold_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGCHLD}) {
    ::sigaddset(&signals, number);
  }
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

/// SIGINT or SIGTERM, where one has come; else 0.
int pending_stop() {
  sigset_t pending;
  ::sigpending(&pending);
  if (::sigismember(&pending, SIGINT) == 1) return SIGINT;
  return ::sigismember(&pending, SIGTERM) == 1 ? SIGTERM : 0;
}

pid_t start(Words words, const std::string& ticket) {
  Variables variables = runtime::current_variables();
  variables["TUNED_CLUSTER"] = ticket;
  Words settings;
  for (const auto& [name, value] : variables) settings.push_back(fmt::format("{}={}", name, value));

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t none;
  ::sigemptyset(&none);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int error =
      ::posix_spawnp(&child, words.front().c_str(), nullptr, &attributes,
                     runtime::pointers_to(words).data(), runtime::pointers_to(settings).data());
  ::posix_spawnattr_destroy(&attributes);
  if (error == 0) return child;
  throw Error(ErrorCode::not_found, fmt::format("cannot run {}: {}.", words.front(),
                                                std::generic_category().message(error)));
}

/// Waits for `child`, forwarding signals to it, and returns its exit status.
int attend(pid_t child, const sigset_t& signals) {
  int status = 0;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t info{};
    const int number = ::sigwaitinfo(&signals, &info);
    // A terminal has signalled the child too, and a second signal means "at once".
    if (number > 0 && number != SIGCHLD && info.si_code != SI_KERNEL) ::kill(child, number);
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace

int run_in_allocation(const std::vector<std::string>& command,
                      const std::vector<std::string>& node_flags) {
  const sigset_t signals = hold_signals();
  cluster::JobCluster allocation(to_options({.name = "head", .cpus = 0, .gpus = 0}), node_flags);
  const std::string news = allocation.await_nodes([] { return pending_stop() != 0; });
  if (const int signal = pending_stop(); signal != 0) return 128 + signal;
  fmt::print(stderr, "tuned: {}. On this host: export TUNED_CLUSTER={}\n", news,
             allocation.ticket_path());
  return attend(start(command, allocation.ticket_path()), signals);
}

}  // namespace tuned::cli
