#include "runtime/client/pools/pool_life.hpp"

#include <algorithm>
#include <utility>

namespace tuned::runtime {

template <class Change>
void PoolLife::change(MemberId id, const Change& apply) {
  const auto entry = members_.find(id);
  if (entry == members_.end()) return;
  Member& member = entry->second;
  free_.erase({member.calls, member.rank, id});
  apply(member);
  if (member.ready && member.calls < member.max_calls) free_.emplace(member.calls, member.rank, id);
}

void PoolLife::set_ready(MemberId id, bool ready) {
  change(id, [ready](Member& member) { member.ready = ready; });
}

void PoolLife::on_call_sent(MemberId id) {
  change(id, [](Member& member) { ++member.calls; });
}

void PoolLife::on_call_ended(MemberId id, bool answered) {
  change(id, [answered](Member& member) {
    --member.calls;
    if (answered) member.crashes = 0;
  });
}

PoolLife::Actions PoolLife::on_crash(MemberId id, const Error& why) {
  set_ready(id, false);
  const auto member = members_.find(id);
  if (member == members_.end() || ++member->second.crashes <= max_restarts_) return {};
  return on_dead(id, why);
}

PoolLife::Actions PoolLife::on_dead(MemberId id, const Error& why) {
  const auto member = members_.find(id);
  if (member == members_.end()) return {};
  nodes_.at(member->second.node).fault = why;
  // Lists the nodes again: the death is no fault if the actor's node was lost too.
  Actions actions{ListNodes{}};
  release(id, actions);
  return actions;
}

PoolLife::Actions PoolLife::on_leaving(MemberId id) {
  if (!members_.contains(id)) return {};
  Actions actions{ListNodes{}};  // It may have been the last.
  release(id, actions);
  return actions;
}

void PoolLife::release(MemberId id, Actions& actions) {
  set_ready(id, false);
  members_.erase(id);
  actions.emplace_back(Release{id});
}

void PoolLife::add_node(const NodeOffer& offer, Actions& actions) {
  Node& node = nodes_[offer.id];
  node.share = sizes_.share_of(offer);
  if (!node.share.problem.empty())
    node.fault.emplace(ErrorCode::invalid_argument, node.share.problem);
  for (int rank = 0; rank < node.share.actors; ++rank) {
    const MemberId id{++last_member_};
    members_[id] = {.node = offer.id, .rank = rank, .max_calls = node.share.max_concurrency};
    actions.emplace_back(Start{id, offer.id, node.share.max_concurrency});
  }
}

PoolLife::Actions PoolLife::on_nodes(const std::vector<NodeOffer>& offers) {
  Actions actions;
  std::set<std::string> live;
  for (const NodeOffer& offer : offers) {
    live.insert(offer.id);
    if (!nodes_.contains(offer.id)) add_node(offer, actions);
  }
  for (auto next = members_.begin(); next != members_.end();) {
    const auto member = next++;
    if (!live.contains(member->second.node)) release(member->first, actions);
  }
  std::erase_if(nodes_, [&live](const auto& node) { return !live.contains(node.first); });

  fault_.reset();
  for (auto& [id, node] : nodes_) {
    if (!node.fault) continue;
    if (members_.empty()) fault_ = node.fault;
    if (!std::exchange(node.is_reported, true)) {
      actions.emplace_back(Warn{std::string("lacks actors: ") + node.fault->what()});
    }
  }
  const bool was_waiting = std::exchange(is_waiting_, members_.empty() && !fault_);
  if (is_waiting_ && !was_waiting) {
    actions.emplace_back(Warn{"waits for a node that " + sizes_.describe_needs() + '.'});
  }
  return actions;
}

std::optional<PoolLife::MemberId> PoolLife::least_busy() const {
  if (free_.empty()) return std::nullopt;
  return std::get<MemberId>(*free_.begin());
}

bool PoolLife::is_free(MemberId id) const {
  const auto member = members_.find(id);
  return member != members_.end() &&
         free_.contains({member->second.calls, member->second.rank, id});
}

std::vector<PoolNode> PoolLife::nodes() const {
  std::map<std::string, PoolNode> by_id;
  for (const auto& [id, member] : members_) {
    PoolNode& row = by_id[member.node];
    ++row.actors;
    row.ready += member.ready ? 1 : 0;
    row.running_calls += member.calls;
  }
  std::vector<PoolNode> rows;
  for (const auto& [id, node] : nodes_) {
    if (!node.fault && !by_id.contains(id)) continue;
    PoolNode& row = rows.emplace_back(by_id[id]);
    row.id = id;
    row.name = node.share.name;
    row.max_concurrency = node.share.max_concurrency;
    if (node.fault) row.problem = node.fault->what();
  }
  std::ranges::sort(rows, {}, &PoolNode::name);
  return rows;
}

}  // namespace tuned::runtime
