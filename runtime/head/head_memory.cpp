// The members of Head that bound what it keeps in memory for one user.
#include <fmt/core.h>

#include "runtime/head/head.hpp"
#include "runtime/proto/convert.hpp"
#include "runtime/quota/quota.hpp"

namespace tuned::runtime {
namespace {

using proto::ToHead;

constexpr std::uint64_t default_bound_bytes = std::uint64_t{1} << 30U;
/// About what a record takes in the head's tables, besides what its message holds.
constexpr std::uint64_t record_bytes = 2048;
constexpr std::uint64_t bundle_bytes = 256;
constexpr std::uint64_t reference_bytes = 512;

/// 0 where the head keeps nothing of it.
std::uint64_t cost_of(const ToHead& message) {
  switch (message.kind_case()) {
    case ToHead::kReferences:
      return reference_bytes * static_cast<std::uint64_t>(message.references().changes_size());
    case ToHead::kTunnel:
      if (!message.tunnel().has_open()) return 0;
      [[fallthrough]];
    case ToHead::kHello:
    case ToHead::kOpenScope:
    case ToHead::kDescribeScope:
    case ToHead::kWatchNodes:
    case ToHead::kSpawn:
    case ToHead::kRequestLease:
    case ToHead::kReserve:
      return record_bytes + message.ByteSizeLong() +
             bundle_bytes * static_cast<std::uint64_t>(message.reserve().bundles_size());
    default:
      return 0;
  }
}

}  // namespace

std::string Head::name_on_nodes(const std::string& user) const {
  const auto record = users_.all().find(user);
  return record == users_.all().end() ? user : record->second.name_on_nodes();
}

std::uint64_t Head::user_memory_bound() const {
  if (users_.all().size() == 1) return Quota::unbounded;
  return settings_.user_memory_bytes > 0 ? settings_.user_memory_bytes : default_bound_bytes;
}

std::uint64_t Head::memory_of(const std::string& user) const {
  const auto counted = references_.find(user);
  std::uint64_t bytes = counted == references_.end() ? 0 : reference_bytes * counted->second.size();
  for (const auto& [id, scope] : scopes_.all()) {
    if (scope.user != user) continue;
    bytes += record_bytes + scope.about.ByteSizeLong() + scope.group.size();
    for (const std::string& log : scope.logs) bytes += sizeof(std::string) + log.size();
  }
  for (const auto& [id, actor] : actors_.all()) {
    if (actor.user == user) bytes += record_bytes + actor.spawn.ByteSizeLong();
  }
  for (const auto& [id, lease] : leases_.all()) {
    if (lease.want.claimant.user == user) bytes += record_bytes + lease.request.ByteSizeLong();
  }
  for (const auto& [id, group] : groups_.all()) {
    if (group.user != user) continue;
    bytes += record_bytes + group.name.size() + group.first.ByteSizeLong() +
             bundle_bytes * group.bundles.size();
  }
  for (const auto& [id, peer] : peers_) {
    if (peer.identity.user != user) continue;
    for (const std::string& watch : peer.node_watches) bytes += record_bytes + watch.size();
  }
  for (const auto& [id, ends] : forwarding_.tunnels()) {
    const auto dialler = peers_.find(ends.first);
    if (dialler != peers_.end() && dialler->second.identity.user == user) {
      bytes += record_bytes + id.size();
    }
  }
  return bytes;
}

bool Head::admit(const Peer& peer, const ToHead& message) {
  const std::uint64_t cost = cost_of(message);
  if (cost == 0) return true;
  const std::uint64_t bound = user_memory_bound();
  // The rest gets more, so that a user at the bound can still list and stop their work.
  const bool is_new_work =
      message.has_spawn() || message.has_request_lease() || message.has_reserve();
  const std::uint64_t most = is_new_work ? bound : bound + bound / 8;
  const auto [known, is_first] = memory_estimates_.try_emplace(peer.identity.user);
  std::uint64_t& estimate = known->second;
  if (is_first || estimate + cost > most) estimate = memory_of(peer.identity.user);
  if (estimate + cost <= most) {
    estimate += cost;
    return true;
  }

  const Error refusal(
      ErrorCode::limit_exceeded,
      fmt::format("this user has reached their bound of {} of the head's memory. End some of their "
                  "work, pass large arguments by put(), or the admin can raise --user-head-memory.",
                  describe_bytes(bound)));
  if (message.has_request_lease()) {
    proto::LeaseState& state = *outbox_.to(peer.id).mutable_lease_state();
    state.set_id(message.request_lease().id());
    *state.mutable_refused() = to_proto(refusal);
  } else if (is_new_work || message.has_hello()) {
    *outbox_.reply({peer.id, message.request()}).mutable_failure() = to_proto(refusal);
  } else {
    dismiss(peer.id, refusal);  // Its sender awaits no answer, and would go on without knowing.
  }
  return false;
}

}  // namespace tuned::runtime
