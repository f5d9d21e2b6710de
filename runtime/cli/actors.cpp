#include "runtime/cli/listing.hpp"
#include "runtime/client/listings.hpp"

namespace tuned::cli {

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

}  // namespace tuned::cli
