// The members of Head that help an ending process to hand over its calls, and a node its objects.
#include <algorithm>

#include "runtime/head/head.hpp"

namespace tuned::runtime {
namespace {

constexpr std::size_t stores_to_move_to = 3;
/// More, since nodes that were passed over then may be back.
constexpr std::size_t stores_to_look_in = 8;

bool takes_objects(const NodeRecord& node) {
  return !node.is_draining && !node.is_away && node.fault.empty();
}

/// The live nodes in the order in which objects move to them. It follows from the order of joining,
/// so nobody has to remember where an object went. The head's own is the least likely to leave.
std::vector<const NodeRecord*> by_preference(const Nodes& nodes) {
  std::vector<const NodeRecord*> live;
  for (const auto& [pool, node] : nodes.all()) {
    if (node.alive) live.push_back(&node);
  }
  std::ranges::stable_partition(live, &NodeRecord::is_home);
  return live;
}

}  // namespace

void Head::deliver_to(const Peer& peer, const proto::ActorIds& actors, const Request& request) {
  std::set<std::string> ending = peer.scopes;
  const WorkerRecord* own = workers_.find(peer.identity.worker);
  if (own != nullptr && own->tenant && own->tenant->kind == Tenant::Kind::lease) {
    const Want& lease = leases_.at(own->tenant->id).want;
    if (lease.shape.empty()) ending.insert(lease.scope);  // A session's, and not a task's.
  }
  std::vector<std::string> outliving;
  for (const std::string& id : actors.ids()) {
    const auto entry = actors_.all().find(id);
    if (entry == actors_.all().end() || entry->second.user != peer.identity.user) continue;
    const Actors::Record& actor = entry->second;
    const ScopeRecord* scope = scopes_.find(actor.scope);
    while (scope != nullptr && !ending.contains(scope->id)) scope = scopes_.find(scope->parent);
    if (scope != nullptr) continue;
    outliving.push_back(id);
    if (const WorkerRecord* worker = workers_.find(actor.worker);
        worker != nullptr && worker->place) {
      outbox_.to(nodes_.at(worker->node).peer).set_take_calls(worker->id);
    }
  }
  outbox_.reply(request).mutable_outliving()->Assign(outliving.begin(), outliving.end());
}

void Head::move_objects(const Peer& node) {
  proto::ObjectMove& move = *outbox_.to(node.id).mutable_move_objects();
  for (const NodeRecord* other : by_preference(nodes_)) {
    if (std::cmp_equal(move.stores_size(), stores_to_move_to)) break;
    if (takes_objects(*other) && other->peer != node.id) *move.add_stores() = other->store;
  }
}

void Head::list_stores(const Request& request) {
  proto::Reply& reply = outbox_.reply(request);
  std::size_t left = stores_to_look_in;
  for (const NodeRecord* node : by_preference(nodes_)) {
    if (!node->is_away) *reply.add_stores() = node->store;
    if (takes_objects(*node) && --left == 0) break;
  }
}

}  // namespace tuned::runtime
