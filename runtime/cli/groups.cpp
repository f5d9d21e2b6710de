#include "runtime/cli/listing.hpp"
#include "runtime/client/listings.hpp"

namespace tuned::cli {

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
