#include "tests/system/simulation/tenant.hpp"

namespace tuned::simulation {
namespace {

using proto::ToHead;
using runtime::Amounts;

const char* const common_name = "shared-name";

bool says(const proto::Failure& failure, const char* words) {
  return failure.message().find(words) != std::string::npos;
}

}  // namespace

void Tenant::act() {
  for (const auto& [id, task] : std::map(tasks_)) {
    if (!task.worker.empty() && world().one_in(6)) end_task(id);
  }
  give_arguments();
  if (!world().one_in(4)) return;
  if (acts_left_-- <= 0) return leave();
  switch (world().below(8)) {
    case 0:
      return spawn();
    case 1:
      return find();
    case 2:
      return reserve();
    case 3:
      return submit();
    case 4:
    case 5:
      return meddle();
    default:
      return end_one();
  }
}

void Tenant::spawn() {
  const std::string id = new_id();
  Actor& actor = actors_[id] = {.max_restarts = world().below(3)};
  actor.is_durable = actor.max_restarts > 0 && world().one_in(2);
  ToHead message;
  proto::Spawn& spawn = *message.mutable_spawn();
  spawn.set_id(id);
  spawn.set_max_restarts(actor.max_restarts);
  spawn.mutable_body()->set_arguments(id);
  spawn.mutable_body()->set_durable(actor.is_durable);
  *spawn.mutable_demand() = demand(job(), {.cpus = Amounts::one / 2});
  if (world().one_in(5)) {
    spawn.set_detached(true);
    spawn.set_name(id);
    spawn.mutable_demand()->clear_amounts();
    spawn.mutable_demand()->set_launch("variables of a detached actor");
  } else if (!groups_.empty() && world().one_in(2)) {
    spawn.mutable_demand()->mutable_placement()->set_group(actor.group = *groups_.begin());
  } else if (named_.empty()) {
    spawn.set_name(common_name);
    named_ = id;
  }
  if (!spawn.detached() && world().one_in(3)) {
    actor.was_deferred = actor.awaits_arguments = true;
    spawn.set_awaits_arguments(true);
    spawn.mutable_body()->clear_arguments();
  }
  if (spawn.detached()) {
    tell(message, [](const proto::Reply& /*reply*/) {});  // It is forgotten as soon as it is dead.
  } else {
    make(runtime::Entry::actor, id, message, [](const proto::Reply& /*reply*/) {});
  }
  message.set_watch_actor(id);
  tell(message);
}

void Tenant::give_arguments() {
  require(!world().constructions().contains(""), "an actor starts only with its arguments");
  for (auto& [id, actor] : actors_) {
    if (!actor.awaits_arguments || !world().one_in(8)) continue;
    actor.awaits_arguments = false;
    ToHead message;
    message.mutable_actor_arguments()->set_id(id);
    message.mutable_actor_arguments()->set_arguments(id);
    message.mutable_actor_arguments()->set_has_lineage(true);
    world().remakable().insert(id);
    tell(message, [](const proto::Reply& /*reply*/) {});
    message.set_await_lost_argument(id);
    tell(message, [this, own = id](const proto::Reply& reply) {
      const auto lacking = actors_.find(own);
      if (!reply.has_lost_argument() || lacking == actors_.end()) return;
      lacking->second.awaits_arguments = true;
      world().count("a lost argument is asked for");
    });
  }
}

void Tenant::find() {
  ToHead message;
  message.mutable_find_actor()->set_scope(job());
  message.mutable_find_actor()->set_name(common_name);
  tell(message, [this](const proto::Reply& reply) {
    require(reply.has_failure() || owns(reply.actor()), "no scope touches another",
            "A name gave another job's actor.");
    if (!reply.has_failure()) world().count("a name is found");
  });
}

void Tenant::reserve() {
  const std::string id = *groups_.insert(new_id()).first;
  ToHead message;
  proto::Reserve& reserve = *message.mutable_reserve();
  reserve.set_id(id);
  reserve.set_scope(job());
  if (world().one_in(2)) reserve.set_name(common_name);
  reserve.set_strategy(world().below(4));
  for (int bundles = 1 + world().below(2); bundles > 0; --bundles) {
    *reserve.add_bundles() = to_proto(Amounts{.cpus = Amounts::one});
  }
  make(runtime::Entry::group, id, message);
  message.set_await_group(id);
  tell(message, [](const proto::Reply& /*reply*/) {});
}

void Tenant::submit() {
  const std::string id = new_id();
  tasks_[id];
  ToHead message;
  proto::RequestLease& request = *message.mutable_request_lease();
  request.set_id(id);
  request.set_owner(job());
  request.set_shape(job());
  *request.mutable_demand() = demand(job(), {.cpus = Amounts::one});
  tell(message);
}

void Tenant::end_task(const std::string& id) {
  if (Worker* worker = world().worker(tasks_.extract(id).mapped().worker)) worker->uses.reset();
  unfollow(id);
  ToHead message;
  message.mutable_return_lease()->set_id(id);
  tell(message);
}

void Tenant::end_one() {
  ToHead message;
  if (!groups_.empty() && world().one_in(2)) {
    message.set_remove_group(groups_.extract(groups_.begin()).value());
    let_go(message.remove_group());
  } else if (!actors_.empty()) {
    const std::string id = actors_.extract(actors_.begin()).key();
    let_go(id);
    unfollow(id);
    if (id == named_) named_.clear();
    message.mutable_kill_actor()->set_id(id);
    message.mutable_kill_actor()->set_unused(world().one_in(2));
  } else {
    return;
  }
  tell(message);
}

void Tenant::meddle() {
  const int recent = std::min(static_cast<int>(world().ids().size()), 12);
  if (recent == 0) return;
  const auto [id, user] = *(world().ids().end() - 1 - world().below(recent));
  ToHead message;
  message.set_take_calls(id);  // As for a cancel.
  tell(message);
  if (owns(id)) return;
  message.mutable_save_state()->set_value("0");
  tell(message, [](const proto::Reply& reply) {
    require(reply.has_failure(), "no scope touches another", "A program has saved a state.");
  });
  message.set_close_scope(id);
  tell(message);
  message.mutable_return_lease()->set_id(id);
  message.mutable_return_lease()->set_kill(true);
  tell(message);
  if (user == identity().user) return;  // One user's programs may pass each other handles.
  message.mutable_kill_actor()->set_id(id);
  tell(message);
  message.set_remove_group(id);
  tell(message);
}

void Tenant::on_state(const proto::FromHead& message) {
  message.has_actor_state() ? on_actor(message.actor_state()) : on_lease(message.lease_state());
}

void Tenant::on_actor(const proto::ActorState& state) {
  const auto actor = actors_.find(state.id());
  if (actor == actors_.end() || is_excused()) return;
  const auto restarts = static_cast<int>(state.incarnation() - state.moves());
  // A durable actor's moves and failed starts are no restarts.
  const int constructions =
      actor->second.is_durable ? restarts : world().constructions()[state.id()];
  require(constructions <= actor->second.max_restarts + 1,
          "an actor restarts at most max_restarts times");
  if (state.has_started() && state.moves() > 0) world().count("a durable actor moves");
  if (state.has_started() && state.incarnation() > 0) world().count("an actor restarts");
  if (state.has_started() && actor->second.was_deferred) world().count("a waiting actor starts");
  if (!state.has_dead()) return;
  const proto::Failure& why = state.dead();
  require(!says(why, "argument"), "a constructor's lost input is made again", why.message());
  const bool is_lost = says(why, "lost") || says(why, "by a fault");
  const bool has_lost_group =
      !actor->second.group.empty() && !groups_.contains(actor->second.group);
  // The cause of a detached actor's end may be lost with a link, since the head then forgets it.
  require(is_lost || has_lost_group || says(why, "what owned it has ended"),
          "no scope touches another", why.message());
  require(!is_lost || restarts == actor->second.max_restarts,
          "an actor restarts up to max_restarts", why.message());
}

void Tenant::on_lease(const proto::LeaseState& state) {
  const auto task = tasks_.find(state.id());
  if (task == tasks_.end()) return;
  if (state.has_granted() && task->second.worker.empty()) {
    Worker* worker = world().worker(task->second.worker = state.granted().id());
    if (worker == nullptr || worker->is_ending) return;
    require(worker->order.identity().scope() == job(), "no scope touches another",
            "It was given another's worker.");
    world().occupy(*worker, {.cpus = Amounts::one});
  } else if (state.has_ended() || state.has_refused()) {
    require(state.has_ended() || is_excused(), "no scope touches another",
            state.refused().message());
    end_task(state.id());
  }
}

}  // namespace tuned::simulation
