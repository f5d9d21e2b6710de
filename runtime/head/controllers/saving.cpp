#include "runtime/head/controllers/saving.hpp"

#include "runtime/head/state/look_up.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

/// Saves only lasting ids: after a restart, a link's id could name another link.
std::uint64_t saved(PeerId peer) { return is_lasting(peer) ? static_cast<std::uint64_t>(peer) : 0; }

proto::SavedClaimant saved(const Claimant& claimant) {
  proto::SavedClaimant row;
  row.set_job(claimant.job);
  row.set_depth(claimant.depth);
  row.set_actor(claimant.actor);
  row.mutable_serves()->Assign(claimant.serves.begin(), claimant.serves.end());
  row.set_user(claimant.user);
  row.set_owner(claimant.owner);
  return row;
}

void save(const NodeRecord& node, proto::SavedNode& row) {
  row.set_id(node.id);
  row.set_peer(saved(node.peer));
  row.set_serial(static_cast<std::uint64_t>(node.pool));
  row.set_alive(node.alive);
  proto::Join& join = *row.mutable_join();
  join.set_name(node.name);
  join.set_address(node.address);
  join.set_identity(node.identity);
  join.set_admin_only(node.admin_only);
  *join.mutable_total() = to_proto(node.total);
  *join.mutable_labels() = to_proto(node.labels);
  *join.mutable_store() = node.store;
  *join.mutable_platform() = node.platform;
}

void save(const ScopeRecord& scope, proto::SavedScope& row) {
  proto::OpenScope& open = *row.mutable_open();
  open.set_id(scope.id);
  open.set_parent(scope.parent);
  open.set_holds_names(scope.names == scope.id);
  open.set_group(scope.group);
  *open.mutable_about() = scope.about;
  open.mutable_logs()->Assign(scope.logs.begin(), scope.logs.end());
  row.set_user(scope.user);
  row.set_program(saved(scope.program));
  row.set_opener(saved(scope.opener));
  row.set_detached(scope.detached);
}

proto::SavedGrant saved_grant(const HeadState& state, GrantId grant) {
  proto::SavedGrant row;
  row.set_node(state.nodes.at(state.ledger.node_of(state.ledger.pool_of(grant))).id);
  *row.mutable_amounts() = to_proto(state.ledger.amounts_of(grant));
  for (const auto& [index, amount] : state.ledger.devices_of(grant)) {
    proto::SavedGrant::Device& device = *row.add_devices();
    device.set_index(index);
    device.set_amount(amount);
  }
  return row;
}

void save_group(const HeadState& state, const GroupRecord& group, proto::SavedGroup& row) {
  proto::Reserve& reserve = *row.mutable_reserve();
  reserve.set_id(group.id);
  reserve.set_scope(group.scope);
  reserve.set_name(group.name);
  reserve.set_strategy(static_cast<int>(group.strategy));
  *reserve.mutable_first() = group.first;
  for (const GroupRecord::Bundle& bundle : group.bundles) {
    *reserve.add_bundles() = to_proto(bundle.amounts);
    *row.add_bundles() = bundle.pool ? saved_grant(state, bundle.grant) : proto::SavedGrant();
  }
  row.set_serial(group.serial);
  *row.mutable_claimant() = saved(group.claimant);
  row.set_creator(saved(group.creator));
  row.set_is_unshared(state.is_unshared(group.creator, group.id));
}

void save_actor(const HeadState& state, const Actors::Record& actor, proto::SavedActor& row) {
  *row.mutable_spawn() = actor.spawn;
  if (!actor.spawn.detached()) {  // Its variables and arguments may be secrets.
    row.mutable_spawn()->clear_body();
    row.mutable_spawn()->mutable_demand()->clear_launch();
  }
  row.set_scope(actor.scope);
  *row.mutable_claimant() = saved(actor.request.claimant);
  row.set_creator(saved(actor.creator));
  row.set_is_unshared(state.is_unshared(actor.creator, actor.spawn.id()));
  *row.mutable_state() = actor.state;
  row.set_node_id(actor.node_id);
}

void save_actor_state(const Actors::Record* actor, proto::JournalEntry& entry) {
  if (actor == nullptr || !actor->saved) return;
  entry.mutable_actor_state()->set_actor(actor->spawn.id());
  *entry.mutable_actor_state()->mutable_state() = *actor->saved;
}

void save_worker(const HeadState& state, const WorkerRecord& worker, proto::SavedWorker& row) {
  row.set_id(worker.id);
  row.set_user(worker.user);
  row.set_owner(worker.owner);
  row.set_label(worker.label);
  row.set_node(state.nodes.at(worker.node).id);
  row.set_program(saved(worker.program));
  row.set_key(worker.key);
  row.set_kind(worker.kind);
  row.mutable_gpus()->Assign(worker.gpus.begin(), worker.gpus.end());
  if (worker.place) *row.mutable_place() = *worker.place;
  *row.mutable_claimant() = saved(worker.claimant);
  if (worker.stopping) row.set_stopping(*worker.stopping);
  row.mutable_hook_names()->Assign(worker.hook_names.begin(), worker.hook_names.end());
  if (worker.grant) {
    *row.mutable_grant() = saved_grant(state, *worker.grant);
    if (worker.bundle) {
      row.mutable_grant()->set_group(worker.bundle->first);
      row.mutable_grant()->set_bundle(worker.bundle->second);
    }
  }
  if (!worker.workload) return;
  if (worker.workload->kind == Workload::Kind::actor) return row.set_actor(worker.workload->id);
  const Leases::Record& lease = state.leases.at(worker.workload->id);
  *row.mutable_lease() = lease.asked;
  row.mutable_lease()->mutable_demand()->clear_launch();  // Its variables may be secrets.
  row.set_holder(saved(lease.holder));
}

}  // namespace

std::optional<std::string> journal_entry(const HeadState& state, const ReferenceController& tracker,
                                         const EntryKey& key) {
  const auto& [kind, id] = key;
  proto::JournalEntry entry;
  switch (kind) {
    case Entry::users:
      if (auto user = state.users.saved(id)) *entry.mutable_users() = std::move(*user);
      break;
    case Entry::peer:
      if (const PeerRecord* peer = look_up(state.peers, PeerId{std::stoull(id)})) {
        entry.mutable_peer()->set_id(saved(peer->id));
        entry.mutable_peer()->set_is_node(peer->identity.role == Identity::Role::node);
        entry.mutable_peer()->set_user(peer->identity.user);
        entry.mutable_peer()->set_worker(peer->identity.worker);
      }
      break;
    case Entry::node:
      if (const NodeRecord* node = state.nodes.find(id)) save(*node, *entry.mutable_node());
      break;
    case Entry::scope:
      if (const ScopeRecord* scope = look_up(state.scopes.all(), id))
        save(*scope, *entry.mutable_scope());
      break;
    case Entry::group:
      if (const auto* group = look_up(state.groups.all(), id))
        save_group(state, *group, *entry.mutable_group());
      break;
    case Entry::actor:
      if (const auto* actor = look_up(state.actors.all(), id))
        save_actor(state, *actor, *entry.mutable_actor());
      break;
    case Entry::actor_state:
      save_actor_state(look_up(state.actors.all(), id), entry);
      break;
    case Entry::worker:
      if (const auto* worker = state.workers.find(id))
        save_worker(state, *worker, *entry.mutable_worker());
      break;
    case Entry::reference:
      if (auto row = tracker.saved(id)) *entry.mutable_reference() = std::move(*row);
      break;
    case Entry::tunnel:
      if (const auto* ends = look_up(state.forwarding.tunnels(), id)) {
        entry.mutable_tunnel()->set_id(id);
        entry.mutable_tunnel()->set_dialler(saved(ends->first));
        entry.mutable_tunnel()->set_listener(saved(ends->second));
      }
      break;
  }
  if (entry.kind_case() == proto::JournalEntry::KIND_NOT_SET) return std::nullopt;
  return entry.SerializeAsString();
}

EntryChanges all_journal_entries(const HeadState& state, const ReferenceController& tracker) {
  std::vector<EntryKey> keys;
  for (const auto& [name, user] : state.users.all())
    keys.emplace_back(Entry::users, Users::entry_of(name));
  const auto add = [&keys](Entry kind, const auto& table) {
    for (const auto& entry : table) keys.emplace_back(kind, entry.first);
  };
  for (const auto& [id, peer] : state.peers) {
    if (is_lasting(id)) keys.emplace_back(Entry::peer, key_of(id));
  }
  for (const auto& [pool, node] : state.nodes.all()) keys.emplace_back(Entry::node, node.id);
  add(Entry::scope, state.scopes.all());
  add(Entry::group, state.groups.all());
  add(Entry::actor, state.actors.all());
  for (const auto& [id, actor] : state.actors.all()) {
    if (actor.saved) keys.emplace_back(Entry::actor_state, id);
  }
  add(Entry::worker, state.workers.all());
  add(Entry::tunnel, state.forwarding.tunnels());
  for (const auto& [user, references] : tracker.all()) {
    for (const std::string& id : references.ids()) {
      keys.emplace_back(Entry::reference, std::string(user).append("/").append(id));
    }
  }
  EntryChanges entries;
  for (const EntryKey& key : keys) entries[key] = journal_entry(state, tracker, key);
  return entries;
}

}  // namespace tuned::runtime
