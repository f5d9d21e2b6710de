#include "tests/system/hosts/host_cluster.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "tests/system/hosts/below_users.hpp"

namespace tuned::testing {
namespace {

bool stops_cleanly(Process& daemon) {
  if (!daemon.running()) return true;
  daemon.signal(SIGTERM);
  return eventually([&] { return !daemon.running(); }) && daemon.wait() == 0;
}

}  // namespace

// At the desk the package lies where programs were built against it. Elsewhere it does not.
HostCluster::HostCluster(Host& desk, Host& head, const DaemonOptions& options)
    : desk_(desk), head_(head), tuned_(desk.install_tuned(INSTALLED_PREFIX)) {
  const std::string listen = head.is_separate() ? "0.0.0.0:" + std::to_string(port) : "127.0.0.1:0";
  Process& process = start_daemon(head, {"head", "--listen", listen}, options);
  const auto ticket = [&head] { return head.read(std::filesystem::path(state) / "admin.ticket"); };
  if (!eventually([&] { return !ticket().empty() || !process.running(); }) || ticket().empty()) {
    throw std::runtime_error("the head did not start\n" + logs());
  }
  desk.write("admin.ticket", ticket());
}

HostCluster::~HostCluster() {
  EXPECT_TRUE(stop());
  if (::testing::Test::HasFailure() || std::uncaught_exceptions() > 0) std::cerr << logs();
}

void HostCluster::add_node(Host& host, const DaemonOptions& options) {
  host.write("node.ticket", head_.read(std::filesystem::path(state) / "node.ticket"));
  Process& process = start_daemon(host, {"node", "--join", "node.ticket"}, options);
  const auto joined = [&] {
    return std::ranges::any_of(listing("admin", {"nodes"}), [&](const nlohmann::json& node) {
      return node.at("name") == host.name();
    });
  };
  if (!eventually([&] { return !process.running() || joined(); }) || !process.running()) {
    throw std::runtime_error("the node " + host.name() + " did not join");
  }
}

void HostCluster::restart(Host& host) {
  Daemon& own = daemons_.at(host.name());
  Process& process = *own.runs.emplace_back(&host.start(own.argv, own.options));
  // The head may still list its old self, so its own word counts.
  const auto joined = [&] { return process.err().find(" offers ") != std::string::npos; };
  if (!eventually([&] { return !process.running() || joined(); }) || !process.running()) {
    throw std::runtime_error(host.name() + " did not start again");
  }
}

void HostCluster::add_user(const std::string& name) {
  const Finished added = command("admin", {"user", "add", name});
  if (added.status != 0) throw std::runtime_error("`tuned user add` failed: " + added.err);
  desk_.write(name + ".ticket", added.out);
}

bool HostCluster::stop() {
  bool clean = true;
  for (const auto& [name, own] : daemons_) {
    if (name != head_.name()) clean = stops_cleanly(*own.runs.back()) && clean;
  }
  return stops_cleanly(daemon(head_)) && clean;
}

Process& HostCluster::start(const std::string& user, std::vector<std::string> argv,
                            ProcessOptions options) {
  return desk_.start(std::move(argv), with_ticket(user, std::move(options)));
}

Finished HostCluster::command(const std::string& user, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), tuned_);
  return desk_.run(std::move(arguments), with_ticket(user, {}));
}

nlohmann::json HostCluster::listing(const std::string& user, std::vector<std::string> arguments) {
  arguments.emplace_back("--json");
  const Finished listed = command(user, arguments);
  if (listed.status != 0) throw std::runtime_error("tuned " + arguments[0] + ": " + listed.err);
  return nlohmann::json::parse(listed.out);
}

std::vector<ProcessRow> HostCluster::workers() const {
  std::vector<ProcessRow> found;
  for (const auto& [name, own] : daemons_) {
    for (const ProcessRow& process : descendants_of(own.runs.back()->pid())) {
      if (process.cwd.find("/scopes/") != std::string::npos) found.push_back(process);
    }
  }
  return found;
}

std::vector<std::string> HostCluster::leftovers() {
  std::vector<std::string> left;
  for (const char* kind : {"actors", "groups", "jobs", "why"}) {
    for (const nlohmann::json& row : listing("admin", {kind})) left.push_back(row.dump());
  }
  for (const nlohmann::json& node : listing("admin", {"nodes"})) {
    const bool is_busy = node.at("available") != node.at("total");
    if (is_busy && node.at("alive").get<bool>()) left.push_back(node.dump());
  }
  for (const ProcessRow& worker : workers()) left.push_back("a worker in " + worker.cwd);
  for (const auto& [name, own] : daemons_) {
    for (const char* kind : {"scopes", "pins"}) {
      const std::vector<std::string> found = below_users(own.host->outside(state) / kind);
      left.insert(left.end(), found.begin(), found.end());
    }
  }
  return left;
}

std::string HostCluster::logs() const {
  std::string text;
  for (const auto& [name, own] : daemons_) {
    for (const Process* run : own.runs) text += "--- " + name + '\n' + run->out() + run->err();
  }
  return text;
}

Process& HostCluster::start_daemon(Host& host, std::vector<std::string> argv,
                                   const DaemonOptions& options) {
  argv.insert(argv.begin(), host.install_tuned("/opt/tuned"));
  argv.insert(argv.end(), {"--state", state, "--cpus", std::to_string(options.cpus)});
  if (!host.is_separate()) argv.insert(argv.end(), {"--name", host.name()});
  argv.insert(argv.end(), options.flags.begin(), options.flags.end());
  Daemon& own = daemons_[host.name()] = {&host, std::move(argv), {.env = options.env}, {}};
  return *own.runs.emplace_back(&host.start(own.argv, own.options));
}

ProcessOptions HostCluster::with_ticket(const std::string& user, ProcessOptions options) const {
  options.env["TUNED_CLUSTER"] = desk_.home() / (user + ".ticket");
  return options;
}

std::filesystem::path install_program(const Host& host, const std::string& name) {
  host.install(BUILT_LIBRARIES);
  return host.install(PROGRAMS + name);
}

}  // namespace tuned::testing
