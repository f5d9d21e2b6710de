#include "runtime/cluster/ssh/shell.hpp"

#include <sstream>

#include "runtime/base/child/command.hpp"
#include "runtime/base/shell_words.hpp"

namespace tuned::cluster {
namespace {

/// The ssh command for `machine`. It never prompts, since many run at once.
Words ssh_to(const Machine& machine) {
  Words words{"ssh", "-T"};
  for (const Words& options :
       {machine.ssh_options, {"BatchMode=yes", "ConnectTimeout=15", "ServerAliveInterval=15"}}) {
    for (const std::string& option : options) words.insert(words.end(), {"-o", option});
  }
  if (!machine.user.empty()) words.insert(words.end(), {"-l", machine.user});
  if (machine.port != 0) words.insert(words.end(), {"-p", std::to_string(machine.port)});
  if (!machine.key.empty()) words.insert(words.end(), {"-i", machine.key});
  words.insert(words.end(), {"--", machine.host});
  return words;
}

std::string explain(const runtime::CommandResult& result) {
  const auto says = [&result](const char* words) {
    return result.errors.find(words) != std::string::npos;
  };
  if (result.exit_status < 0 || result.errors.empty()) {
    return "it " + result.fault + (result.is_late ? " (--timeout).\n" : ".\n") + result.errors;
  }
  if (says("Host key verification failed")) {
    return result.errors + " Log in once with ssh, to check and keep its key.";
  }
  if (says("Permission denied (")) {
    return result.errors + " It needs a login without a password: a key, or one in ssh-agent.";
  }
  return result.errors;
}

}  // namespace

std::string Shell::call(const std::string& command, std::string input) const {
  Words words{"sh", "-c", command};
  if (!machine_.host.empty()) {
    // The user's own shell reads this first, and may be csh or fish.
    const std::string line = quoted_line(words);
    words = ssh_to(machine_);
    words.push_back(line);
  }
  runtime::CommandResult result = runtime::run_command({words, std::move(input), time_limit_});
  if (result.fault.empty()) return std::move(result.output);
  throw Error(result.is_late ? ErrorCode::timed_out : ErrorCode::unavailable, explain(result));
}

Said Shell::run(const std::string& script) const {
  constexpr std::string_view mark = "@tuned-";
  // Over ssh a login shell, for the usual PATH and `module`. Locally, the caller's environment.
  const std::string bash = machine_.host.empty() ? "bash -s" : "bash -l -s";
  std::istringstream lines(
      call("command -v bash >/dev/null && exec " + bash + "; exec sh -s", script));
  Said said;
  for (std::string line; std::getline(lines, line);) {
    const std::size_t space = line.find(' ');
    if (!line.starts_with(mark) || space == std::string::npos) continue;
    const auto [entry, is_first] = said.try_emplace(line.substr(mark.size(), space - mark.size()));
    entry->second.append(is_first ? "" : "\n").append(line.substr(space + 1));
  }
  return said;
}

void Shell::unpack(const std::string& archive, const std::string& folder) const {
  // Another host that shares the disk may get there first.
  static_cast<void>(call(
      R"sh(IFS= read -r copy && part=$(mktemp -d "$copy.XXXXXX") || exit; )sh"
      R"sh(tar -xof - -C "$part" && chmod 755 "$part" && mv -T "$part" "$copy" 2>/dev/null; )sh"
      R"sh(rm -rf "$part"; test -d "$copy")sh",
      folder + '\n' + archive));
}

}  // namespace tuned::cluster
