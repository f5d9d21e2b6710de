#include "tune/cli/listing.hpp"

namespace tuned::cli {

Json nodes_json(const std::vector<NodeInfo>& nodes) {
  Json json = Json::array();
  for (const NodeInfo& node : nodes) {
    json.push_back({{"id", node.id},
                    {"name", node.name},
                    {"address", node.address},
                    {"alive", node.alive},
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
    rows.push_back({node.name, node.address, node.alive ? "alive" : "lost",
                    describe_free(node.available, node.total), labels});
  }
  flags.json ? print_json(nodes_json(nodes)) : print_table(rows);
  return 0;
}

}  // namespace tuned::cli
