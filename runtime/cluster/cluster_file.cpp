#include "runtime/cluster/cluster_file.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <optional>

#include "net/address.hpp"
#include "runtime/base/files/files.hpp"
#include "runtime/base/text.hpp"
#include "runtime/config/field.hpp"

namespace tuned::cluster {
namespace {

namespace fs = std::filesystem;
using config::Field;
using config::Names;

constexpr int max_port = 65535;
constexpr std::size_t max_name_bytes = 100;

bool is_made_of(std::string_view text, std::string_view signs) {
  return !text.empty() && std::ranges::all_of(text, [signs](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           signs.find(letter) != std::string_view::npos;
  });
}

/// Like is_made_of(), but refuses what could be an option, or a hidden or parent folder.
bool is_word_of(std::string_view text, std::string_view signs) {
  return is_made_of(text, signs) && text.front() != '-' && text.front() != '.';
}

std::string read_name(const Field& field) {
  const std::string& name = field.text();
  if (!is_word_of(name, "-_.") || name.size() > max_name_bytes) {
    field.refuse("a name of up to 100 letters, digits and -_. that starts with none of -.");
  }
  return name;
}

std::string read_user(const Field& field) {
  if (!is_word_of(field.text(), "-_.@")) field.refuse("a user's name");
  return field.text();
}

/// Reads `[USER@]HOST[:PORT]` into `machine`, and names it after the host.
void read_host(const Field& field, Machine& machine) {
  std::string host = field.text();
  if (const std::size_t at = host.rfind('@'); at != std::string::npos) {
    machine.user = read_user(field.with_text(host.substr(0, at)));
    host.erase(0, at + 1);
  }
  if (const std::size_t colon = host.find(':'); std::ranges::count(host, ':') == 1) {
    machine.port = field.with_text(host.substr(colon + 1)).count(1, max_port);
    host.erase(colon);
  }
  if (!is_word_of(host, "-_.:")) field.refuse("a host's name or IP address");
  machine.host = host;
  std::ranges::replace(host, ':', '_');
  machine.name = host;
}

/// Throws, at `field`'s line, where another node has the same name.
void add_node(ClusterFile& cluster, Machine machine, const Field& field) {
  if (machine.name == cluster.head.name ||
      std::ranges::count(cluster.nodes, machine.name, &Machine::name) > 0) {
    field.fail(fmt::format("two nodes are named \"{}\". List a host once, or give each a name.",
                           machine.name));
  }
  cluster.nodes.push_back(std::move(machine));
}

/// The host, where that is an IP address that others can use; else nothing.
std::string address_in(const std::string& host) {
  in_addr address{};
  return ::inet_pton(AF_INET, host.c_str(), &address) == 1 && !host.starts_with("127.") ? host : "";
}

Names joined(Names first, const Names& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Names settings_keys() { return {"resources", "labels", "env", "setup", "flags"}; }

Names machine_keys() {
  return joined({"user", "port", "key", "ssh_options", "folder"}, settings_keys());
}

config::Hints hints() {
  const std::string under_resources = "Write it under resources.";
  return {{"cpus", under_resources},
          {"gpus", under_resources},
          {"memory", under_resources},
          {"setup_commands", "Write setup."},
          {"ssh_user", "Write user."},
          {"workers", "Write nodes."},
          {"hosts", "Write nodes."},
          {"cluster_name", "Write name. A file for Ray has the key provider too."},
          {"max_workers", "Write max_nodes, under slurm."},
          {"time", "Write time_limit."}};
}

void append(const Field& owner, const std::string& key, Words& words) {
  if (const auto field = owner.find(key)) words = joined(std::move(words), field->texts());
}

void read_resources(const Field& field, NodeSettings& settings) {
  const Resources given = config::read_resources(field);
  Resources& resources = settings.resources;
  if (given.cpus) resources.cpus = given.cpus;
  if (given.memory_bytes > 0) resources.memory_bytes = given.memory_bytes;
  for (const auto& [name, amount] : given.custom) resources.custom[name] = amount;
  if (const auto gpus = field.find("gpus")) {
    resources.gpus = gpus->count();
    settings.states_gpus = true;
  }
}

/// On top of what `settings` has from the defaults.
void read_settings(const Field& field, NodeSettings& settings) {
  if (const auto resources = field.find("resources")) read_resources(*resources, settings);
  if (const auto labels = field.find("labels")) {
    for (const Field& label : labels->entries()) {
      if (label.key().empty() || label.key().find('=') != std::string::npos) {
        label.fail("a label needs a name without =.");
      }
      settings.labels[label.key()] = label.text();
    }
  }
  if (const auto env = field.find("env")) {
    for (const Field& variable : env->entries()) {
      const std::string& name = variable.key();
      if (!is_made_of(name, "_") || std::isdigit(static_cast<unsigned char>(name.front())) != 0) {
        variable.fail("a variable's name has letters, digits and _, and starts with no digit.");
      }
      settings.env[name] = variable.text();
    }
  }
  append(field, "setup", settings.setup);
  append(field, "flags", settings.flags);
}

void read_machine(const Field& field, const fs::path& folder, Machine& machine) {
  if (const auto user = field.find("user")) machine.user = read_user(*user);
  field.read("port", machine.port, &Field::count, 1, max_port);
  if (const auto key = field.find("key")) machine.key = folder / key->path();
  if (const auto options = field.find("ssh_options")) {
    // For ssh the first value wins, so a host's own come before the defaults.
    machine.ssh_options = joined(options->texts(), machine.ssh_options);
  }
  if (const auto place = field.find("folder")) {
    const std::string& text = place->text();
    if (text.empty() || text.find_first_of(":;\n") != std::string::npos) {
      place->refuse("a path without : or ; since libraries are loaded from it");
    }
    machine.folder = text == "~" ? "." : text.substr(text.starts_with("~/") ? 2 : 0);
  }
  read_settings(field, machine.settings);
}

Machine read_entry(const Field& field, const fs::path& folder, Machine machine,
                   const Names& own_keys) {
  if (field.is_scalar()) {
    read_host(field, machine);
    return machine;
  }
  field.allow_only(joined(own_keys, machine_keys()), hints());
  read_machine(field, folder, machine);
  if (const auto host = field.find("host")) read_host(*host, machine);
  if (const auto name = field.find("name")) machine.name = read_name(*name);
  if (machine.host.empty() && (field.find("user") || field.find("port") || field.find("key"))) {
    field.fail("a machine with keys for ssh needs a host.");
  }
  return machine;
}

SlurmPool read_pool(const Field& field, const NodeSettings& defaults) {
  constexpr double least_working_time_s = 120;  // Slurm may signal a job a minute early.
  field.allow_only(joined({"name", "min_nodes", "max_nodes", "time_limit", "idle_timeout",
                           "drain_timeout", "partition", "account", "options"},
                          settings_keys()),
                   hints());
  SlurmPool pool{.settings = defaults};
  if (const auto name = field.find("name")) pool.name = read_name(*name);
  if (!field.find("max_nodes")) field.fail("needs max_nodes, the most jobs to have at once.");
  field.read_count("max_nodes", pool.max_nodes);
  field.read("min_nodes", pool.min_nodes, &Field::count, 0, pool.max_nodes);
  field.read("time_limit", pool.time_limit_s, &Field::seconds);
  field.read("idle_timeout", pool.idle_timeout_s, &Field::seconds);
  field.read("drain_timeout", pool.drain_timeout_s, &Field::seconds);
  if (pool.time_limit_s < pool.drain_timeout_s + least_working_time_s) {
    field.fail(
        fmt::format("time_limit is {} s, and must be 2m longer than drain_timeout, {} s. "
                    "Give it a unit, as in 90m or 4h.",
                    pool.time_limit_s, pool.drain_timeout_s));
  }
  for (const char* key : {"partition", "account"}) {
    if (const auto value = field.find(key)) {
      pool.options.push_back(fmt::format("--{}={}", key, value->text()));
    }
  }
  if (const auto options = field.find("options")) {
    for (const Field& option : options->items()) {
      if (!option.text().starts_with('-')) option.refuse("options such as --constraint=a100");
      // The head could not follow such jobs.
      for (const char* barred : {"-M", "--cluster", "-a", "--array", "--wrap"}) {
        if (option.text().starts_with(barred)) {
          option.fail("each node is one plain job, on the head's own Slurm cluster.");
        }
      }
      pool.options.push_back(option.text());
    }
  }
  read_settings(field, pool.settings);
  std::optional<double>& cpus = pool.settings.resources.cpus;
  cpus = cpus.value_or(1);
  if (*cpus < 1 || *cpus != std::floor(*cpus)) field.fail("a job has a whole number of CPUs.");
  pool.settings.states_gpus = true;  // GPUs that the job did not ask for are someone else's.
  return pool;
}

void read_pools(const Field& slurm, const NodeSettings& defaults, ClusterFile& cluster) {
  for (const Field& item : slurm.items()) {
    SlurmPool pool = read_pool(item, defaults);
    if (std::ranges::count(cluster.pools, pool.name, &SlurmPool::name) > 0) {
      item.fail(fmt::format("two pools are named \"{}\". Give each a name.", pool.name));
    }
    cluster.pools.push_back(std::move(pool));
  }
}

ClusterFile read_own_file(const Field& root, const fs::path& folder) {
  root.allow_only({"name", "defaults", "head", "nodes", "slurm"}, hints());
  const std::optional<Field> name = root.find("name");
  if (!name) root.fail("a cluster file needs a name, such as `name: lab`.");
  ClusterFile cluster{.name = read_name(*name)};

  Machine defaults;
  if (const auto field = root.find("defaults")) {
    field->allow_only(machine_keys(), hints());
    read_machine(*field, folder, defaults);
  }
  cluster.head = defaults;
  const std::optional<Field> head = root.find("head");
  if (head) cluster.head = read_entry(*head, folder, defaults, {"host", "address"});
  cluster.head.name = "head";
  cluster.address = address_in(cluster.head.host);
  if (head && head->is_map()) head->read("address", cluster.address, &Field::text);

  if (const auto nodes = root.find("nodes")) {
    for (const Field& item : nodes->items()) {
      Machine machine = read_entry(item, folder, defaults, {"host", "name"});
      if (machine.name.empty()) item.fail("a node needs a host, or a name to run on this machine.");
      add_node(cluster, std::move(machine), item);
    }
  }
  if (const auto slurm = root.find("slurm")) {
    read_pools(*slurm, defaults.settings, cluster);
    // A login node is no place for trials.
    const bool states_cpus =
        head && head->is_map() && head->find("resources") && head->find("resources")->find("cpus");
    if (!states_cpus) {
      cluster.head.settings.resources = {.cpus = 0};
      cluster.head.settings.states_gpus = true;
    }
  }
  return cluster;
}

void note_ignored(const Field& map, const std::string& prefix, const Names& used,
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

Machine read_common(const Field& root, const fs::path& folder, ClusterFile& cluster) {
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

/// Reads the file of Ray's launcher for on-premise clusters.
ClusterFile read_ray_file(const Field& root, const fs::path& folder) {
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

}  // namespace

std::string ClusterFile::id() const {
  std::string host = head.host.empty() ? net::host_name() : head.host;
  std::ranges::replace(host, ':', '_');
  return head.port == 0 ? fmt::format("{}@{}", name, host)
                        : fmt::format("{}@{}+{}", name, host, head.port);
}

ClusterFile read_cluster_file(const fs::path& path) {
  const std::string name = printable(path.native());
  const Field root(config::read_document(path), name);
  if (!root.is_map()) root.fail("a cluster file has keys and values, such as `name: lab`.");
  const fs::path folder = fs::absolute(path).parent_path();
  ClusterFile cluster =
      root.find("provider") ? read_ray_file(root, folder) : read_own_file(root, folder);
  if (!cluster.pools.empty()) cluster.text = read_whole(path);
  return cluster;
}

}  // namespace tuned::cluster
