#include "runtime/extension/environment.hpp"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <tuned/error.hpp>

namespace tuned::runtime {
namespace {

constexpr auto host_names = std::to_array<std::string_view>(
    {// The login and its shell.
     "HOME", "USER", "USERNAME", "LOGNAME", "SHELL", "MAIL", "PWD", "OLDPWD", "SHLVL", "_",
     "KRB5CCNAME", "GPG_AGENT_INFO",
     // Its terminal and desktop.
     "TERM", "COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "COLUMNS", "LINES", "GPG_TTY",
     "TMUX", "TMUX_PANE", "STY", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "WINDOWID",
     "SESSION_MANAGER", "DESKTOP_SESSION",
     // The host and its devices.
     "HOST", "HOSTNAME", "HOSTTYPE", "MACHTYPE", "OSTYPE", "TMPDIR", "TMP", "TEMP",
     "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "NVIDIA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
     "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
     // A systemd service.
     "INVOCATION_ID", "JOURNAL_STREAM", "NOTIFY_SOCKET", "SYSTEMD_EXEC_PID", "LISTEN_FDS",
     "LISTEN_PID", "LISTEN_FDNAMES"});

constexpr auto host_prefixes = std::to_array<std::string_view>(
    {"TUNED_", "SSH_", "XDG_", "DBUS_", "SUDO_", "SLURM_", "SLURMD_", "PBS_", "LSB_"});

bool has_nul(std::string_view text) { return text.find('\0') != std::string_view::npos; }

[[noreturn]] void refuse(const std::string& message) {
  throw Error(ErrorCode::invalid_argument, message);
}

}  // namespace

Variables current_variables() {
  Variables variables;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text(*entry);
    const auto equals = text.find('=');
    if (equals == 0 || equals == std::string_view::npos) continue;
    variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return variables;
}

std::optional<unsigned> parse_count(std::string_view value) {
  unsigned count = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), count);
  if (error != std::errc() || end != value.end()) return std::nullopt;
  return count;
}

bool is_host_variable(std::string_view name) {
  return std::ranges::find(host_names, name) != host_names.end() ||
         std::ranges::any_of(host_prefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

bool matches(std::string_view name, const std::vector<std::string>& patterns) {
  const auto fits = [&](const char* pattern) {
    return std::string_view(pattern) == "*" ||
           ::fnmatch(pattern, std::string(name).c_str(), 0) == 0;
  };
  bool included = false;
  for (const auto& pattern : patterns) {
    if (!pattern.starts_with('!')) {
      included = included || fits(pattern.c_str());
    } else if (fits(pattern.c_str() + 1)) {
      return false;
    }
  }
  return included;
}

void check(const Env& env) {
  for (const auto& [name, value] : env.vars) {
    if (name.empty()) refuse("Env::vars has a variable with an empty name. Name it, or remove it.");
    // What follows an `=` is most likely a value, and values may be secrets.
    const auto shown = name.substr(0, name.find_first_of(std::string_view("=\0", 2)));
    if (shown.size() < name.size()) {
      refuse("Env::vars: the name that starts with '" + shown +
             "' holds an '=' or a NUL byte. Give the name and the value apart.");
    }
    if (has_nul(value)) {
      refuse("Env::vars: the value of " + name +
             " holds a NUL byte, which no environment can. Encode it, or pass it as an argument.");
    }
  }
  if (std::ranges::any_of(env.inherit, has_nul)) {
    refuse("Env::inherit has a pattern with a NUL byte, which no name can match. Remove it.");
  }
}

Variables inheritable(const Variables& now, const Variables& at_start, const Variables& given,
                      const std::vector<std::string>& patterns) {
  Variables passed;
  for (const auto& [name, value] : now) {
    // A job's limits hold in its workers too.
    const bool is_setting = name.starts_with("TUNED_MAX_");
    if (!is_setting && (is_host_variable(name) || !matches(name, patterns))) continue;
    const auto first = at_start.find(name);
    if (first == at_start.end() || first->second != value) {
      passed.emplace_hint(passed.end(), name, value);
    } else if (const auto original = given.find(name); original != given.end()) {
      passed.insert(passed.end(), *original);
    }
  }
  return passed;
}

}  // namespace tuned::runtime

std::string_view tuned::to_string(EnvLayer layer) {
  constexpr auto names = std::to_array<std::string_view>(
      {"node", "inherited", "declared", "namespace", "vars", "hook", "runtime"});
  return names.at(static_cast<std::size_t>(layer));
}
