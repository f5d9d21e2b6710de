#include "tests/system/simulation/giver.hpp"

#include "tests/system/simulation/keeper.hpp"
#include "tests/system/simulation/node.hpp"

namespace tuned::simulation {

void Giver::act() {
  if (!std::exchange(has_begun_, true)) {
    begin(job());
    spawn(false, spawn(true, {}));
  }
  if (was_long_cut()) world().excuse_lost_objects();
  if (!task_worker_.empty() && world().one_in(4)) end_task();
  if (lease_.empty() && world().one_in(20)) start_task();
  if (!keep_up() || !world().one_in(2)) return;
  if (acts_left_-- <= 0) return finish();
  const int choice = world().below(20);
  if (choice < 5) {
    if (Node* node = world().any_node()) put(*node);
  } else if (choice < 12) {
    drop_one();
  } else if (choice < 19) {
    call_one(world().one_in(6));
  } else {
    cut_one();
  }
}

std::string Giver::spawn(bool detached, const std::string& partner) {
  std::string id = world().new_id();
  proto::ToHead message;
  proto::Spawn& spawn = *message.mutable_spawn();
  spawn.set_id(id);
  spawn.set_max_restarts(1);
  spawn.mutable_body()->set_arguments(std::string(Keeper::mark) + partner);
  *spawn.mutable_demand() = demand(job(), {.cpus = detached ? 0 : runtime::Amounts::one});
  spawn.mutable_demand()->set_launch("variables of a keeper");
  spawn.mutable_demand()->mutable_placement()->set_is_channel(detached);
  spawn.set_detached(detached);
  spawn.set_name(id);
  tell(message, [](const proto::Reply& /*reply*/) {});
  watch(id);
  return id;
}

void Giver::start_task() {
  proto::ToHead message;
  proto::RequestLease& request = *message.mutable_request_lease();
  request.set_id(lease_ = new_id());
  request.set_owner(job());
  request.set_shape(job());
  *request.mutable_demand() = demand(job(), {.cpus = runtime::Amounts::one});
  tell(message);
}

void Giver::end_task() {
  if (Worker* worker = world().worker(std::exchange(task_worker_, {}))) worker->uses.reset();
  unfollow(lease_);
  proto::ToHead message;
  message.mutable_return_lease()->set_id(std::exchange(lease_, {}));
  tell(message);
}

void Giver::on_state(const proto::FromHead& message) {
  if (!message.has_lease_state()) return Holder::on_state(message);
  const proto::LeaseState& state = message.lease_state();
  if (state.id() != lease_) return;
  if (state.has_ended() || state.has_refused()) return end_task();
  if (!state.has_granted() || !task_worker_.empty()) return;
  Worker* worker = world().worker(task_worker_ = state.granted().id());
  if (worker == nullptr || worker->is_ending) return;
  world().occupy(*worker, {.cpus = runtime::Amounts::one});
  if (world().capacities().at(worker->node).cpus != runtime::Amounts::one) return;
  for (const auto& [id, other] : world().workers()) {
    if (other.keeper && other.node == worker->node && other.order.cpus() > 0) {
      world().count("a sibling borrows a CPU");
    }
  }
}

void Giver::finish() {
  if (has_open_calls() && (is_calm_ || !world().one_in(10))) return;
  if (is_calm_) {
    constexpr int patience_rounds = 15 * rounds_a_second;
    drop_all();
    if (world().has_unheld_objects(job())) {
      return require(++rounds_unfreed_ < patience_rounds, "an object is freed in the end");
    }
    world().count("a job's objects are freed before its end");
  }
  report_last();
  leave();
}

}  // namespace tuned::simulation
