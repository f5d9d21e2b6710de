#include <fmt/core.h>

#include "runtime/base/text.hpp"
#include "runtime/cli/listing.hpp"

namespace tuned::cli {
namespace {

const char* state_of(const NodeInfo& node) {
  if (!node.alive) return "lost";
  if (!node.fault.empty()) return "unhealthy";
  return node.admin_only.empty() ? "alive" : "admin-only";
}

}  // namespace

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

}  // namespace tuned::cli
