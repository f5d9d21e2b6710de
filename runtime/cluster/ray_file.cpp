// Reads the file of Ray's launcher for on-premise clusters.
#include <algorithm>

#include "runtime/cluster/cluster_file.hpp"

namespace tuned::cluster {
namespace {

using config::Field;

void note_ignored(const Field& map, const std::string& prefix, const config::Names& used,
                  ClusterFile& cluster) {
  for (const Field& entry : map.entries()) {
    if (std::ranges::count(used, entry.key()) == 0) {
      cluster.ignored_keys.push_back(prefix + entry.key());
    }
  }
}

/// Adds each command in a subshell, since Ray gives each a shell of its own.
void add_commands(const Field& root, const std::string& key, Machine& machine) {
  const std::optional<Field> commands = root.find(key);
  if (!commands) return;
  for (const std::string& command : commands->texts()) {
    machine.settings.setup.push_back("( " + command + "\n)");
  }
}

Machine read_common(const Field& root, const std::filesystem::path& folder, ClusterFile& cluster) {
  Machine machine;
  if (const auto auth = root.find("auth")) {
    note_ignored(*auth, "auth.", {"ssh_user", "ssh_private_key", "ssh_proxy_command"}, cluster);
    if (const auto user = auth->find("ssh_user")) machine.user = read_user(*user);
    if (const auto key = auth->find("ssh_private_key")) machine.key = folder / key->path();
    if (const auto proxy = auth->find("ssh_proxy_command")) {
      machine.ssh_options.push_back("ProxyCommand=" + proxy->text());
    }
  }
  add_commands(root, "initialization_commands", machine);
  add_commands(root, "setup_commands", machine);
  return machine;
}

}  // namespace

ClusterFile read_ray_file(const Field& root, const std::filesystem::path& folder) {
  const Field provider = root.find("provider").value();
  if (const auto type = provider.find("type"); type && type->text() != "local") {
    type->refuse("local, since only Ray's file for on-premise clusters can be read");
  }
  const std::optional<Field> head_ip = provider.find("head_ip");
  if (!head_ip) provider.fail("needs head_ip, the head's address.");

  ClusterFile cluster{.name = "default"};
  if (const auto name = root.find("cluster_name")) cluster.name = read_name(*name);
  note_ignored(root, "",
               {"cluster_name", "provider", "auth", "initialization_commands", "setup_commands",
                "head_setup_commands", "worker_setup_commands"},
               cluster);
  note_ignored(provider, "provider.", {"type", "head_ip", "external_head_ip", "worker_ips"},
               cluster);
  const Machine common = read_common(root, folder, cluster);

  cluster.head = common;
  read_host(*head_ip, cluster.head);
  const std::string inner_host = cluster.head.host;
  cluster.address = address_in(inner_host);
  if (const auto external = provider.find("external_head_ip")) read_host(*external, cluster.head);
  cluster.head.name = "head";
  add_commands(root, "head_setup_commands", cluster.head);

  const std::optional<Field> workers = provider.find("worker_ips");
  for (const Field& worker : workers ? workers->items() : std::vector<Field>()) {
    Machine machine = common;
    read_host(worker, machine);
    add_commands(root, "worker_setup_commands", machine);
    if (machine.host != inner_host) add_node(cluster, std::move(machine), worker);
  }
  return cluster;
}

}  // namespace tuned::cluster
