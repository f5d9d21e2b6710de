#include <unistd.h>

#include <cmath>
#include <optional>
#include <sstream>

#include "net/address.hpp"
#include "runtime/auth/ticket.hpp"
#include "runtime/base/log.hpp"
#include "runtime/cli/commands.hpp"
#include "runtime/cli/daemon.hpp"
#include "runtime/cluster/autoscaler/scaler.hpp"
#include "runtime/cluster/cluster_file.hpp"
#include "runtime/head/head_server.hpp"

namespace tuned::cli {
namespace {

using runtime::Ticket;

/// The keys of an earlier start are kept, so that the tickets that people hold stay good.
Ticket read_or_make(const std::filesystem::path& path, const std::string& holder) {
  if (std::filesystem::exists(path)) return Ticket::read(path);
  return {.holder = holder, .keys = net::KeyPair::generate()};
}

net::Address parse_address(const std::string& flag, const std::string& text) {
  try {
    return net::Address::parse(text);
  } catch (const std::invalid_argument& error) {
    throw Error(ErrorCode::invalid_argument, flag + ": " + error.what());
  }
}

/// What is not given is empty, or 0.
net::Address parse_advertised(const std::string& text) {
  if (text.empty()) return {};
  const bool has_port = text.find(':') != std::string::npos && !text.ends_with(']');
  net::Address address = parse_address("--advertise", has_port ? text : text + ":0");
  if (net::is_wildcard(address.host)) {
    throw Error(ErrorCode::invalid_argument,
                "--advertise needs the name or address of one host, which others can reach.");
  }
  return address;
}

/// A file in the working directory, or else a program on PATH.
std::string find_hook(const std::string& program) {
  if (program.empty()) return {};
  std::vector<std::filesystem::path> places{program};
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr && program.find('/') == program.npos ? path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    places.push_back(std::filesystem::path(folder) / program);
  }
  for (const std::filesystem::path& place : places) {
    if (::access(place.c_str(), X_OK) == 0 && !is_directory(place)) return absolute(place);
  }
  throw Error(ErrorCode::invalid_argument,
              "--env-hook: " + program +
                  " is not a program that can be run. Give the path of an "
                  "executable file, with no arguments.");
}

/// Checks the file of --slurm. `tuned up` passes an empty one until the cluster has pools.
void check_slurm_file(const std::string& file) {
  std::error_code missing;
  if (file.empty() || std::filesystem::file_size(file, missing) == 0) return;
  if (cluster::read_cluster_file(file).pools.empty()) {
    throw Error(ErrorCode::invalid_argument, "--slurm: " + file + " has no key slurm.");
  }
}

}  // namespace

int run_head(const HeadFlags& flags) {
  runtime::NodeOptions node = to_options(flags.node);
  net::Address address = parse_address("--listen", flags.listen);
  net::Address advertised = parse_advertised(flags.advertise);
  const std::string hook = find_hook(flags.env_hook);
  const auto whole = [](double seconds) { return static_cast<int>(std::ceil(seconds)); };
  const int node_timeout_s = whole(parse_seconds("--node-timeout", flags.node_timeout, 2));
  const int preempt_after_s = whole(parse_seconds("--preempt-after", flags.preempt_after));
  const std::uint64_t user_memory = parse_size_bound("--user-head-memory", flags.user_memory);
  const std::filesystem::path state = node.state;
  if (state.empty()) throw Error(ErrorCode::invalid_argument, "--state needs a folder.");
  check_slurm_file(flags.slurm);
  Daemon daemon(flags.node, [&] {
    // The key first: a later release may keep its journal elsewhere, and the key's error says so.
    if (std::filesystem::exists(state / "head.key")) std::ignore = Ticket::read(state / "head.key");
    runtime::check_journal(state / "journal.db", state / "head.key");
  });

  // The head's own key and its port are kept in the format of a ticket.
  Ticket own = read_or_make(state / "head.key", "head");
  Ticket admin = read_or_make(state / "admin.ticket", "admin");
  Ticket nodes = read_or_make(state / "node.ticket", "node");
  if (address.port == 0 && !own.head.address.empty()) {
    address.port = net::Address::parse(own.head.address).port;
  }
  const runtime::HeadServer head({.keys = own.keys,
                                  .listen = address.text(),
                                  .admin_ticket = admin.keys.public_key,
                                  .node_ticket = nodes.keys.public_key,
                                  .journal = state / "journal.db",
                                  .env_hook = hook,
                                  .node_timeout_s = node_timeout_s,
                                  .preempt_after_s = preempt_after_s,
                                  .user_memory_bytes = user_memory,
                                  .awaits_own_node = true});

  address.port = net::Address::parse(head.endpoint().address).port;
  if (net::is_wildcard(address.host)) address.host = net::own_host();
  if (advertised.host.empty()) advertised.host = address.host;
  if (advertised.port == 0) advertised.port = address.port;
  // The advertised address may be of no use from inside.
  own.head = {.address = address.text(), .public_key = own.keys.public_key};
  admin.head = nodes.head = {.address = advertised.text(), .public_key = own.keys.public_key};
  node.head = head.endpoint();
  node.head.address = address.text();
  node.keys = nodes.keys;
  node.is_heads = true;
  node.host = net::own_host_towards(address);
  const net::Endpoint inside = node.head;
  std::optional<cluster::Scaler> scaler;
  return daemon.run_node(std::move(node), [&] {
    if (!flags.slurm.empty()) {
      scaler.emplace(cluster::Scaler::Options{std::filesystem::absolute(flags.slurm), state,
                                              daemon.identity(), inside, admin.keys});
    }
    own.write(state / "head.key");
    nodes.write(state / "node.ticket");
    admin.write(state / "admin.ticket");
    runtime::log().info("the head listens at {}", address.text());
    if (!flags.advertise.empty()) runtime::log().info("tickets say {}", advertised.text());
    runtime::log().info("to add a node:  tuned node --join {}", (state / "node.ticket").string());
    runtime::log().info("to use it:      export TUNED_CLUSTER={}",
                        std::filesystem::absolute(state / "admin.ticket").string());
  });
}

}  // namespace tuned::cli
