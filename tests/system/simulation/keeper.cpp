#include "tests/system/simulation/keeper.hpp"

#include "tests/system/simulation/node.hpp"

namespace tuned::simulation {

Keeper::Keeper(World& world, const Worker& worker)
    : Holder(world, worker.order.identity()),
      id_(worker.order.identity().id()),
      partner_(worker.order.actor().arguments().substr(mark.size())) {
  begin(id_);
  if (world.one_in(2)) channel_ = partner_;
}

void Keeper::act() {
  Worker* self = world().worker(id_);
  if (self == nullptr) return;
  if (!partner_.empty()) watch(std::exchange(partner_, {}));
  const bool may_go_on = keep_up();
  if (!task_worker_.empty() && world().one_in(4)) end_task(*self);
  if (channel_rounds_ > 0 && --channel_rounds_ == 0) wait_for_channel(*self, false);
  if (!may_go_on || !lease_.empty() || channel_rounds_ > 0 || --busy_rounds_ > 0) return;
  bool has_fenced_backlog = false;
  for (const std::shared_ptr<DirectLink>& link : std::vector(self->links)) {
    if (link->is_closed && --link->backlog_rounds > 0) {
      has_fenced_backlog |= self->fence && runtime::is_fenced(*self->fence, link->caller);
    } else if (!serve(link, *self)) {
      return;
    }
  }
  if (self->fence && !has_fenced_backlog) {
    self->fence->set_report(counts().stamp());
    self->passed_fence = std::exchange(self->fence, {});
    world().count("a fence is passed");
  }
  if (!world().one_in(8)) return;
  if (!channel_.empty() && world().one_in(3)) return wait_for_channel(*self, true);
  if (world().one_in(4)) busy_rounds_ = world().below(3 * rounds_a_second);
  if (self->links.empty()) return;  // What it has been given by then, it keeps.
  const int choice = world().below(5);
  if (choice == 0) put(*world().nodes().at(self->node));
  if (choice == 1) call_one(false);
  if (choice > 1) drop_one();
}

bool Keeper::serve(const std::shared_ptr<DirectLink>& link, Worker& self) {
  Loans& loans = loans_[link];
  for (; !link->calls.empty(); link->calls.pop_front()) {
    DirectLink::Message& call = link->calls.front();
    if (call.is_receipt) {
      end_loan(loans.extract(call.id).mapped(), link->caller, Kind::REPORT, call.report);
      continue;
    }
    if (std::exchange(call.needs_task, false) && self.order.cpus() > 0) {
      start_task(self);
      return false;
    }
    for (const Handle& handle : call.handles) {
      if (link->is_closed) world().count("a handle arrives after its link has closed");
      world().nodes().at(self.node)->store(handle->reference);
      if (world().one_in(2)) keep(handle);
    }
    if (link->is_closed) continue;
    DirectLink::Message& answer = link->answers.emplace_back();
    answer.id = call.id;
    answer.handles = lend(loans[call.id]);
    answer.report = counts().stamp();
  }
  if (!link->is_closed) return true;
  for (const auto& [call, loan] : loans) end_loan(loan, link->caller, Kind::ANSWERS);
  loans_.erase(link);
  std::erase(self.links, link);
  return true;
}

void Keeper::wait_for_channel(Worker& self, bool waits) {
  proto::ToHead message;
  message.mutable_waiting()->set_waiting(waits);
  if (waits) {
    message.mutable_waiting()->add_actors(channel_);
    channel_rounds_ = 1 + world().below(rounds_a_second);
    self.uses.reset();  // For good: it goes on at once, while a sibling may still have its CPU.
  }
  tell(message);
}

void Keeper::start_task(Worker& self) {
  proto::ToHead message;
  proto::RequestLease& request = *message.mutable_request_lease();
  request.set_id(lease_ = world().new_id());
  adopt(lease_);
  request.set_owner(job());
  request.set_shape(id_);
  *request.mutable_demand() = demand(job(), {.cpus = runtime::Amounts::one});
  tell(message);
  lent_ = std::exchange(self.uses, {});
  message.mutable_waiting()->set_waiting(true);
  tell(message);
}

void Keeper::end_task(Worker& self) {
  if (Worker* worker = world().worker(std::exchange(task_worker_, {}))) worker->uses.reset();
  unfollow(lease_);
  proto::ToHead message;
  message.mutable_return_lease()->set_id(std::exchange(lease_, {}));
  tell(message);
  self.uses = lent_;
  message.mutable_waiting()->set_waiting(false);
  tell(message);
}

void Keeper::on_state(const proto::FromHead& message) {
  if (!message.has_lease_state()) return Holder::on_state(message);
  const proto::LeaseState& state = message.lease_state();
  Worker* self = world().worker(id_);
  if (state.id() != lease_ || self == nullptr) return;
  if (state.has_ended() || state.has_refused()) return end_task(*self);
  if (!state.has_granted() || !task_worker_.empty()) return;
  Worker* worker = world().worker(task_worker_ = state.granted().id());
  if (worker == nullptr || worker->is_ending) return;
  world().occupy(*worker, {.cpus = runtime::Amounts::one});
  const runtime::Amounts& total = world().capacities().at(self->node);
  if (worker->node == self->node && total.cpus == runtime::Amounts::one) {
    world().count("a CPU is lent");
  }
}

}  // namespace tuned::simulation
