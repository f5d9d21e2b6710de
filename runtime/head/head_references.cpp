// The members of Head that feed each user's References, and carry out what those decide.
#include <algorithm>
#include <limits>

#include "runtime/head/head.hpp"
#include "runtime/remote/ids.hpp"

namespace tuned::runtime {

using proto::Reference;

References& Head::references_of(const std::string& user) {
  changed_references_.insert(user);
  if (const auto known = references_.find(user); known != references_.end()) return known->second;
  const auto is_alive = [this, user](const std::string& process) {
    if (const WorkerRecord* worker = workers_.find(process)) return worker->user == user;
    const ScopeRecord* job = scopes_.find(process);
    return job != nullptr && job->user == user && job->parent.empty() && !job->detached;
  };
  const auto origin = [this, user](const Reference& thing) { return origin_of(user, thing); };
  return references_.try_emplace(user, References::Facts{is_alive, origin}, first_fence_)
      .first->second;
}

std::optional<proto::Stamp> Head::origin_of(const std::string& user, const Reference& thing) {
  if (thing.kind() == Reference::OBJECT) {
    return is_id(thing.id()) && is_id(thing.scope()) ? std::optional(thing.made()) : std::nullopt;
  }
  const std::optional<PeerId> creator = creator_of_unnamed(user, thing);
  if (!creator) return std::nullopt;
  proto::Stamp origin;  // Its creator holds it until it says otherwise.
  if (const auto peer = peers_.find(*creator); peer != peers_.end()) {
    origin.set_process(peer->second.process());
    origin.set_report(std::numeric_limits<std::uint64_t>::max());
    if (peer->second.unshared.erase(thing.id()) > 0) touch_tenant(thing.id());
  }
  return origin;
}

std::optional<PeerId> Head::creator_of_unnamed(const std::string& user, const Reference& thing) {
  if (thing.kind() == Reference::GROUP) {
    const GroupRecord* group = groups_.find(thing.id());
    if (group == nullptr || group->claimant.user != user || !group->name.empty()) return {};
    return group->creator;
  }
  const auto actor = actors_.all().find(thing.id());
  if (actor == actors_.all().end() || actor->second.user != user) return {};
  return actor->second.spawn.name().empty() ? std::optional(actor->second.creator) : std::nullopt;
}

void Head::on_references(const Peer& peer, const proto::ReferenceReport& report) {
  if (workers_.find(peer.process()) != nullptr) reporting_workers_[peer.process()] = peer.id;
  references_of(peer.identity.user).on_report(peer.process(), report);
}

void Head::place_actor(const std::string& id, const Seat& seat) {
  actors_.on_placed(id, seat);
  const Actors::Record& actor = actors_.all().at(id);
  if (references_.contains(actor.user)) references_of(actor.user).on_placed(id, actor.worker);
}

void Head::on_process_lost(const std::string& user, const std::string& process,
                           const std::string& job) {
  reporting_workers_.erase(process);
  if (!references_.contains(user)) return;
  references_of(user).on_lost(process);
  object_places_.on_process_ending(user, process, job);
}

void Head::note_introductions(const Actions& actions) {
  for (const HeadAction& action : actions) {
    const auto* send = std::get_if<Send>(&action);
    if (send == nullptr) continue;
    const proto::FromHead& message = send->message;
    const std::string& worker = message.has_lease_state() ? message.lease_state().granted().id()
                                                          : message.actor_state().started().id();
    const auto peer = worker.empty() ? peers_.end() : peers_.find(send->peer);
    if (peer == peers_.end() || peer->second.process().empty()) continue;
    const std::string& caller = peer->second.process();
    if (workers_.find(caller) != nullptr) reporting_workers_[caller] = send->peer;
    references_of(peer->second.identity.user).on_introduced(caller, worker);
  }
}

bool Head::settle_references(bool is_tick) {
  for (const auto& [user, actor] : actors_.take_unrestartable()) {
    if (references_.contains(user)) references_of(user).drop_arguments(actor);
  }
  bool has_ended_work = false;
  for (const std::string& user : std::exchange(changed_references_, {})) {
    const auto entry = references_.find(user);
    if (entry == references_.end()) continue;
    References::Actions actions = entry->second.take_actions(is_tick);
    if (entry->second.is_empty()) references_.erase(entry);
    for (const std::string& id : actions.touched) {
      outbox_.touch(Entry::reference, std::string(user).append("/").append(id));
    }
    send_news(actions);
    has_ended_work = free_things(user, actions.freed) || has_ended_work;
  }
  for (const std::string& id : std::set(unheld_groups_)) {
    const GroupRecord* group = groups_.find(id);
    if (group != nullptr && !group->members.empty()) continue;
    unheld_groups_.erase(id);
    remove_group(id);
  }
  return has_ended_work;
}

void Head::send_news(References::Actions& actions) {
  for (auto& [process, news] : actions.news) {
    const auto worker = reporting_workers_.find(process);
    const ScopeRecord* job = scopes_.find(process);
    const PeerId peer = worker != reporting_workers_.end() ? worker->second
                        : job != nullptr                   ? job->opener
                                                           : PeerId{};
    if (peers_.contains(peer)) *outbox_.to(peer).mutable_references() = std::move(news);
  }
  for (proto::Fence& fence : actions.fences) {
    if (const WorkerRecord* worker = workers_.find(fence.worker())) {
      *outbox_.to(nodes_.at(worker->node).peer).mutable_fence() = std::move(fence);
    }
  }
}

bool Head::free_things(const std::string& user, const std::vector<Reference>& things) {
  const auto owner = users_.all().find(user);
  if (owner == users_.all().end()) return false;
  std::vector<ObjectPlaces::Freed> objects;
  bool has_ended_work = false;
  for (const Reference& thing : things) {
    if (thing.kind() == Reference::OBJECT) {
      objects.push_back({owner->second.name_on_nodes(), thing.scope(), thing.id()});
    } else if (creator_of_unnamed(user, thing)) {
      if (thing.kind() == Reference::GROUP) unheld_groups_.insert(thing.id());
      if (thing.kind() == Reference::ACTOR) actors_.end(thing.id(), "had no handle left", true);
      has_ended_work = true;
    }
  }
  object_places_.drop(objects);
  return has_ended_work;
}

void Head::tick_references() {
  for (const auto& [id, worker] : workers_.all()) {
    if (worker.stopping) object_places_.on_process_ending(worker.user, id, worker.claimant.job);
  }
  const auto holds_objects = [this](const std::string& user, const std::string& scope) {
    return std::ranges::any_of(references_, [&](const auto& entry) {
      return (user.empty() || entry.first == user) && entry.second.holds_objects_of(scope);
    });
  };
  const auto is_settled = [this](const std::string& user, const std::string& process) {
    const auto references = references_.find(user);
    return workers_.find(process) == nullptr &&
           (references == references_.end() || !references->second.knows(process));
  };
  object_places_.on_tick({holds_objects, is_settled});
  for (const auto& [user, references] : references_) changed_references_.insert(user);
  static_cast<void>(settle_references(true));
}

void Head::recover_references() {
  struct Processes {
    std::set<std::string> actors;
    std::set<std::string> peers;
  };
  std::map<std::string, Processes> by_user;
  for (const auto& [user, references] : references_) by_user[user];
  for (const auto& [id, actor] : actors_.all()) {
    if (!actor.worker.empty()) by_user[actor.user].actors.insert(actor.worker);
  }
  for (const auto& [id, peer] : peers_) {
    if (!is_lasting(id) || peer.process().empty()) continue;
    by_user[peer.identity.user].peers.insert(peer.process());
    if (workers_.find(peer.process()) != nullptr) reporting_workers_[peer.process()] = id;
  }
  // A group that has lost its last handle stays for its members, and is no longer in the journal.
  for (const auto& [id, group] : groups_.all()) {
    if (!group.name.empty() || is_unshared(group.creator, id) ||
        peers_.at(PeerId{}).unshared.contains(id)) {
      continue;
    }
    proto::SavedReference row;
    row.mutable_thing()->set_id(id);
    row.mutable_thing()->set_kind(Reference::GROUP);
    row.set_is_counted(true);
    references_of(group.claimant.user).recover(row);
    by_user[group.claimant.user];
  }
  for (const auto& [user, processes] : by_user) {
    references_of(user).on_recovered(processes.actors, processes.peers);
    object_places_.on_process_ending(user, Handovers::earlier_head, {});
  }
}

std::optional<proto::SavedReference> Head::saved_reference(const std::string& key) const {
  const std::size_t slash = key.find('/');
  const auto references = references_.find(key.substr(0, slash));
  if (references == references_.end()) return std::nullopt;
  std::optional<proto::SavedReference> row = references->second.saved(key.substr(slash + 1));
  if (row) row->set_user(references->first);
  return row;
}

}  // namespace tuned::runtime
