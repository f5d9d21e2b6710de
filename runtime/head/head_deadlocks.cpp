// The members of Head that refuse the requests of work that waits in a circle.
#include "runtime/head/head.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {

const WorkerRecord* Head::sole_holder(const Tenant& tenant) const {
  if (tenant.kind == Tenant::Kind::lease) return nullptr;
  const PeerId creator = tenant.kind == Tenant::Kind::actor ? actors_.all().at(tenant.id).creator
                                                            : groups_.all().at(tenant.id).creator;
  if (!is_unshared(creator, tenant.id)) return nullptr;
  return workers_.find(peers_.at(creator).identity.worker);
}

/// An actor or a group keeps its place in the queue, since it may serve others later.
void Head::break_deadlocks() {
  constexpr ErrorCode code = ErrorCode::invalid_argument;
  for (const auto& [request, waiter, why] : deadlocks_.on_second()) {
    if (request.kind == Tenant::Kind::lease) {
      leases_.end(request.id, why, code);
    } else if (request.kind == Tenant::Kind::group) {
      const Error error(code, "the placement group " + why + '.');
      outbox_.add(TellGroup{request.id, GroupLife::Deadlocked{waiter, error}});
    } else {
      proto::ActorState& state = *outbox_.to(waiter).mutable_actor_state();
      state.set_id(request.id);
      *state.mutable_deadlocked() =
          failure(code, actors_.all().at(request.id).want.label + ' ' + why + '.');
    }
  }
}

}  // namespace tuned::runtime
