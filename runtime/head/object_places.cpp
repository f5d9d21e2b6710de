#include "runtime/head/object_places.hpp"

namespace tuned::runtime {
namespace {

constexpr std::size_t max_latest_drops = 1024;
/// At least one whole tick, in which the last reports of the scope's processes arrive.
constexpr int ticks_before_sweeping = 2;

}  // namespace

std::vector<PeerId> ObjectPlaces::peers_of(const std::set<PoolId>& nodes) const {
  std::vector<PeerId> peers;
  for (const PoolId pool : nodes) {
    const auto node = nodes_.all().find(pool);
    if (node != nodes_.all().end() && node->second.alive) peers.push_back(node->second.peer);
  }
  return peers;
}

void ObjectPlaces::drop(const std::vector<Freed>& objects) {
  std::map<std::pair<PeerId, std::string>, proto::DropObjects> orders;
  for (const Freed& object : objects) {
    const ScopeRecord* scope = scopes_.find(object.scope);
    const auto ended = ended_.find(object.scope);
    const auto tell = [&](const std::set<PoolId>& nodes) {
      for (const PeerId node : peers_of(nodes)) orders[{node, object.user}].add_ids(object.id);
    };
    if (scope != nullptr) tell(scope->nodes);
    if (ended != ended_.end()) tell(ended->second.nodes);
    latest_.push_back(object);
    if (latest_.size() > max_latest_drops) latest_.pop_front();
  }
  for (auto& [target, order] : orders) {
    order.set_user(target.second);
    *outbox_.to(target.first).mutable_drop_objects() = std::move(order);
  }
}

void ObjectPlaces::repeat_drops(const std::string& scope, PeerId node) {
  std::map<std::string, proto::DropObjects> orders;
  for (const Freed& object : latest_) {
    if (object.scope == scope) orders[object.user].add_ids(object.id);
  }
  for (auto& [user, order] : orders) {
    order.set_user(user);
    *outbox_.to(node).mutable_drop_objects() = std::move(order);
  }
}

void ObjectPlaces::keep(const std::string& scope, PoolId node) { ended_[scope].nodes.insert(node); }

void ObjectPlaces::on_tick(const std::function<bool(const std::string& scope)>& is_in_use) {
  for (auto entry = ended_.begin(); entry != ended_.end();) {
    auto& [scope, ended] = *entry;
    if (++ended.ticks < ticks_before_sweeping || is_in_use(scope)) {
      ++entry;
      continue;
    }
    if (ScopeRecord* opened = scopes_.find(scope)) {  // A node had told of it before its opener.
      opened->nodes.merge(ended.nodes);
    } else {
      for (const PeerId node : peers_of(ended.nodes)) outbox_.to(node).set_drop_scope(scope);
    }
    entry = ended_.erase(entry);
  }
}

}  // namespace tuned::runtime
