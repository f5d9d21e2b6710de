#include "runtime/cluster/scripts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "runtime/base/shell_words.hpp"

namespace tuned::embedded {
std::string_view daemon_script();
}  // namespace tuned::embedded

namespace tuned::cluster {
namespace {

std::string line(const Words& words) { return quoted_line(words) + '\n'; }

Words flags_of(const std::string& name, const NodeSettings& settings) {
  const Resources& resources = settings.resources;
  Words flags{"--name=" + name};
  if (resources.cpus) flags.push_back(fmt::format("--cpus={}", *resources.cpus));
  if (settings.states_gpus) flags.push_back(fmt::format("--gpus={}", resources.gpus));
  if (resources.memory_bytes > 0) {
    flags.push_back(fmt::format("--memory={}", resources.memory_bytes));
  }
  for (const auto& [kind, amount] : resources.custom) {
    flags.push_back(fmt::format("--resource={}={}", kind, amount));
  }
  for (const auto& [label, value] : settings.labels) {
    flags.push_back(fmt::format("--label={}={}", label, value));
  }
  for (const auto& [variable, value] : settings.env) flags.push_back("--env=" + variable);
  flags.insert(flags.end(), settings.flags.begin(), settings.flags.end());
  return flags;
}

std::string set_up(const NodeSettings& settings) {
  std::string script;
  for (const auto& [name, value] : settings.env) {
    script += fmt::format("export {}={}\n", name, quoted_line({value}));
  }
  for (const std::string& command : settings.setup) script += line({"tuned_set_up", command});
  return script;
}

/// Wraps `commands` in braces, so that the shell reads them all before any can read its input.
std::string script_for(const ClusterFile& cluster, const Machine& machine,
                       const std::string& commands) {
  return fmt::format("{}\n{{\n{}{}}} </dev/null\n", embedded::daemon_script(),
                     line({"tuned_locate", machine.folder, cluster.id(), machine.name}), commands);
}

std::string find_program(const Release& release) {
  return line({"tuned_find", release.version, release.archive_id, release.path}) + "tuned_claim\n";
}

/// `arguments` are shell code.
std::string start_unless_running(const Machine& machine, const std::string& arguments) {
  return fmt::format(R"sh(tuned_setsid=$(command -v setsid) || tuned_fail "the host lacks setsid"
tuned_daemon() {{
{}exec "$tuned_setsid" "$tuned_program" {} "--state=$tuned_folder/state" {}
}}
tuned_start tuned_daemon
)sh",
                     set_up(machine.settings), arguments,
                     quoted_line(flags_of(machine.name, machine.settings)));
}

/// Checks the pools with sbatch, and writes their file. A running head rereads it by itself.
std::string hand_over_pools(const ClusterFile& cluster) {
  std::string script;
  for (const SlurmPool& pool : cluster.pools) {
    Words trial = sbatch_for(pool);
    trial.insert(trial.end(), {"--test-only", "--wrap=true"});
    script += fmt::format(
        "tuned_answer=$({} 2>&1) || tuned_fail \"Slurm refuses the jobs of {}: $tuned_answer\"\n",
        quoted_line(trial), pool.name);
  }
  return script + "tuned_write \"$tuned_folder/slurm.yaml\" " + line({cluster.text});
}

}  // namespace

std::string head_script(const ClusterFile& cluster, const Release& release) {
  std::string arguments = R"(head "--slurm=$tuned_folder/slurm.yaml")";
  if (!cluster.address.empty()) arguments += ' ' + quoted_line({"--advertise=" + cluster.address});
  return script_for(cluster, cluster.head,
                    find_program(release) + hand_over_pools(cluster) +
                        start_unless_running(cluster.head, arguments) +
                        R"sh(tuned_say admin "$(cat "$tuned_folder/state/admin.ticket")"
tuned_say node "$(cat "$tuned_folder/state/node.ticket")"
tuned_say program "$tuned_program"
)sh");
}

std::string node_script(const ClusterFile& cluster, const Machine& node, const Release& release,
                        const std::string& ticket) {
  // Stops a node that runs with an old ticket: it would wait for ever for a head that has moved.
  const std::string hand_over_ticket = fmt::format(R"sh(tuned_ticket={}
[ "$(cat "$tuned_folder/node.ticket" 2>/dev/null)" = "$tuned_ticket" ] || tuned_stop "$tuned_folder"
tuned_write "$tuned_folder/node.ticket" "$tuned_ticket"
)sh",
                                                   quoted_line({ticket}));
  return script_for(cluster, node,
                    find_program(release) + hand_over_ticket +
                        start_unless_running(node, R"(node "--join=$tuned_folder/node.ticket")"));
}

std::string listing_script(const ClusterFile& cluster, const std::string& program) {
  return script_for(
      cluster, cluster.head,
      fmt::format(
          R"sh(tuned_nodes=$({} nodes --json "--cluster=$tuned_folder/state/admin.ticket") || exit
tuned_say nodes "$tuned_nodes"
)sh",
          quoted_line({program})));
}

std::string log_script(const ClusterFile& cluster, const Machine& machine) {
  return script_for(cluster, machine, R"sh(tuned_say log "$(tail -n 3 "$tuned_folder/log")"
)sh");
}

std::string stop_nodes_script(const ClusterFile& cluster, const Machine& machine) {
  return script_for(cluster, machine, "tuned_stop_nodes\ntuned_refuse_elsewhere\n");
}

std::string stop_head_script(const ClusterFile& cluster) {
  return script_for(cluster, cluster.head,
                    R"(tuned_stop_nodes
tuned_stop "$tuned_folder"
tuned_refuse_elsewhere
tuned_cancel_jobs
)");
}

std::string job_script(const SlurmPool& pool, const std::string& node, const std::string& program,
                       const std::string& ticket_path) {
  Words words{"exec",
              program,
              "node",
              "--once",
              "--join=" + ticket_path,
              fmt::format("--drain-timeout={}s", pool.drain_timeout_s)};
  const Words flags = flags_of(node, pool.settings);
  words.insert(words.end(), flags.begin(), flags.end());
  return fmt::format("#!/bin/bash -l\n{}\n{}{} \"--label={}=$SLURM_JOB_ID\"\n",
                     embedded::daemon_script(), set_up(pool.settings), quoted_line(words),
                     job_label);
}

Words sbatch_for(const SlurmPool& pool) {
  constexpr double longest_signal_time_s = 65535;
  constexpr std::uint64_t mebibyte = 1U << 20U;
  const Resources& resources = pool.settings.resources;
  Words words{"sbatch", "--parsable", "--nodes=1", "--ntasks=1", "--no-requeue",
              fmt::format("--cpus-per-task={}", resources.cpus.value_or(1)),
              fmt::format("--time={:.0f}", std::ceil(pool.time_limit_s / 60)),
              // Only to the script's process, which is the node.
              fmt::format("--signal=B:TERM@{:.0f}",
                          std::clamp(std::ceil(pool.drain_timeout_s), 1.0, longest_signal_time_s))};
  if (resources.gpus > 0) words.push_back(fmt::format("--gres=gpu:{}", resources.gpus));
  if (resources.memory_bytes > 0) {
    words.push_back(fmt::format("--mem={}M", (resources.memory_bytes + mebibyte - 1) / mebibyte));
  }
  words.insert(words.end(), pool.options.begin(), pool.options.end());
  return words;
}

}  // namespace tuned::cluster
