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
  spawn.set_detached(detached);
  spawn.set_name(id);
  tell(message, [](const proto::Reply& /*reply*/) {});
  watch(id);
  return id;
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
