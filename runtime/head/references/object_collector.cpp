#include "runtime/head/references/object_collector.hpp"

namespace tuned::runtime {

std::vector<PeerId> ObjectCollector::peers_of(const std::set<PoolId>& nodes) const {
  std::vector<PeerId> peers;
  for (const PoolId pool : nodes) {
    const auto node = nodes_.all().find(pool);
    if (node != nodes_.all().end() && node->second.alive) peers.push_back(node->second.peer);
  }
  return peers;
}

void ObjectCollector::drop(const std::vector<Freed>& objects) {
  constexpr std::size_t max_latest_drops = 1024;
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

void ObjectCollector::repeat_drops(const std::string& scope, PeerId node) {
  std::map<std::string, proto::DropObjects> orders;
  for (const Freed& object : latest_) {
    if (object.scope == scope) orders[object.user].add_ids(object.id);
  }
  for (auto& [user, order] : orders) {
    order.set_user(user);
    *outbox_.to(node).mutable_drop_objects() = std::move(order);
  }
}

void ObjectCollector::on_scope_ended(const ScopeRecord& scope) {
  Ended& ended = ended_[scope.id];
  ended.ended = now_;
  ended.opened = scope.opened_tick;
  ended.owner = {scope.user, scope.job};
  ended.nodes.insert(scope.nodes.begin(), scope.nodes.end());
}

void ObjectCollector::keep(const std::string& scope, PoolId node) {
  ended_.try_emplace(scope, Ended{.ended = now_}).first->second.nodes.insert(node);
}

void ObjectCollector::on_process_ending(const std::string& user, const std::string& process,
                                        const std::string& job) {
  Ending& ending = ending_[{user, process}];
  ending.job = job;
  ending.ticks.insert(now_);
}

void ObjectCollector::on_tick(const Facts& facts) {
  // At least one whole tick, in which the last reports of the scope's processes arrive.
  constexpr ObjectCollector::Tick ticks_before_sweeping = 2;
  ++now_;
  std::erase_if(ending_, [&facts](const auto& entry) {
    return facts.is_settled(entry.first.first, entry.first.second);
  });
  std::map<Owner, std::set<Tick>> unsettled;
  for (const auto& [name, ending] : ending_) {
    for (const Owner& owner : {Owner(name.first, ending.job), Owner()}) {
      unsettled[owner].insert(ending.ticks.begin(), ending.ticks.end());
    }
  }
  for (auto entry = ended_.begin(); entry != ended_.end();) {
    const std::string& scope = entry->first;
    Ended& ended = entry->second;
    const Tick due = ended.ended + ticks_before_sweeping;
    // Ignore processes that end after `due`, or a job whose workers come and go is never swept.
    const auto awaits = [&](const Owner& owner) {
      const std::set<Tick>& ticks = unsettled[owner];
      return ticks.lower_bound(ended.opened) != ticks.lower_bound(due);
    };
    const std::string& user = ended.owner.first;
    if (now_ < due || awaits(ended.owner) || awaits({user, ""}) ||
        facts.holds_objects(user, scope)) {
      ++entry;
      continue;
    }
    if (ScopeRecord* opened = scopes_.find(scope)) {  // A node reported it before it was opened.
      opened->nodes.merge(ended.nodes);
    } else {
      for (const PeerId node : peers_of(ended.nodes)) outbox_.to(node).set_drop_scope(scope);
    }
    entry = ended_.erase(entry);
  }
}

}  // namespace tuned::runtime
