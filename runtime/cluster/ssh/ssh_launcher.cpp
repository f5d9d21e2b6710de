#include "runtime/cluster/ssh/ssh_launcher.hpp"

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>
#include <thread>

#include "net/thread.hpp"
#include "runtime/auth/ticket.hpp"
#include "runtime/cluster/archive.hpp"
#include "runtime/cluster/scripts.hpp"

namespace tuned::cluster {
namespace {

namespace fs = std::filesystem;

/// By default an sshd, such as that of a jump host, turns some away past ten logins at once.
constexpr std::size_t max_logins = 8;
constexpr std::chrono::seconds patience_with_running_nodes{30};

std::set<std::string> live_nodes(const std::string& listing) {
  std::set<std::string> names;
  for (const nlohmann::json& node : nlohmann::json::parse(listing)) {
    if (node.at("alive")) names.insert(node.at("name").get<std::string>());
  }
  return names;
}

}  // namespace

fs::path SshLauncher::ticket_path() const {
  const char* home = std::getenv("HOME");
  if (home == nullptr || *home == '\0') {
    throw Error(ErrorCode::invalid_argument, "HOME is not set, and the ticket is kept there.");
  }
  return fs::path(home) / Machine().folder / cluster_.id() / "admin.ticket";
}

void SshLauncher::tell(const Machine& machine, const std::string& news) {
  const std::lock_guard lock(mutex_);
  tell_(machine.name + ": " + news);
}

SshLauncher::HostResult SshLauncher::attempt(const Machine& machine, const Step& step) try {
  return {&machine, step(machine)};
} catch (const std::exception& error) {
  return {&machine, State::failed, error.what()};
}

std::vector<SshLauncher::HostResult> SshLauncher::on_each_node(const Step& step) const {
  const std::vector<Machine>& nodes = cluster_.nodes;
  std::vector<HostResult> outcomes(nodes.size());
  net::side_by_side(nodes.size(), max_logins,
                    [&](std::size_t i) { outcomes[i] = attempt(nodes[i], step); });
  return outcomes;
}

Said SshLauncher::run_with_archive(const Machine& machine, const std::string& script) try {
  Said said = shell(machine).run(script);
  if (!said.contains("lacks")) return said;
  tell(machine, "copying tuned");
  if (const std::lock_guard lock(mutex_); archive_.empty()) archive_ = pack_archive();
  shell(machine).unpack(archive_, said.at("lacks"));
  return shell(machine).run(script);
} catch (const Error& error) {
  if (error.code() != ErrorCode::timed_out) throw;
  throw Error(error.code(), error.what() + end_of_log(machine));
}

std::string SshLauncher::end_of_log(const Machine& machine) const {
  return "Its log ends:\n" + shell(machine).run(log_script(cluster_, machine))["log"];
}

std::vector<SshLauncher::HostResult> SshLauncher::up(const std::string& version) {
  const Release release{version, archive_id(), own_path()};
  const fs::path ticket = ticket_path();
  const auto state_of = [this](const Machine& machine, const Said& said) {
    if (!said.contains("started")) return State::running;
    tell(machine, "started, with its log in " + said.at("started"));
    return State::started;
  };

  Said head;
  const HostResult heads = attempt(cluster_.head, [&](const Machine& machine) {
    head = run_with_archive(machine, head_script(cluster_, release));
    const runtime::Ticket admin = runtime::Ticket::parse(head["admin"], "the head's admin.ticket");
    fs::create_directories(ticket.parent_path());
    admin.write(ticket);
    return state_of(machine, head);
  });
  std::vector<HostResult> outcomes = on_each_node([&](const Machine& node) {
    if (heads.state == State::failed) return State::skipped;
    return state_of(node,
                    run_with_archive(node, node_script(cluster_, node, release, head.at("node"))));
  });
  await_joining(outcomes, head["program"]);
  outcomes.insert(outcomes.begin(), heads);
  return outcomes;
}

/// Waits for the nodes that were already running, which may be rejoining a restarted head.
void SshLauncher::await_joining(std::vector<HostResult>& outcomes,
                                const std::string& program) const {
  std::vector<HostResult*> absent;
  for (HostResult& outcome : outcomes) {
    if (outcome.state == State::running) absent.push_back(&outcome);
  }
  const auto deadline =
      std::chrono::steady_clock::now() +
      std::min<std::chrono::milliseconds>(patience_with_running_nodes, time_limit_);
  while (!absent.empty()) {
    const std::set<std::string> live =
        live_nodes(shell(cluster_.head).run(listing_script(cluster_, program))["nodes"]);
    std::erase_if(absent,
                  [&](const HostResult* node) { return live.contains(node->machine->name); });
    if (absent.empty() || std::chrono::steady_clock::now() > deadline) break;
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  for (HostResult* outcome : absent) {
    *outcome = attempt(*outcome->machine, [this](const Machine& node) -> State {
      throw Error(ErrorCode::unavailable, "it runs, but has not joined. " + end_of_log(node));
    });
  }
}

std::vector<SshLauncher::HostResult> SshLauncher::down() {
  // Nodes may share a host, and whichever script comes first stops them all.
  std::set<std::string> stopped;
  const auto stop = [&](const Machine& machine, const std::string& script) {
    std::istringstream names(shell(machine).run(script)["stopped"]);
    const std::lock_guard lock(mutex_);
    for (std::string name; std::getline(names, name);) stopped.insert(name);
    return State::not_running;
  };
  // Nodes first, so that their trials can still save checkpoints.
  std::vector<HostResult> outcomes = on_each_node(
      [&](const Machine& node) { return stop(node, stop_nodes_script(cluster_, node)); });
  outcomes.insert(outcomes.begin(), attempt(cluster_.head, [&](const Machine& head) {
                    return stop(head, stop_head_script(cluster_));
                  }));
  for (HostResult& outcome : outcomes) {
    if (outcome.state == State::not_running && stopped.contains(outcome.machine->name)) {
      outcome.state = State::stopped;
    }
  }
  return outcomes;
}

}  // namespace tuned::cluster
