#include "runtime/cli/node_flags.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

#include "runtime/config/quantities.hpp"
#include "runtime/env/worker_environment.hpp"
#include "runtime/extension/environment.hpp"
#include "runtime/node/host/gpus.hpp"
#include "runtime/node/host/hardware.hpp"
#include "runtime/node/users/confinements.hpp"

namespace tuned::cli {
namespace {

Error refusal(std::string_view flag, std::string_view wanted, std::string_view given) {
  return {ErrorCode::invalid_argument,
          fmt::format("{} needs {}, but got \"{}\".", flag, wanted, given)};
}

std::uint64_t parse_size(std::string_view flag, const std::string& given) {
  const std::uint64_t bytes = config::parse_size(given).value_or(0);
  if (bytes == 0) throw refusal(flag, "a size such as 512M, 8G or 1.5 GiB", given);
  return bytes;
}

std::uint64_t parse_count_bound(std::string_view flag, const std::string& given) {
  const unsigned count = runtime::parse_count(given).value_or(0);
  if (count == 0 && !given.empty()) throw refusal(flag, "a whole number above 0", given);
  return count;
}

std::pair<std::string, std::string> split(std::string_view flag, const std::string& given) {
  const std::size_t sign = given.find('=');
  if (sign == 0 || sign == std::string::npos) throw refusal(flag, "NAME=VALUE", given);
  return {given.substr(0, sign), given.substr(sign + 1)};
}

std::map<std::string, double> parse_resources(const std::vector<std::string>& resources) {
  std::map<std::string, double> amounts;
  for (const std::string& given : resources) {
    const auto [name, value] = split("--resource", given);
    amounts[name] = config::parse_real(value).value_or(-1);
    if (amounts[name] < 0) throw refusal("--resource", "NAME=AMOUNT, such as disks=2", given);
  }
  return amounts;
}

Variables parse_declared(const std::vector<std::string>& declarations, const Variables& own) {
  Variables declared;
  for (const std::string& given : declarations) {
    if (given.starts_with('=')) throw refusal("--env", "NAME or NAME=VALUE", "=...");
    if (given.find('=') != std::string::npos) {
      auto [name, value] = split("--env", given);
      declared[name] = std::move(value);
    } else if (const auto variable = own.find(given); variable != own.end()) {
      declared[given] = variable->second;
    } else {
      throw Error(
          ErrorCode::invalid_argument,
          fmt::format("--env {0}: this variable is not set. Export it, or give {0}=VALUE.", given));
    }
  }
  return declared;
}

runtime::IdRange parse_user_ids(const std::string& given) {
  const std::size_t dash = given.find('-');
  const auto first = runtime::parse_count(given.substr(0, dash));
  const auto last = runtime::parse_count(dash == std::string::npos ? "" : given.substr(dash + 1));
  if (!first || !last || *first > *last) {
    throw refusal("--user-ids", "FIRST-LAST, such as 70000-70999", given);
  }
  const runtime::IdRange range{*first, *last};
  // To the kernel the last two mean "leave the id as it is", in 16 and in 32 bits.
  if (range.holds(0) || range.holds(std::numeric_limits<std::uint16_t>::max()) ||
      range.holds(std::numeric_limits<std::uint32_t>::max())) {
    throw refusal("--user-ids", "a range without 0 (root), 65535 or 4294967295", given);
  }
  if (::geteuid() != 0) {
    throw Error(ErrorCode::permission_denied,
                "--user-ids needs root. Without the flag, all workers have the node's id.");
  }
  return range;
}

/// The node's variables that no worker gets, but that the admin can still ask for.
Variables withheld_variables(Variables own, const Variables& given, const NodeFlags& flags) {
  std::erase_if(own, [&](const auto& variable) {
    return given.contains(variable.first) || runtime::matches(variable.first, flags.hide_env);
  });
  return own;
}

void choose_how_users_are_kept_apart(const NodeFlags& flags, runtime::NodeOptions& options) {
  options.separates_users = ::geteuid() == 0;
  if (!flags.user_ids.empty()) options.user_ids = parse_user_ids(flags.user_ids);
  std::string why;
  if (options.separates_users) {
    why = runtime::why_cannot_hide_processes();
    options.hides_processes = why.empty();
  } else if (!flags.trust_users) {
    for (const std::string& path : flags.allow_read) options.allowed_paths.push_back({path, false});
    for (const std::string& path : flags.allow_write) options.allowed_paths.push_back({path, true});
    why = runtime::why_cannot_confine();
    options.confines_users = why.empty();
  }
  if (why.empty() || flags.trust_users) return;
  options.admin_only = fmt::format(
      "it serves only the admin, since it cannot {}: {}. Run it {} or, if all users are trusted, "
      "with --trust-users",
      options.separates_users ? "hide users' command lines from each other"
                              : "confine users' workers",
      why, options.separates_users ? "with CAP_SYS_ADMIN on Linux 5.8 or later" : "as root");
}

bool is_plain_name(const std::string& name) {
  return std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  });
}

}  // namespace

std::uint64_t parse_size_bound(std::string_view flag, const std::string& given) {
  return given.empty() ? 0 : parse_size(flag, given);
}

double parse_seconds(std::string_view flag, const std::string& given, int least) {
  constexpr double a_year_s = 365 * 24 * 3600;
  const double seconds = config::parse_duration(given).value_or(-1);
  if (seconds >= least && seconds <= a_year_s) return seconds;
  throw refusal(flag, fmt::format("a time from {} s to a year, such as 90s or 5m", least), given);
}

runtime::NodeOptions to_options(const NodeFlags& flags) {
  if (!is_plain_name(flags.name))
    throw refusal("--name", "letters, digits and -_. only", flags.name);
  if (flags.state.find_first_of(":;") != std::string::npos) {
    throw refusal("--state", "a path without : or ; since libraries are loaded from it",
                  flags.state);
  }
  const runtime::Hardware hardware = runtime::detect_hardware();
  const Variables own = runtime::current_variables();
  const Resources total{.cpus = flags.cpus.value_or(hardware.cpus),
                        .memory_bytes = flags.memory.empty() ? hardware.memory_bytes
                                                             : parse_size("--memory", flags.memory),
                        .custom = parse_resources(flags.resources)};
  std::vector<std::string> hidden = runtime::default_hidden();
  hidden.insert(hidden.end(), flags.hide_env.begin(), flags.hide_env.end());

  runtime::NodeOptions options{.state = flags.state,
                               .name = flags.name,
                               .tcp_only = flags.tcp_only,
                               .relay_only = flags.relay_only,
                               .total = runtime::to_amounts(total, 0),
                               .labels = hardware.labels,
                               .environment = runtime::visible_variables(own, hidden),
                               .declared = parse_declared(flags.env, own)};
  options.withheld = withheld_variables(own, options.environment, flags);
  choose_how_users_are_kept_apart(flags, options);
  runtime::offer_gpus(options, flags.gpus, own);
  if (!flags.object_memory.empty()) {
    options.object_memory_bytes = parse_size("--object-memory", flags.object_memory);
  }
  if (!flags.cache_size.empty()) options.cache_bytes = parse_size("--cache-size", flags.cache_size);
  options.user_object_memory_bytes =
      parse_size_bound("--user-object-memory", flags.user_object_memory);
  options.user_disk_bytes = parse_size_bound("--user-disk", flags.user_disk);
  options.user_descriptors = parse_count_bound("--user-descriptors", flags.user_descriptors);
  options.user_workers = parse_count_bound("--user-workers", flags.user_workers);
  for (const std::string& given : flags.labels) {
    auto [name, value] = split("--label", given);
    options.labels[name] = std::move(value);
  }
  return options;
}

}  // namespace tuned::cli
