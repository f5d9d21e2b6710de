#include "tests/support/test_cluster.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>
#include <stdexcept>
#include <utility>

#include "tests/support/eventually.hpp"
#include "tests/support/without_root.hpp"

namespace tuned::testing {
namespace {

std::set<std::string> live_nodes(const TestCluster& cluster) {
  const Finished listing = cluster.command({"nodes", "--json"});
  if (listing.status != 0) {
    throw std::runtime_error("`tuned nodes` failed: " + listing.err + cluster.logs());
  }
  std::set<std::string> names;
  for (const auto& node : nlohmann::json::parse(listing.out)) {
    if (node.at("alive").get<bool>()) names.insert(node.at("name").get<std::string>());
  }
  return names;
}

std::set<std::string> away_nodes(const Finished& listing) {
  std::set<std::string> names;
  for (const auto& node : nlohmann::json::parse(listing.out)) {
    if (node.at("fault") == "the head has no link to it") names.insert(node.at("name"));
  }
  return names;
}

/// Most tests share private folders with their workers, and are to pass on any kernel. So an
/// ordinary user's daemons confine nobody, unless without_root.sh asks for it. Root in a container
/// may not be able to hide processes.
void choose_confinement(std::vector<std::string>& argv) {
  if (confining_daemon() != nullptr) {
    argv.front() = confining_daemon();
  } else if (::geteuid() != 0 || run({"unshare", "--mount-proc", "true"}).status != 0) {
    argv.emplace_back("--trust-users");
  }
}

bool stops_cleanly(Process& daemon) {
  if (!daemon.running()) return true;
  daemon.signal(SIGTERM);
  daemon.signal(SIGCONT);  // A test may have frozen it.
  return eventually([&] { return !daemon.running(); }) && daemon.wait() == 0;
}

}  // namespace

std::vector<TestNode> two_nodes() {
  return {{.name = "a"}, {.name = "b", .flags = {"--tcp-only"}}};
}

TestCluster::TestCluster(const std::vector<TestNode>& nodes,
                         const std::vector<std::string>& head_flags, std::string binary)
    : binary_(std::move(binary)) {
  std::vector<std::string> argv{binary_,       "head",   "--state", state("head"), "--listen",
                                "127.0.0.1:0", "--cpus", "0",       "--name",      "head"};
  argv.insert(argv.end(), head_flags.begin(), head_flags.end());
  choose_confinement(argv);
  head_argv_ = argv;
  Process& head = daemons_.try_emplace("head", argv).first->second;
  const auto listens = [this] { return exists(ticket()) && exists(node_ticket()); };
  if (!eventually([&] { return listens() || !head.running(); }) || !listens()) {
    throw std::runtime_error("the head did not start\n" + logs());
  }
  for (const TestNode& node : nodes) start_node(node);
  await_nodes(nodes);
}

TestCluster::~TestCluster() { stop(); }

Process& TestCluster::add_node(const TestNode& node) {
  start_node(node);
  await_nodes({node});
  return daemon(node.name);
}

void TestCluster::kill(const std::string& name) {
  daemon(name).signal(SIGKILL);
  daemon(name).wait();
}

void TestCluster::restart_head() {
  daemons_.erase("head");
  Process& head = daemons_.try_emplace("head", head_argv_).first->second;
  const auto runs = [this](const std::string& node) {
    return daemons_.contains(node) && daemon(node).running();
  };
  const auto is_back = [&] {
    const Finished listing = command({"nodes", "--json"});
    return listing.status == 0 && std::ranges::none_of(away_nodes(listing), runs);
  };
  if (!eventually([&] { return !head.running() || is_back(); }) || !head.running()) {
    throw std::runtime_error("the head did not start again\n" + logs());
  }
}

bool TestCluster::stop() {
  bool clean = true;
  for (auto& [name, process] : daemons_) {
    if (name != "head") clean = stops_cleanly(process) && clean;
  }
  return stops_cleanly(daemon("head")) && clean;
}

Finished TestCluster::command(std::vector<std::string> arguments) const {
  return command_as(ticket(), std::move(arguments));
}

Finished TestCluster::command_as(const std::filesystem::path& ticket,
                                 std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), binary_);
  arguments.insert(arguments.end(), {"--cluster", ticket});
  return run(std::move(arguments));
}

std::filesystem::path TestCluster::add_user(const std::string& name, double weight) const {
  const Finished added = command({"user", "add", name, "--weight", std::to_string(weight)});
  if (added.status != 0) throw std::runtime_error("`tuned user add` failed: " + added.err);
  std::filesystem::path path = folder_ / (name + ".ticket");
  std::ofstream(path) << added.out;
  return path;
}

std::string TestCluster::logs() const {
  std::string text;
  for (const auto& [name, process] : daemons_) {
    text += "--- " + name + '\n' + process.out() + process.err();
  }
  return text;
}

void TestCluster::start_node(const TestNode& node) {
  std::vector<std::string> argv{
      binary_,          "node",   "--join",  node_ticket(), "--state",
      state(node.name), "--name", node.name, "--cpus",      std::to_string(node.cpus)};
  argv.insert(argv.end(), node.flags.begin(), node.flags.end());
  choose_confinement(argv);
  daemons_.erase(node.name);
  daemons_.try_emplace(node.name, argv, ProcessOptions{.env = node.env});
}

void TestCluster::await_nodes(const std::vector<TestNode>& nodes) {
  const auto joined = [&] {
    const std::set<std::string> live = live_nodes(*this);
    return live.contains("head") && std::ranges::all_of(nodes, [&](const TestNode& node) {
             if (!daemon(node.name).running()) {
               throw std::runtime_error("node " + node.name + " ended\n" + logs());
             }
             return live.contains(node.name);
           });
  };
  if (!eventually(joined)) throw std::runtime_error("a node did not join\n" + logs());
}

}  // namespace tuned::testing
