#include "tests/system/hosts/chaos_cluster.hpp"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <thread>

#include "tests/system/hosts/processes.hpp"
#include "tests/system/hosts/programs/chaos.hpp"

namespace tuned::testing::chaos {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// Any two nodes hold a wave, and no one node does.
constexpr int cpus_of_a_node = width / 2;

void require(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error("expected that " + what);
}

std::vector<ProcessRow> busy_workers(const Process& daemon) {
  std::vector<ProcessRow> rows = descendants_of(daemon.pid());
  std::erase_if(rows, [](const ProcessRow& row) {
    if (row.command_line.starts_with("weaver"))
      return row.cwd.find("/scopes/") == std::string::npos;
    return row.cwd.find("/trial-") == std::string::npos || !row.command_line.starts_with("climber");
  });
  return rows;
}

}  // namespace

ChaosCluster::ChaosCluster(Network& network, const std::string& program)
    : desk_(network.add("desk")),
      head_(network.add("head")),
      nodes_{&network.add("open"), &network.add("rooted", root_user),
             &network.add_closed("closed")},
      cluster_(desk_, head_, {.cpus = 0, .flags = {"--node-timeout", "3s"}}),
      installed_(install_program(desk_, program)) {
  for (Host* node : nodes_) {
    DaemonOptions options{.cpus = cpus_of_a_node, .flags = {"--drain-timeout", "2s"}};
    if (node->name() == "closed") options.flags.emplace_back("--relay-only");  // Saves a second.
    // This one has to fetch the code anew for each job.
    if (node->name() == "open") options.flags.emplace_back("--cache-size=1K");
    cluster_.add_node(*node, options);
  }
  desk_.write("recipe", "what every iteration depends on");
}

void ChaosCluster::start_search(const std::string& name, int waves, int pause_ms) {
  command_ = {installed_, name, std::to_string(waves), std::to_string(pause_ms)};
  program_ = &cluster_.start("admin", command_);
}

void ChaosCluster::start_dataflow(int steps) {
  command_ = {installed_, std::to_string(steps)};
  program_ = &cluster_.start("admin", command_);
}

Process& ChaosCluster::start_channels() {
  // The library came with the climber, which was built beside it.
  return cluster_.start("admin", {desk_.install(fs::path(installed_).replace_filename("piper"))});
}

void ChaosCluster::allow(int steps) {
  for (const Host* node : nodes_) node->write(allowance_file, std::to_string(steps));
}

void ChaosCluster::suffer(const Fault& fault, const std::function<void()>& meanwhile) {
  const auto for_a_while = [&] {
    meanwhile();
    std::this_thread::sleep_for(fault.length);
  };
  switch (fault.kind) {
    case Kind::kill_worker:
      kill_worker(fault);
      return meanwhile();
    case Kind::kill_node:
      return stop_daemon(busy_node(fault), SIGKILL, meanwhile);
    case Kind::kill_head:
      return stop_daemon(head_, SIGKILL, for_a_while);
    case Kind::kill_program:
      program_->signal(SIGKILL);
      require(program_->wait() == 128 + SIGKILL, "the program ran until it was killed");
      meanwhile();
      program_ = &cluster_.start("admin", command_);
      return;
    case Kind::drain_node:
      return stop_daemon(busy_node(fault), SIGTERM, meanwhile);
    case Kind::cut_node:
      return cut_off(busy_node(fault), for_a_while);
    case Kind::cut_node_long: {
      Host& node = busy_node(fault);
      await_listed(node, true);
      cut_off(node, [&] {
        meanwhile();
        await_listed(node, false);
      });
      return await_listed(node, true);
    }
    case Kind::cut_head:
      return cut_off(head_, for_a_while);
    case Kind::cut_program:
      return cut_off(desk_, for_a_while);
  }
}

Host& ChaosCluster::busy_node(const Fault& fault) {
  std::vector<Host*> busy;
  const auto any_is_busy = [&] {
    for (Host* node : nodes_) {
      if (!busy_workers(cluster_.daemon(*node)).empty()) busy.push_back(node);
    }
    return !busy.empty();
  };
  require(eventually(any_is_busy, 2 * patience), "a trial or a task runs");
  return *busy[fault.choice % busy.size()];
}

void ChaosCluster::kill_worker(const Fault& fault) {
  const auto has_hit = [&] {
    const std::vector<ProcessRow> workers = busy_workers(cluster_.daemon(busy_node(fault)));
    return !workers.empty() && ::kill(workers[fault.choice % workers.size()].pid, SIGKILL) == 0;
  };
  require(eventually(has_hit), "a worker could be killed");
}

void ChaosCluster::stop_daemon(Host& host, int signal, const std::function<void()>& meanwhile) {
  Process& daemon = cluster_.daemon(host);
  daemon.signal(signal);
  meanwhile();
  const int status = daemon.wait();
  require(status == (signal == SIGKILL ? 128 + SIGKILL : 0),
          host.name() + " would end by its signal, and not with " + std::to_string(status));
  cluster_.restart(host);
}

void ChaosCluster::cut_off(Host& host, const std::function<void()>& meanwhile) {
  std::vector<Host*> others = nodes_;
  others.insert(others.end(), {&desk_, &head_});
  std::erase(others, &host);
  for (Host* other : others) Network::cut(*other, host);
  meanwhile();
  for (Host* other : others) Network::heal(*other, host);
}

void ChaosCluster::await_listed(const Host& node, bool alive) {
  const auto is_so = [&] {
    const auto is_it_alive = [&](const nlohmann::json& row) {
      return row.at("name") == node.name() && row.at("alive").get<bool>();
    };
    if (std::ranges::any_of(cluster_.listing("admin", {"nodes"}), is_it_alive) == alive)
      return true;
    std::this_thread::sleep_for(200ms);  // Each look starts a program.
    return false;
  };
  require(eventually(is_so, 2 * patience),
          "the head lists " + node.name() + (alive ? " as alive" : " as lost"));
}

bool ChaosCluster::all_run() {
  const auto runs = [this](const Host* host) { return cluster_.daemon(*host).running(); };
  return program_->running() && runs(&head_) && std::ranges::all_of(nodes_, runs);
}

std::vector<std::string> ChaosCluster::leftovers() {
  std::vector<std::string> left = cluster_.leftovers();
  std::vector<Host*> hosts = nodes_;
  hosts.insert(hosts.end(), {&desk_, &head_});
  for (const Host* host : hosts) {
    // A host's first process adopts what a killed daemon leaves.
    for (const ProcessRow& row : descendants_of(host->pid())) left.push_back(row.command_line);
    for (const char* folder : {"/tmp", "/dev/shm"}) {
      for (const auto& entry : fs::directory_iterator(host->outside(folder))) {
        const std::string name = entry.path().filename();
        const bool holds_reports = name.starts_with("tuned-sanitizer-");
        // The desk has tuned at the build's own path, which may be in /tmp.
        const fs::path inside = fs::path(folder) / name / "";
        const bool holds_tuned = std::string_view(BUILD_FOLDER "/").starts_with(inside.native());
        if (!holds_reports && !holds_tuned) left.push_back(entry.path());
      }
    }
  }
  return left;
}

std::string ChaosCluster::describe() {
  return "--- the program\n" + program_->out() + program_->err() +
         cluster_.command("admin", {"nodes"}).out +
         cluster_.command("admin", {"jobs", "--trials"}).out +
         cluster_.command("admin", {"why"}).out;
}

}  // namespace tuned::testing::chaos
