#include <fmt/core.h>

#include <algorithm>
#include <cmath>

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

}  // namespace tuned::cli
