// `tuned status`, and the lists that it sums up: nodes, actors and groups.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "runtime/base/text.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/client/listings.hpp"

namespace tuned::cli {
namespace {

void add(Resources& sum, const Resources& more) {
  const auto plus = [](double left, double right) {
    return std::round((left + right) * runtime::Amounts::one) / runtime::Amounts::one;
  };
  sum.cpus = plus(sum.cpus.value_or(0), more.cpus.value_or(0));
  sum.gpus = plus(sum.gpus, more.gpus);
  sum.memory_bytes += more.memory_bytes;
  for (const auto& [name, amount] : more.custom) sum.custom[name] = plus(sum.custom[name], amount);
}

const char* state_of(const NodeInfo& node) {
  if (!node.alive) return "lost";
  if (!node.fault.empty()) return "unhealthy";
  return node.admin_only.empty() ? "alive" : "admin-only";
}

}  // namespace

int show_status(const ListFlags& flags) {
  const Cluster cluster = cluster_of(flags);
  const std::vector<NodeInfo> nodes = cluster.nodes();
  const std::vector<ActorInfo> actors =
      runtime::list_actors(context_of(cluster), runtime::Whose::all_users);
  const std::vector<GroupInfo> groups =
      runtime::list_groups(context_of(cluster), runtime::Whose::all_users);

  Resources total;
  Resources free;
  for (const NodeInfo& node : nodes) {
    if (!node.alive) continue;
    add(total, node.total);
    if (node.fault.empty()) add(free, node.available);
  }
  const auto live_nodes = std::ranges::count_if(nodes, &NodeInfo::alive);
  const auto live_actors = std::ranges::count_if(actors, &ActorInfo::alive);
  const auto ready_groups = std::ranges::count_if(groups, &GroupInfo::ready);
  const auto lost_nodes = std::ssize(nodes) - live_nodes;
  const auto unhealthy =
      std::ranges::count_if(nodes, [](const NodeInfo& node) { return !node.fault.empty(); });
  const auto waiting_groups = std::ssize(groups) - ready_groups;
  if (flags.json) {
    print_json({{"nodes", {{"alive", live_nodes}, {"unhealthy", unhealthy}, {"lost", lost_nodes}}},
                {"total", to_json(total)},
                {"available", to_json(free)},
                {"actors", {{"alive", live_actors}}},
                {"groups", {{"ready", ready_groups}, {"waiting", waiting_groups}}}});
  } else {
    print_table(
        {{"nodes",
          fmt::format("{} alive{}, {} lost", live_nodes,
                      unhealthy > 0 ? fmt::format(" ({} unhealthy)", unhealthy) : "", lost_nodes)},
         {"free", describe_free(free, total)},
         {"actors", fmt::format("{} alive", live_actors)},
         {"groups", fmt::format("{} ready, {} waiting", ready_groups, waiting_groups)}});
  }
  return 0;
}

Json nodes_json(const std::vector<NodeInfo>& nodes) {
  Json json = Json::array();
  for (const NodeInfo& node : nodes) {
    json.push_back({{"id", node.id},
                    {"name", node.name},
                    {"address", node.address},
                    {"alive", node.alive},
                    {"fault", node.fault.empty() ? Json() : Json(node.fault)},
                    {"admin_only", node.admin_only.empty() ? Json() : Json(node.admin_only)},
                    {"total", to_json(node.total)},
                    {"available", to_json(node.available)},
                    {"labels", node.labels}});
  }
  return json;
}

int show_nodes(const ListFlags& flags) {
  const std::vector<NodeInfo> nodes = cluster_of(flags).nodes();
  std::vector<Row> rows{{"NAME", "ADDRESS", "STATE", "FREE/TOTAL", "LABELS"}};
  for (const NodeInfo& node : nodes) {
    std::string labels;
    for (const auto& [name, value] : node.labels) {
      labels.append(labels.empty() ? "" : " ").append(name).append("=").append(value);
    }
    rows.push_back({node.name, node.address, state_of(node),
                    describe_free(node.available, node.total), labels});
  }
  if (flags.json) {
    print_json(nodes_json(nodes));
    return 0;
  }
  print_table(rows);
  for (const NodeInfo& node : nodes) {
    if (node.alive && !node.admin_only.empty()) {
      fmt::print("{}\n", printable(node.name + ": " + node.admin_only + '.'));
    }
    if (node.fault.empty()) continue;
    fmt::print("{}\n", printable(node.name + " gets no work: " + node.fault + '.'));
  }
  return 0;
}

int show_actors(const ListFlags& flags) {
  const Cluster cluster = cluster_of(flags);
  const std::vector<ActorInfo> actors =
      runtime::list_actors(context_of(cluster), runtime::Whose::all_users);
  std::map<std::string, std::string> nodes = node_names(cluster);
  Json json = Json::array();
  std::vector<Row> rows{
      {"ID", "USER", "NAME", "TYPE", "NODE", "PID", "ALIVE", "RESTARTS", "DETACHED"}};
  for (const ActorInfo& actor : actors) {
    json.push_back({{"id", actor.id},
                    {"name", actor.name},
                    {"type", actor.type},
                    {"node_id", actor.node_id},
                    {"pid", actor.pid != 0 ? Json(actor.pid) : Json()},
                    {"alive", actor.alive},
                    {"restarts", actor.restarts},
                    {"detached", actor.detached},
                    {"user", actor.user}});
    rows.push_back({short_id(actor.id), actor.user, actor.name, actor.type, nodes[actor.node_id],
                    actor.pid != 0 ? std::to_string(actor.pid) : "", actor.alive ? "yes" : "no",
                    std::to_string(actor.restarts), actor.detached ? "yes" : "no"});
  }
  flags.json ? print_json(json) : print_table(rows);
  return 0;
}

int show_groups(const ListFlags& flags) {
  const Cluster cluster = cluster_of(flags);
  const std::vector<GroupInfo> groups =
      runtime::list_groups(context_of(cluster), runtime::Whose::all_users);
  std::map<std::string, std::string> nodes = node_names(cluster);
  Json json = Json::array();
  std::vector<Row> rows{{"ID", "USER", "NAME", "STATE", "NODES"}};
  for (const GroupInfo& group : groups) {
    json.push_back({{"id", group.id},
                    {"name", group.name},
                    {"scope", group.scope},
                    {"ready", group.ready},
                    {"node_ids", group.node_ids},
                    {"user", group.user}});
    std::string places;
    for (const std::string& id : group.node_ids) {
      places.append(places.empty() ? "" : " ").append(nodes[id]);
    }
    rows.push_back(
        {short_id(group.id), group.user, group.name, group.ready ? "ready" : "waiting", places});
  }
  flags.json ? print_json(json) : print_table(rows);
  return 0;
}

}  // namespace tuned::cli
