// The members of Head that build its state from the journal.
#include <algorithm>
#include <functional>

#include "runtime/head/head.hpp"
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

/// Each after those that it names, and the older of two first.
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

}  // namespace

Head::Actions Head::on_start(const std::vector<std::string>& journal) {
  // All that was on links that cannot return is given to one peer, which is then lost.
  constexpr PeerId nobody{};
  peers_[nobody] = {};
  // An answer to an earlier head's fence must not pass for one to this head's.
  if (!journal.empty()) first_fence_ += std::hash<std::string>()(settings_.chance.id()) / 2;
  try {
    for (JournalEntry& entry : in_order(journal)) recover(entry);
    recover_references();
  } catch (const std::exception& error) {
    throw Error(ErrorCode::invalid_argument,
                std::string("the head cannot recover from its journal: ") + error.what());
  }
  users_.on_start();
  for (const auto& [name, user] : users_.all()) placer_.set_weight(name, user.weight);
  actors_.on_recovered();
  for (const auto& [pool, node] : nodes_.all()) {
    if (node.alive && node.peer == nobody) lose_node(pool);
  }
  lose_peer(nobody);
  return settle();
}

/// One that has ended since is `nobody`.
Head::Peer& Head::recovered_peer(std::uint64_t id) {
  const auto peer = peers_.find(PeerId{id});
  return peer != peers_.end() ? peer->second : peers_.at(PeerId{});
}

PoolId Head::recovered_node(const std::string& id) const {
  const NodeRecord* node = nodes_.find(id);
  if (node == nullptr || !node->alive) throw std::runtime_error("it has work on an unknown node");
  return node->pool;
}

void Head::recover(JournalEntry& entry) {
  switch (entry.kind_case()) {
    case JournalEntry::kUsers:
      return users_.recover(entry.users());
    case JournalEntry::kPeer:
      return recover(entry.peer());
    case JournalEntry::kNode: {
      Peer& peer = recovered_peer(entry.node().peer());
      const NodeRecord& node = nodes_.recover(entry.node(), peer.id);
      if (node.alive && is_lasting(peer.id)) peer.node = node.pool;
      return;
    }
    case JournalEntry::kScope:
      return recover(entry.scope());
    case JournalEntry::kGroup:
      return recover(entry.group());
    case JournalEntry::kActor:
      return recover(*entry.mutable_actor());
    case JournalEntry::kWorker:
      return recover(entry.worker());
    case JournalEntry::kTunnel:
      return forwarding_.recover(entry.tunnel().id(), recovered_peer(entry.tunnel().dialler()).id,
                                 recovered_peer(entry.tunnel().listener()).id);
    case JournalEntry::kReference:
      return references_of(entry.reference().user()).recover(entry.reference());
    case JournalEntry::KIND_NOT_SET:
      throw std::runtime_error("an entry is of no known kind");
  }
}

void Head::recover(const proto::SavedPeer& row) {
  const PeerId id{row.id()};
  const Identity::Role role = row.is_node()          ? Identity::Role::node
                              : row.worker().empty() ? Identity::Role::user
                                                     : Identity::Role::worker;
  peers_[id] = {.id = id, .identity = {role, row.user(), row.worker()}, .has_spoken = true};
  if (!row.worker().empty()) worker_peers_[row.worker()] = id;
  presence_.detach(id);
  // A program's work cannot go on elsewhere, so it gets longer.
  const int timeout_s = settings_.node_timeout_s;
  presence_.expect(id,
                   row.is_node() ? timeout_s : std::max(2 * timeout_s, min_seconds_for_a_program));
}

void Head::recover(const proto::SavedScope& row) {
  const proto::OpenScope& open = row.open();
  ScopeRecord& scope =
      open.parent().empty()
          ? scopes_.open_root(open.id(), row.user(), PeerId{row.program()}, row.detached())
          : scopes_.open(open.id(), scopes_.of_user(open.parent(), row.user()), open.holds_names(),
                         open.group());
  scope.about = open.about();
  scope.logs.assign(open.logs().begin(), open.logs().end());
  if (scope.detached && scope.parent.empty()) return;
  Peer& opener = recovered_peer(row.opener());
  scope.opener = opener.id;
  opener.scopes.insert(scope.id);
  if (scope.parent.empty() && opener.process().empty()) opener.job = scope.id;
}

void Head::recover(const proto::SavedGroup& row) {
  ScopeRecord& scope = scopes_.of_user(row.reserve().scope(), row.claimant().user());
  GroupRecord group = groups_.describe(row.reserve(), scope, claimant_from(row.claimant()));
  group.creator = PeerId{row.creator()};
  group.serial = row.serial();
  if (row.is_unshared()) recovered_peer(row.creator()).unshared[group.id] = Tenant::Kind::group;
  scope.tenants.insert({Tenant::Kind::group, group.id});
  std::size_t index = 0;
  for (const proto::SavedGrant& saved : row.bundles()) {
    GroupRecord::Bundle& bundle = group.bundles.at(index++);
    if (saved.node().empty()) continue;
    bundle.node = recovered_node(saved.node());
    bundle.grant =
        ledger_.regrant(bundle.node, bundle.amounts, group.claimant, devices_from(saved));
    bundle.pool = ledger_.open_bundle(bundle.grant);
  }
  const GroupRecord& added = groups_.add(std::move(group));
  for (const GrantId grant : added.grants()) placer_.recover(grant, want_of(added));
  const bool is_whole = added.grants().size() == added.bundles.size();
  outbox_.add(TellGroup{added.id, is_whole ? GroupLife::Event(GroupLife::Placed{})
                                           : GroupLife::Event(GroupLife::Opened{})});
}

void Head::recover(proto::SavedActor& row) {
  Peer& creator = recovered_peer(row.creator());
  if (row.is_unshared()) creator.unshared[row.spawn().id()] = Tenant::Kind::actor;
  actors_.recover(row, creator.id, claimant_from(row.claimant()));
}

void Head::recover(const proto::SavedWorker& row) {
  WorkerRecord worker{.id = row.id(),
                      .user = row.user(),
                      .owner = row.owner(),
                      .label = row.label(),
                      .node = recovered_node(row.node()),
                      .program = PeerId{row.program()},
                      .key = row.key(),
                      .kind = row.kind(),
                      .gpus = {row.gpus().begin(), row.gpus().end()},
                      .claimant = claimant_from(row.claimant()),
                      .hook_names = {row.hook_names().begin(), row.hook_names().end()}};
  if (row.has_place()) worker.place = row.place();
  if (row.has_stopping()) worker.stopping = row.stopping();
  Want want;
  want.claimant = worker.claimant;
  if (!row.actor().empty()) want = actors_.recover_worker(row.actor(), worker.id);
  if (row.has_lease()) {
    want = leases_.recover(row.lease(), recovered_peer(row.holder()).id, worker);
  }
  if (!want.tenant.id.empty()) worker.tenant = want.tenant;
  if (row.has_grant()) {
    const proto::SavedGrant& saved = row.grant();
    PoolId pool = worker.node;
    // One that is being stopped may have outlasted its bundle.
    if (const GroupRecord* group = groups_.find(saved.group())) {
      const GroupRecord::Bundle& bundle = group->bundles.at(saved.bundle());
      const auto is_in_it = [&](const proto::SavedGrant::Device& device) {
        return ledger_.devices_of(bundle.grant).contains(device.index());
      };
      if (bundle.pool && bundle.node == worker.node &&
          std::ranges::all_of(saved.devices(), is_in_it)) {
        pool = *bundle.pool;
      }
    }
    if (!saved.group().empty()) worker.bundle = {saved.group(), saved.bundle()};
    worker.grant =
        ledger_.regrant(pool, from_proto(saved.amounts()), worker.claimant, devices_from(saved));
    placer_.recover(*worker.grant, want);
    if (!want.shape.empty() && worker.place) placer_.on_lease_in_use(*worker.grant);
  }
  workers_.recover(std::move(worker));
}

}  // namespace tuned::runtime
