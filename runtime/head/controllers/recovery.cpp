#include "runtime/head/controllers/recovery.hpp"

#include <algorithm>

#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

using proto::JournalEntry;

constexpr int min_seconds_for_a_program = 10;

Claimant claimant_from(const proto::SavedClaimant& row) {
  return {.job = row.job(),
          .depth = row.depth(),
          .actor = row.actor(),
          .serves = {row.serves().begin(), row.serves().end()},
          .user = row.user(),
          .owner = row.owner()};
}

Ledger::Devices devices_from(const proto::SavedGrant& row) {
  Ledger::Devices devices;
  for (const proto::SavedGrant::Device& device : row.devices()) {
    devices[device.index()] = device.amount();
  }
  return devices;
}

/// Parses and sorts the journal: each entry follows those it refers to, and older ones come first.
std::vector<JournalEntry> in_order(const std::vector<std::string>& journal) {
  std::vector<JournalEntry> entries(journal.size());
  std::map<std::string, std::string> parents;
  for (std::size_t i = 0; i < journal.size(); ++i) {
    if (!parse(journal[i], entries[i])) throw std::runtime_error("an entry cannot be read");
    const proto::OpenScope& scope = entries[i].scope().open();
    if (!scope.parent().empty()) parents[scope.id()] = scope.parent();
  }
  std::ranges::stable_sort(entries, {}, [&parents](const JournalEntry& entry) {
    std::uint64_t rank = entry.node().serial() + entry.group().serial();
    for (auto up = parents.find(entry.scope().open().id());
         up != parents.end() && rank <= parents.size(); up = parents.find(up->second)) {
      ++rank;
    }
    return std::pair(entry.kind_case(), rank);
  });
  return entries;
}

/// Returns the peer `id`, or the placeholder `nobody` if that peer has ended.
PeerRecord& recovered_peer(HeadState& state, std::uint64_t id) {
  const auto peer = state.peers.find(PeerId{id});
  return peer != state.peers.end() ? peer->second : state.peers.at(PeerId{});
}

PoolId recovered_node(const HeadState& state, const std::string& id) {
  const NodeRecord* node = state.nodes.find(id);
  if (node == nullptr || !node->alive) throw std::runtime_error("it has work on an unknown node");
  return node->pool;
}

void recover(HeadState& state, const proto::SavedPeer& row) {
  const PeerId id{row.id()};
  const Identity::Role role = row.is_node()          ? Identity::Role::node
                              : row.worker().empty() ? Identity::Role::user
                                                     : Identity::Role::worker;
  state.peers[id] = {.id = id, .identity = {role, row.user(), row.worker()}, .has_spoken = true};
  if (!row.worker().empty()) state.worker_peers[row.worker()] = id;
  state.peer_sessions.detach(id);
  // A program gets longer to reconnect than a node, since its job cannot move elsewhere.
  const int timeout_s = state.settings.node_timeout_s;
  state.peer_sessions.expect(
      id, row.is_node() ? timeout_s : std::max(2 * timeout_s, min_seconds_for_a_program));
}

void recover(HeadState& state, const proto::SavedScope& row) {
  const proto::OpenScope& open = row.open();
  ScopeRecord& scope =
      open.parent().empty()
          ? state.scopes.open_root(open.id(), row.user(), PeerId{row.program()}, row.detached())
          : state.scopes.open(open.id(), state.scopes.of_user(open.parent(), row.user()),
                              open.holds_names(), open.group());
  scope.about = open.about();
  scope.logs.assign(open.logs().begin(), open.logs().end());
  if (scope.detached && scope.parent.empty()) return;
  PeerRecord& opener = recovered_peer(state, row.opener());
  scope.opener = opener.id;
  opener.scopes.insert(scope.id);
  if (scope.parent.empty() && opener.process().empty()) opener.job = scope.id;
}

void recover(HeadState& state, const proto::SavedGroup& row) {
  ScopeRecord& scope = state.scopes.of_user(row.reserve().scope(), row.claimant().user());
  GroupRecord group = state.groups.describe(row.reserve(), scope, claimant_from(row.claimant()));
  group.creator = PeerId{row.creator()};
  group.serial = row.serial();
  if (row.is_unshared())
    recovered_peer(state, row.creator()).unshared[group.id] = Workload::Kind::group;
  scope.workloads.insert({Workload::Kind::group, group.id});
  std::size_t index = 0;
  for (const proto::SavedGrant& saved : row.bundles()) {
    GroupRecord::Bundle& bundle = group.bundles.at(index++);
    if (saved.node().empty()) continue;
    bundle.node = recovered_node(state, saved.node());
    bundle.grant =
        state.ledger.regrant(bundle.node, bundle.amounts, group.claimant, devices_from(saved));
    bundle.pool = state.ledger.open_bundle(bundle.grant);
  }
  const GroupRecord& added = state.groups.add(std::move(group));
  for (const GrantId grant : added.grants()) state.scheduler.recover(grant, request_of(added));
  const bool is_whole = added.grants().size() == added.bundles.size();
  state.outbox.add(TellGroup{added.id, is_whole ? GroupLife::Event(GroupLife::Placed{})
                                                : GroupLife::Event(GroupLife::Opened{})});
}

void recover(HeadState& state, proto::SavedActor& row) {
  PeerRecord& creator = recovered_peer(state, row.creator());
  if (row.is_unshared()) creator.unshared[row.spawn().id()] = Workload::Kind::actor;
  state.actors.recover(row, creator.id, claimant_from(row.claimant()));
}

void recover(HeadState& state, const proto::SavedWorker& row) {
  WorkerRecord worker{.id = row.id(),
                      .user = row.user(),
                      .owner = row.owner(),
                      .label = row.label(),
                      .node = recovered_node(state, row.node()),
                      .program = PeerId{row.program()},
                      .key = row.key(),
                      .kind = row.kind(),
                      .gpus = {row.gpus().begin(), row.gpus().end()},
                      .claimant = claimant_from(row.claimant()),
                      .hook_names = {row.hook_names().begin(), row.hook_names().end()}};
  if (row.has_place()) worker.place = row.place();
  if (row.has_stopping()) worker.stopping = row.stopping();
  ResourceRequest request;
  request.claimant = worker.claimant;
  if (!row.actor().empty()) request = state.actors.recover_worker(row.actor(), worker.id);
  if (row.has_lease()) {
    request = state.leases.recover(row.lease(), recovered_peer(state, row.holder()).id, worker);
  }
  worker.claimant.shape = request.shape;
  if (!request.workload.id.empty()) worker.workload = request.workload;
  if (row.has_grant()) {
    const proto::SavedGrant& saved = row.grant();
    PoolId pool = worker.node;
    // A worker that is being stopped may have outlived its bundle.
    if (const GroupRecord* group = state.groups.find(saved.group())) {
      const GroupRecord::Bundle& bundle = group->bundles.at(saved.bundle());
      const auto is_in_it = [&](const proto::SavedGrant::Device& device) {
        return state.ledger.devices_of(bundle.grant).contains(device.index());
      };
      if (bundle.pool && bundle.node == worker.node &&
          std::ranges::all_of(saved.devices(), is_in_it)) {
        pool = *bundle.pool;
      }
    }
    if (!saved.group().empty()) worker.bundle = {saved.group(), saved.bundle()};
    worker.grant = state.ledger.regrant(pool, from_proto(saved.amounts()), worker.claimant,
                                        devices_from(saved));
    state.scheduler.recover(*worker.grant, request);
    if (!request.shape.empty() && worker.place) state.scheduler.on_lease_in_use(*worker.grant);
  }
  state.workers.recover(std::move(worker));
}

void recover(HeadState& state, ReferenceController& references, JournalEntry& entry) {
  switch (entry.kind_case()) {
    case JournalEntry::kUsers:
      return state.users.recover(entry.users());
    case JournalEntry::kPeer:
      return recover(state, entry.peer());
    case JournalEntry::kNode: {
      PeerRecord& peer = recovered_peer(state, entry.node().peer());
      const NodeRecord& node = state.nodes.recover(entry.node(), peer.id);
      if (node.alive && is_lasting(peer.id)) peer.node = node.pool;
      return;
    }
    case JournalEntry::kScope:
      return recover(state, entry.scope());
    case JournalEntry::kGroup:
      return recover(state, entry.group());
    case JournalEntry::kActor:
      return recover(state, *entry.mutable_actor());
    case JournalEntry::kActorState:
      return state.actors.save(entry.actor_state().actor(),
                               std::move(*entry.mutable_actor_state()->mutable_state()));
    case JournalEntry::kWorker:
      return recover(state, entry.worker());
    case JournalEntry::kTunnel:
      return state.forwarding.recover(entry.tunnel().id(),
                                      recovered_peer(state, entry.tunnel().dialler()).id,
                                      recovered_peer(state, entry.tunnel().listener()).id);
    case JournalEntry::kReference:
      return references.of(entry.reference().user()).recover(entry.reference());
    case JournalEntry::KIND_NOT_SET:
      throw std::runtime_error("an entry is of no known kind");
  }
}

}  // namespace

void recover_from_journal(HeadState& state, ReferenceController& references, Teardown& teardown,
                          const std::vector<std::string>& journal) {
  // A placeholder peer owns all that belonged to peers that cannot reconnect, and is lost below.
  constexpr PeerId nobody{};
  state.peers[nobody] = {};
  if (!journal.empty()) references.renumber_fences();
  try {
    for (JournalEntry& entry : in_order(journal)) recover(state, references, entry);
    references.on_recovered();
  } catch (const std::exception& error) {
    throw Error(ErrorCode::invalid_argument,
                std::string("the head cannot recover from its journal: ") + error.what());
  }
  state.users.on_start();
  for (const auto& [name, user] : state.users.all()) state.scheduler.set_weight(name, user.weight);
  state.actors.on_recovered();
  for (const auto& [pool, node] : state.nodes.all()) {
    if (node.alive && node.peer == nobody) teardown.lose_node(pool);
  }
  teardown.lose_peer(nobody);
}

}  // namespace tuned::runtime
