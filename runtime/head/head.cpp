#include "runtime/head/head.hpp"

#include "runtime/head/controllers/recovery.hpp"
#include "runtime/head/controllers/saving.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {

Head::Actions Head::on_start(const std::vector<std::string>& journal) {
  recover_from_journal(state_, references_, teardown_, journal);
  return settle();
}

void Head::on_peer(PeerId link, Identity identity) {
  state_.peers[link] = {.id = link, .identity = std::move(identity)};
}

Head::Actions Head::on_message(PeerId link, proto::ToHead message) {
  const PeerId sender = state_.peer_sessions.peer_on(link);
  const auto entry = state_.peers.find(sender);
  if (entry == state_.peers.end()) return {};
  if (message.has_greeting()) {
    peers_.greet(sender, message.greeting());
    return settle();
  }
  PeerRecord& peer = entry->second;
  peer.has_spoken = true;
  try {
    if (peer.identity.role == Identity::Role::node) {
      nodes_.on_message(peer, message);
    } else if (!message.is_repeated() || !requests_.on_repeated(peer, message)) {
      if (memory_.admit(peer, message)) requests_.on_message(peer, message);
    }
  } catch (const Error& error) {
    if (message.request() != 0) {
      *state_.outbox.reply({sender, message.request()}).mutable_failure() = to_proto(error);
    }
  }
  return settle();
}

Head::Actions Head::on_peer_lost(PeerId link) {
  return peers_.on_link_lost(link) ? settle() : Actions();
}

Head::Actions Head::on_group_action(const std::string& group, const GroupLife::Action& action) {
  groups_.on_action(group, action);
  return settle();
}

Head::Actions Head::on_users_saved(std::uint64_t version, const std::optional<Error>& error) {
  const std::optional<std::string> name = state_.users.on_saved(version, error);
  if (name && state_.users.all().contains(*name)) commands_.remove_user(*name, {});
  return settle();
}

Head::Actions Head::on_hook_result(const std::string& worker, const HookResult& result) {
  state_.workers.on_hook_result(worker, result);
  return settle();
}

Head::Actions Head::on_relay_call(const std::string& user, const net::Key& listener,
                                  const net::Key& pass) {
  return nodes_.on_relay_call(user, listener, pass) ? settle() : Actions();
}

Head::Actions Head::on_tick() {
  state_.users.on_tick();
  state_.workers.on_tick();
  state_.scheduler.on_tick();
  references_.on_tick();
  return settle();
}

Head::Actions Head::on_second() {
  requests_.break_deadlocks();
  if (!state_.settings.may_grow) return settle();
  peers_.on_second();
  for (const auto& [pool, node] : state_.nodes.all()) {
    if (node.alive && node.is_draining) nodes_.drain(pool);
  }
  state_.groups.on_second();
  groups_.repair_broken();
  for (const std::string& lease : state_.scheduler.preempt(state_.settings.preempt_after_s))
    state_.leases.recall(lease);
  return settle();
}

EntryChanges Head::whole_state() const { return all_journal_entries(state_, references_); }

std::string Head::name_on_nodes(const std::string& user) const {
  const auto record = state_.users.all().find(user);
  return record == state_.users.all().end() ? user : record->second.name_on_nodes();
}

Head::Actions Head::settle() {
  for (const Workload& workload : state_.scheduler.take_stranded()) {
    teardown_.evict(workload, {"can run only on a node that was lost"}, false);
  }
  // Ending workers and scopes can free actors, and the reverse, so repeat until nothing ends.
  for (bool has_more = true; has_more;) {
    const std::map<std::string, proto::Ending> unstarted = state_.workers.take_unstarted();
    for (const auto& [worker, ending] : unstarted) teardown_.on_worker_exit(worker, ending);
    const std::vector<std::string> ended = state_.actors.take_ended_scopes();
    for (const std::string& scope : ended) teardown_.close_scope(scope);
    has_more = references_.settle() || !unstarted.empty() || !ended.empty();
  }
  teardown_.finish_closings();
  for (std::vector<Scheduler::Placed> placed; !(placed = state_.scheduler.place()).empty();) {
    for (const auto& [workload, allocation] : placed) {
      if (workload.kind == Workload::Kind::actor) {
        state_.actors.on_placed(workload.id, allocation);
        references_.on_actor_placed(workload.id);
      }
      if (workload.kind == Workload::Kind::lease) state_.leases.on_placed(workload.id, allocation);
      if (workload.kind == Workload::Kind::group)
        state_.outbox.add(TellGroup{workload.id, GroupLife::Placed{}});
    }
  }
  for (const std::string& lease : state_.scheduler.take_recalls()) state_.leases.recall(lease);

  Actions actions = state_.outbox.take();
  references_.note_introductions(actions);
  state_.peer_sessions.route(actions);
  Save save;
  for (const EntryKey& key : state_.outbox.take_touched()) {
    save.changes[key] = journal_entry(state_, references_, key);
  }
  if (!save.changes.empty()) actions.emplace(actions.begin(), std::move(save));
  return actions;
}

}  // namespace tuned::runtime
