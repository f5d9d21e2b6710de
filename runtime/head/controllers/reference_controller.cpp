#include "runtime/head/controllers/reference_controller.hpp"

#include <algorithm>
#include <functional>
#include <limits>

#include "runtime/base/text.hpp"

namespace tuned::runtime {

using proto::Reference;

References& ReferenceController::of(const std::string& user) {
  changed_users_.insert(user);
  if (const auto known = by_user_.find(user); known != by_user_.end()) return known->second;
  const auto is_alive = [this, user](const std::string& process) {
    if (const WorkerRecord* worker = state_.workers.find(process)) return worker->user == user;
    const ScopeRecord* job = state_.scopes.find(process);
    return job != nullptr && job->user == user && job->parent.empty() && !job->detached;
  };
  const auto origin = [this, user](const Reference& thing) { return origin_of(user, thing); };
  return by_user_.try_emplace(user, References::Facts{is_alive, origin}, first_fence_)
      .first->second;
}

std::optional<proto::Stamp> ReferenceController::origin_of(const std::string& user,
                                                           const Reference& thing) {
  if (thing.kind() == Reference::OBJECT) {
    return is_id(thing.id()) && is_id(thing.scope()) ? std::optional(thing.made()) : std::nullopt;
  }
  const std::optional<PeerId> creator = creator_of_unnamed(user, thing);
  if (!creator) return std::nullopt;
  proto::Stamp origin;  // Its creator holds it until it says otherwise.
  if (const auto peer = state_.peers.find(*creator); peer != state_.peers.end()) {
    origin.set_process(peer->second.process());
    origin.set_report(std::numeric_limits<std::uint64_t>::max());
    if (peer->second.unshared.erase(thing.id()) > 0) state_.touch_workload(thing.id());
  }
  return origin;
}

std::optional<PeerId> ReferenceController::creator_of_unnamed(const std::string& user,
                                                              const Reference& thing) {
  if (thing.kind() == Reference::GROUP) {
    const GroupRecord* group = state_.groups.find(thing.id());
    if (group == nullptr || group->claimant.user != user || !group->name.empty()) return {};
    return group->creator;
  }
  const auto actor = state_.actors.all().find(thing.id());
  if (actor == state_.actors.all().end() || actor->second.user != user) return {};
  return actor->second.spawn.name().empty() ? std::optional(actor->second.creator) : std::nullopt;
}

void ReferenceController::on_report(const PeerRecord& peer, const proto::ReferenceReport& report) {
  if (state_.workers.find(peer.process()) != nullptr) reporting_workers_[peer.process()] = peer.id;
  of(peer.identity.user).on_report(peer.process(), report);
}

void ReferenceController::on_actor_placed(const std::string& id) {
  const Actors::Record& actor = state_.actors.all().at(id);
  if (by_user_.contains(actor.user)) of(actor.user).on_placed(id, actor.worker);
}

void ReferenceController::on_process_lost(const std::string& user, const std::string& process,
                                          const std::string& job) {
  reporting_workers_.erase(process);
  if (!by_user_.contains(user)) return;
  of(user).on_lost(process);
  state_.object_collector.on_process_ending(user, process, job);
}

void ReferenceController::note_introductions(const std::vector<HeadAction>& actions) {
  for (const HeadAction& action : actions) {
    const auto* send = std::get_if<Send>(&action);
    if (send == nullptr) continue;
    const proto::FromHead& message = send->message;
    const std::string& worker = message.has_lease_state() ? message.lease_state().granted().id()
                                                          : message.actor_state().started().id();
    const auto peer = worker.empty() ? state_.peers.end() : state_.peers.find(send->peer);
    if (peer == state_.peers.end() || peer->second.process().empty()) continue;
    const std::string& caller = peer->second.process();
    if (state_.workers.find(caller) != nullptr) reporting_workers_[caller] = send->peer;
    of(peer->second.identity.user).on_introduced(caller, worker);
  }
}

bool ReferenceController::settle(bool is_tick) {
  for (const auto& [user, actor] : state_.actors.take_unrestartable()) {
    if (by_user_.contains(user)) of(user).drop_arguments(actor);
  }
  bool has_ended_work = false;
  for (const std::string& user : std::exchange(changed_users_, {})) {
    const auto entry = by_user_.find(user);
    if (entry == by_user_.end()) continue;
    References::Actions actions = entry->second.take_actions(is_tick);
    if (entry->second.is_empty()) by_user_.erase(entry);
    for (const std::string& id : actions.touched) {
      state_.outbox.touch(Entry::reference, std::string(user).append("/").append(id));
    }
    send_news(actions);
    has_ended_work = free_things(user, actions.freed) || has_ended_work;
  }
  for (const std::string& id : std::set(unheld_groups_)) {
    const GroupRecord* group = state_.groups.find(id);
    if (group != nullptr && !group->members.empty()) continue;
    unheld_groups_.erase(id);
    groups_.remove(id);
  }
  return has_ended_work;
}

void ReferenceController::send_news(References::Actions& actions) {
  for (auto& [process, news] : actions.news) {
    const auto worker = reporting_workers_.find(process);
    const ScopeRecord* job = state_.scopes.find(process);
    const PeerId peer = worker != reporting_workers_.end() ? worker->second
                        : job != nullptr                   ? job->opener
                                                           : PeerId{};
    if (state_.peers.contains(peer)) *state_.outbox.to(peer).mutable_references() = std::move(news);
  }
  for (proto::Fence& fence : actions.fences) {
    if (const WorkerRecord* worker = state_.workers.find(fence.worker())) {
      *state_.outbox.to(state_.nodes.at(worker->node).peer).mutable_fence() = std::move(fence);
    }
  }
}

bool ReferenceController::free_things(const std::string& user,
                                      const std::vector<Reference>& things) {
  const auto owner = state_.users.all().find(user);
  if (owner == state_.users.all().end()) return false;
  std::vector<ObjectCollector::Freed> objects;
  bool has_ended_work = false;
  for (const Reference& thing : things) {
    if (thing.kind() == Reference::OBJECT) {
      objects.push_back({owner->second.name_on_nodes(), thing.scope(), thing.id()});
    } else if (creator_of_unnamed(user, thing)) {
      if (thing.kind() == Reference::GROUP) unheld_groups_.insert(thing.id());
      if (thing.kind() == Reference::ACTOR)
        state_.actors.end(thing.id(), "had no handle left", true);
      has_ended_work = true;
    }
  }
  state_.object_collector.drop(objects);
  return has_ended_work;
}

void ReferenceController::on_tick() {
  for (const auto& [id, worker] : state_.workers.all()) {
    if (worker.stopping)
      state_.object_collector.on_process_ending(worker.user, id, worker.claimant.job);
  }
  const auto holds_objects = [this](const std::string& user, const std::string& scope) {
    return std::ranges::any_of(by_user_, [&](const auto& entry) {
      return (user.empty() || entry.first == user) && entry.second.holds_objects_of(scope);
    });
  };
  const auto is_settled = [this](const std::string& user, const std::string& process) {
    const References* references = find(user);
    return state_.workers.find(process) == nullptr &&
           (references == nullptr || !references->knows(process));
  };
  state_.object_collector.on_tick({holds_objects, is_settled});
  for (const auto& [user, references] : by_user_) changed_users_.insert(user);
  static_cast<void>(settle(true));
}

void ReferenceController::renumber_fences() {
  first_fence_ += std::hash<std::string>()(state_.settings.random.id()) / 2;
}

void ReferenceController::on_recovered() {
  struct Processes {
    std::set<std::string> actors;
    std::set<std::string> peers;
  };
  std::map<std::string, Processes> by_owner;
  for (const auto& [user, references] : by_user_) by_owner[user];
  for (const auto& [id, actor] : state_.actors.all()) {
    if (!actor.worker.empty()) by_owner[actor.user].actors.insert(actor.worker);
  }
  for (const auto& [id, peer] : state_.peers) {
    if (!is_lasting(id) || peer.process().empty()) continue;
    by_owner[peer.identity.user].peers.insert(peer.process());
    if (state_.workers.find(peer.process()) != nullptr) reporting_workers_[peer.process()] = id;
  }
  // A group that has lost its last handle stays for its members, and is no longer in the journal.
  for (const auto& [id, group] : state_.groups.all()) {
    if (!group.name.empty() || state_.is_unshared(group.creator, id) ||
        state_.peers.at(PeerId{}).unshared.contains(id)) {
      continue;
    }
    proto::SavedReference row;
    row.mutable_thing()->set_id(id);
    row.mutable_thing()->set_kind(Reference::GROUP);
    row.set_is_counted(true);
    of(group.claimant.user).recover(row);
    by_owner[group.claimant.user];
  }
  for (const auto& [user, processes] : by_owner) {
    of(user).on_recovered(processes.actors, processes.peers);
    state_.object_collector.on_process_ending(user, Handovers::earlier_head, {});
  }
}

std::optional<proto::SavedReference> ReferenceController::saved(const std::string& key) const {
  const std::size_t slash = key.find('/');
  const auto references = by_user_.find(key.substr(0, slash));
  if (references == by_user_.end()) return std::nullopt;
  std::optional<proto::SavedReference> row = references->second.saved(key.substr(slash + 1));
  if (row) row->set_user(references->first);
  return row;
}

}  // namespace tuned::runtime
