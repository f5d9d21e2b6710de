#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <sstream>

#include "runtime/base/shell_words.hpp"
#include "runtime/base/text.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/cluster/ssh/ssh_launcher.hpp"

namespace tuned::cli {
namespace {

using cluster::SshLauncher;

void tell(const std::string& news) { fmt::print(stderr, "{}\n", printable(news)); }

SshLauncher launcher_for(cluster::ClusterFile cluster, const LaunchFlags& flags) {
  const std::chrono::duration<double> limit(parse_seconds("--timeout", flags.timeout, 1));
  return {std::move(cluster), std::chrono::ceil<std::chrono::milliseconds>(limit), tell};
}

const char* word_for(SshLauncher::State state) {
  constexpr std::array words{"started", "running", "stopped", "not running", "skipped", "failed"};
  return words.at(static_cast<std::size_t>(state));
}

/// Prints each host's result, as a table or added to `json`. Returns the exit status.
int print_outcomes(const std::vector<SshLauncher::HostResult>& outcomes, Json json, bool as_json) {
  std::vector<Row> rows{{"NAME", "HOST", "STATE"}};
  int status = 0;
  for (const auto& [machine, state, error] : outcomes) {
    rows.push_back({machine->name, machine->host, word_for(state)});
    json["nodes"].push_back({{"name", machine->name},
                             {"host", machine->host},
                             {"state", word_for(state)},
                             {"error", error}});
    if (state != SshLauncher::State::failed) continue;
    status = 1;
    tell(fmt::format("tuned: {} failed:", machine->name));
    std::istringstream lines(error);
    for (std::string line; std::getline(lines, line);) tell("  " + line);
  }
  as_json ? print_json(json) : print_table(rows);
  return status;
}

}  // namespace

int bring_up(const LaunchFlags& flags) {
  cluster::ClusterFile cluster = cluster::read_cluster_file(flags.file);
  if (!cluster.ignored_keys.empty()) {
    tell(fmt::format("tuned: note: these keys of Ray's file are ignored: {}",
                     fmt::join(cluster.ignored_keys, ", ")));
  }
  for (const cluster::SlurmPool& pool : cluster.pools) {
    tell(fmt::format("{}: from {} to {} Slurm jobs, as work waits", pool.name, pool.min_nodes,
                     pool.max_nodes));
  }
  SshLauncher launcher = launcher_for(std::move(cluster), flags);
  const std::vector<SshLauncher::HostResult> outcomes = launcher.up(flags.version);
  const bool has_head = outcomes.front().state != SshLauncher::State::failed;
  const std::string ticket = launcher.ticket_path();
  const int status =
      print_outcomes(outcomes, {{"ticket", has_head ? Json(ticket) : Json()}}, flags.json);
  if (has_head && !flags.json) {
    fmt::print("\nexport TUNED_CLUSTER={}\n", printable(quoted_line({ticket})));
  }
  return status;
}

int bring_down(const LaunchFlags& flags) {
  SshLauncher launcher = launcher_for(cluster::read_cluster_file(flags.file), flags);
  return print_outcomes(launcher.down(), Json::object(), flags.json);
}

}  // namespace tuned::cli
