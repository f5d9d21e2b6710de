#include "tests/runtime/head/simulation.hpp"

#include <fmt/format.h>

#include <stdexcept>

namespace tuned::runtime {

using proto::ToHead;

Simulation::Simulation() {
  carry_out(head_.on_start());
  connect({.user = std::string(admin_name)});
}

PeerId Simulation::connect(Identity identity) {
  const PeerId peer{++last_peer_};
  users_of_peers_[peer] = identity.user;
  head_.on_peer(peer, std::move(identity));
  return peer;
}

std::string Simulation::new_id() { return fmt::format("{:032x}", ++last_id_); }

void Simulation::add_node(const std::string& name, const Amounts& total,
                          const proto::Platform& platform) {
  ToHead message;
  message.mutable_join()->set_name(name);
  *message.mutable_join()->mutable_total() = to_proto(total);
  *message.mutable_join()->mutable_platform() = platform;
  say(nodes_[name] = connect({.role = Identity::Role::node}), message);
}

void Simulation::lose_node(const std::string& name) {
  carry_out(head_.on_peer_lost(nodes_.extract(name).mapped()));
}

void Simulation::add_user(const std::string& name, double weight) {
  ToHead message;
  message.mutable_add_user()->set_name(name);
  message.mutable_add_user()->set_weight(weight);
  message.mutable_add_user()->set_public_key(new_id());
  request(admin, message);
  users_.insert(name);
}

void Simulation::remove_user(const std::string& name) {
  ToHead message;
  message.set_remove_user(name);
  request(admin, message);
  users_.erase(name);
  std::erase_if(things_, [&](const auto& entry) {
    return users_of_peers_.at(entry.second.owner.peer) == name;
  });
}

Simulation::Owner Simulation::job(const std::string& user) {
  if (!users_.contains(user)) add_user(user, 1);
  const PeerId peer = connect({.user = user});
  ToHead message;
  message.mutable_hello()->set_name(user + "'s program");
  return {peer, request(peer, message).welcome().job()};
}

Simulation::Owner Simulation::experiment(const Owner& job) {
  ToHead message;
  message.mutable_open_scope()->set_id(new_id());
  message.mutable_open_scope()->set_parent(job.scope);
  message.mutable_open_scope()->set_holds_names(true);
  request(job.peer, message);
  return {job.peer, message.open_scope().id()};
}

Simulation::Owner Simulation::inside(const std::string& id) {
  const Thing& thing = things_.at(id);
  return {connect({Identity::Role::worker, users_of_peers_.at(thing.owner.peer), thing.worker}),
          thing.scope};
}

std::string Simulation::ask(const Owner& owner, const Ask& ask) {
  std::string id = new_id();
  Thing& thing = things_[id];
  thing.owner = owner;
  thing.ask = ask;
  thing.scope = ask.work == Work::trial ? new_id() : owner.scope;
  proto::Demand demand;
  demand.set_scope(thing.scope);
  demand.set_launch(id);  // Comes back in the order to the node.
  *demand.mutable_amounts() = to_proto(ask.bundles.front());
  *demand.mutable_placement() = ask.placement;

  ToHead message;
  if (ask.work == Work::trial || ask.work == Work::group) {
    thing.group = id;
    if (ask.work == Work::trial) {
      message.mutable_open_scope()->set_id(thing.scope);
      message.mutable_open_scope()->set_parent(owner.scope);
      message.mutable_open_scope()->set_group(id);
      request(owner.peer, message);
    }
    proto::Reserve& reserve = *message.mutable_reserve();
    reserve.set_id(id);
    reserve.set_scope(thing.scope);
    reserve.set_strategy(static_cast<int>(ask.strategy));
    reserve.mutable_first()->Swap(demand.mutable_placement());
    for (const Amounts& bundle : ask.bundles) *reserve.add_bundles() = to_proto(bundle);
    request(owner.peer, message);
    if (ask.work == Work::group) return id;
    demand.mutable_placement()->set_group(id);
    demand.mutable_placement()->set_bundle(0);
  }
  if (ask.work == Work::actor) {
    message.mutable_spawn()->set_id(id);
    *message.mutable_spawn()->mutable_demand() = demand;
  } else {
    proto::RequestLease& lease = *message.mutable_request_lease();
    lease.set_id(id);
    lease.set_owner(owner.scope);
    if (ask.work == Work::task) lease.set_shape(owner.scope + demand.amounts().SerializeAsString());
    *lease.mutable_demand() = demand;
  }
  say(owner.peer, message);
  return id;
}

void Simulation::end(const std::string& id) {
  const Thing thing = things_.extract(id).mapped();
  ToHead message;
  if (thing.ask.work == Work::trial) {
    message.set_close_scope(thing.scope);
  } else if (thing.ask.work == Work::group) {
    message.set_remove_group(id);
  } else if (thing.ask.work == Work::actor) {
    message.mutable_kill_actor()->set_id(id);
    message.mutable_kill_actor()->set_unused(true);
  } else {
    message.mutable_return_lease()->set_id(id);
    message.mutable_return_lease()->set_kill(true);
  }
  say(thing.owner.peer, message);
}

void Simulation::lend(const std::string& id, const std::vector<std::string>& actors) {
  ToHead message;
  message.mutable_waiting()->set_waiting(true);
  message.mutable_waiting()->mutable_actors()->Assign(actors.begin(), actors.end());
  say(inside(id).peer, message);
}

void Simulation::offer_to_leave(const std::string& id) {
  ToHead message;
  message.set_can_leave(id);
  say(things_.at(id).owner.peer, message);
}

void Simulation::pass_seconds(int count) {
  for (int second = 0; second < count; ++second) carry_out(head_.on_second());
}

void Simulation::resume(const std::string& id) {
  ToHead message;
  message.mutable_waiting()->set_waiting(false);
  say(inside(id).peer, message);
}

proto::Reply Simulation::request(PeerId peer, ToHead message) {
  message.set_request(1);
  reply_.Clear();
  say(peer, message);
  if (reply_.has_failure()) throw std::runtime_error(reply_.failure().message());
  return reply_;
}

proto::Reply Simulation::why(const Owner& asker, const std::string& start) {
  ToHead message;
  message.set_why(start);
  return request(asker.peer, message);
}

proto::JobRow Simulation::usage(const Owner& owner) {
  ToHead message;
  message.mutable_list_jobs()->set_all_users(true);
  const proto::Reply reply = request(admin, message);
  const auto row = std::ranges::find(reply.jobs(), owner.scope, &proto::JobRow::id);
  if (row == reply.jobs().end()) throw std::runtime_error("there is no such owner");
  return *row;
}

std::map<std::string, Amounts> Simulation::in_use() {
  ToHead message;
  message.mutable_list_nodes();
  const proto::Reply nodes = request(admin, message);
  message.mutable_list_groups()->set_all_users(true);
  const proto::Reply groups = request(admin, message);
  std::map<std::string, Amounts> used;
  for (const proto::GroupRow& group : groups.groups()) {
    auto bundle = things_.at(group.id()).ask.bundles.begin();
    for (const std::string& node : group.node_ids()) {
      used[std::ranges::find(nodes.nodes(), node, &proto::NodeRow::id)->name()] += *bundle++;
    }
  }
  for (const auto& [id, thing] : things_) {
    if (thing.is_placed && thing.group.empty()) used[thing.node] += thing.ask.bundles.front();
  }
  return used;
}

void Simulation::say(PeerId peer, const ToHead& message) {
  carry_out(head_.on_message(peer, message));
}

void Simulation::carry_out(Head::Actions actions) {
  const bool is_outermost = pending_.empty();
  std::ranges::move(actions, std::back_inserter(pending_));
  for (; is_outermost && !pending_.empty(); pending_.pop_front()) {
    const HeadAction& action = pending_.front();
    if (const auto* send = std::get_if<Send>(&action)) on_send(*send);
    if (const auto* tell = std::get_if<TellGroup>(&action)) on_group_event(*tell);
    if (const auto* save = std::get_if<SaveUsers>(&action))
      carry_out(head_.on_users_saved(save->version, {}));
  }
}

void Simulation::on_send(const Send& send) {
  const proto::FromHead& message = send.message;
  ToHead answer;
  if (message.has_reply()) reply_ = message.reply();
  if (message.lease_state().has_recalled())
    things_.at(message.lease_state().id()).is_recalled = true;
  if (message.has_start_worker()) {
    Thing& thing = things_.at(message.start_worker().launch());
    thing.is_placed = true;
    thing.worker = message.start_worker().identity().id();
    for (const auto& [name, peer] : nodes_) {
      if (peer == send.peer) thing.node = name;
    }
    answer.mutable_worker_ready()->set_id(thing.worker);
    say(send.peer, answer);
  } else if (message.has_stop_worker()) {
    answer.mutable_worker_exited()->set_id(message.stop_worker().id());
    say(send.peer, answer);
  }
}

void Simulation::on_group_event(const TellGroup& tell) {
  if (const auto thing = things_.find(tell.group); thing != things_.end()) {
    thing->second.is_placed = std::holds_alternative<GroupLife::Placed>(tell.event);
  }
  for (const GroupLife::Action& action : groups_[tell.group].on_event(tell.event)) {
    carry_out(head_.on_group_action(tell.group, action));
  }
}

}  // namespace tuned::runtime
