#include "tune/cli/listing.hpp"

namespace tuned::cli {

int show_nodes(const ListFlags& flags) {
  Json json = Json::array();
  std::vector<Row> rows{{"NAME", "ADDRESS", "STATE", "FREE/TOTAL", "LABELS"}};
  for (const NodeInfo& node : cluster_of(flags).nodes()) {
    json.push_back({{"id", node.id},
                    {"name", node.name},
                    {"address", node.address},
                    {"alive", node.alive},
                    {"total", to_json(node.total)},
                    {"available", to_json(node.available)},
                    {"labels", node.labels}});
    std::string labels;
    for (const auto& [name, value] : node.labels) {
      labels.append(labels.empty() ? "" : " ").append(name).append("=").append(value);
    }
    rows.push_back({node.name, node.address, node.alive ? "alive" : "lost",
                    describe_free(node.available, node.total), labels});
  }
  flags.json ? print_json(json) : print_table(rows);
  return 0;
}

}  // namespace tuned::cli
