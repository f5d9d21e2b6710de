#include "runtime/head/controllers/memory_limiter.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/base/quota.hpp"
#include "runtime/base/text.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

using proto::ToHead;

constexpr std::uint64_t default_bound_bytes = std::uint64_t{1} << 30U;
/// About what a record takes in the head's tables, besides what its message holds.
constexpr std::uint64_t record_bytes = 2048;
constexpr std::uint64_t bundle_bytes = 256;
constexpr std::uint64_t reference_bytes = 512;
constexpr std::uint64_t hold_bytes = 128;
constexpr std::uint64_t waiter_bytes = 128;

/// Estimates the bytes that `report` adds. Releases and restated holds cost nothing.
std::uint64_t cost_of(const proto::ReferenceReport& report, const References* counted) {
  std::uint64_t bytes = 0;
  for (const auto& change : report.changes()) {
    if (!change.is_held() && !change.is_followed()) continue;
    if (counted == nullptr || !counted->is_counted(change.thing().id())) {
      bytes += reference_bytes + hold_bytes * static_cast<unsigned>(1 + change.contents_size());
    } else if (!report.is_whole()) {
      bytes += hold_bytes;
    }
  }
  return bytes;
}

std::uint64_t cost_of(const proto::SavedState& state) {
  return state.ByteSizeLong() + hold_bytes * static_cast<std::uint64_t>(state.handles_size());
}

/// A state replaces the one before it, so only its growth costs.
std::uint64_t growth_of(const proto::SavedState& state, const Actors::Record* actor) {
  const std::uint64_t before = actor != nullptr && actor->saved ? cost_of(*actor->saved) : 0;
  return std::max(cost_of(state), before) - before;
}

/// Estimates the bytes that the head keeps for `message`.
std::uint64_t cost_of(const ToHead& message, const References* counted) {
  switch (message.kind_case()) {
    case ToHead::kReferences:
      return cost_of(message.references(), counted);
    case ToHead::kActorArguments:
      return message.actor_arguments().has_failure() ? 0 : message.ByteSizeLong();
    case ToHead::kAwaitGroup:
      return waiter_bytes;
    case ToHead::kTunnel:
      if (!message.tunnel().has_open()) return 0;
      [[fallthrough]];
    case ToHead::kHello:
    case ToHead::kFindObject:
    case ToHead::kOpenScope:
    case ToHead::kDescribeScope:
    case ToHead::kWatchNodes:
    case ToHead::kSpawn:
    case ToHead::kMoveActor:
    case ToHead::kRequestLease:
    case ToHead::kReserve:
    case ToHead::kDepart:
      return record_bytes + message.ByteSizeLong() +
             bundle_bytes * static_cast<std::uint64_t>(message.reserve().bundles_size());
    default:
      return 0;
  }
}

}  // namespace

std::uint64_t MemoryLimiter::bound_bytes() const {
  if (state_.users.all().size() == 1) return Quota::unbounded;
  return state_.settings.user_memory_bytes > 0 ? state_.settings.user_memory_bytes
                                               : default_bound_bytes;
}

std::uint64_t MemoryLimiter::memory_of(const std::string& user) const {
  std::uint64_t bytes = 0;
  if (const References* counted = references_.find(user)) {
    bytes += reference_bytes * counted->size() + hold_bytes * counted->count_holds();
  }
  for (const auto& [id, scope] : state_.scopes.all()) {
    if (scope.user != user) continue;
    bytes += record_bytes + scope.about.ByteSizeLong() + scope.group.size();
    for (const std::string& log : scope.logs) bytes += sizeof(std::string) + log.size();
  }
  for (const auto& [id, actor] : state_.actors.all()) {
    if (actor.user != user) continue;
    bytes += record_bytes + actor.spawn.ByteSizeLong() + actor.state.departure().ByteSizeLong();
    if (actor.saved) bytes += actor.saved->ByteSizeLong();
  }
  for (const auto& [id, lease] : state_.leases.all()) {
    if (lease.request.claimant.user == user) bytes += record_bytes + lease.asked.ByteSizeLong();
  }
  for (const auto& [id, group] : state_.groups.all()) {
    if (group.user != user) continue;
    bytes += record_bytes + group.name.size() + group.first.ByteSizeLong() +
             bundle_bytes * group.bundles.size() + waiter_bytes * group.waiters;
  }
  for (const auto& [id, peer] : state_.peers) {
    if (peer.identity.user != user) continue;
    for (const std::string& watch : peer.node_watches) bytes += record_bytes + watch.size();
  }
  const auto is_theirs = [&](PeerId id) {
    const auto peer = state_.peers.find(id);
    return peer != state_.peers.end() && peer->second.identity.user == user;
  };
  for (const auto& [id, ends] : state_.forwarding.tunnels()) {
    if (is_theirs(ends.first)) bytes += record_bytes + id.size();
  }
  for (const auto& [number, open] : state_.forwarding.questions()) {
    if (is_theirs(open.program)) bytes += record_bytes + open.question.ByteSizeLong();
  }
  return bytes;
}

bool MemoryLimiter::admit(const PeerRecord& peer, const ToHead& message) {
  const std::uint64_t cost =
      message.has_save_state()
          ? growth_of(message.save_state(), state_.actors.durable_on(peer.identity.worker))
          : cost_of(message, references_.find(peer.identity.user));
  if (cost == 0) return true;
  const std::uint64_t bound = bound_bytes();
  // Other messages get an eighth more, so that a user at the bound can still list and stop work.
  const bool is_new_work = message.has_spawn() || message.has_request_lease() ||
                           message.has_reserve() || message.has_find_object() ||
                           message.has_await_group() || message.has_move_actor() ||
                           message.has_save_state() || message.has_actor_arguments();
  const std::uint64_t most = is_new_work ? bound : bound + bound / 8;
  const auto [known, is_first] = estimates_.try_emplace(peer.identity.user);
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
    proto::LeaseState& state = *state_.outbox.to(peer.id).mutable_lease_state();
    state.set_id(message.request_lease().id());
    *state.mutable_refused() = to_proto(refusal);
  } else if (is_new_work || message.has_hello()) {
    *state_.outbox.reply({peer.id, message.request()}).mutable_failure() = to_proto(refusal);
  } else {
    teardown_.dismiss(peer.id,
                      refusal);  // The sender awaits no reply that could carry the refusal.
  }
  return false;
}

}  // namespace tuned::runtime
