#include "tests/system/simulation/node.hpp"

#include <algorithm>

#include "runtime/node/workers/ending.hpp"
#include "runtime/proto/convert.hpp"
#include "tests/system/simulation/keeper.hpp"
#include "tests/system/simulation/saver.hpp"

namespace tuned::simulation {

using proto::ToHead;

Node::Node(World& world, std::string name, const runtime::Amounts& total, bool is_heads)
    : Process(world, {.role = runtime::Identity::Role::node, .is_own_node = is_heads}),
      name_(std::move(name)),
      life_(world.new_id()),
      redial_(world.number()) {
  world.capacities()[life_] = total;
  world.nodes()[life_] = this;
}

Node::~Node() {
  for (const std::string& id : workers_) world().workers().erase(id);
  world().capacities().erase(life_);
  world().nodes().erase(life_);
}

proto::Join Node::describe() const {
  proto::Join join;
  join.set_name(name_);
  join.set_identity(name_);
  *join.mutable_total() = to_proto(world().capacities().at(life_));
  proto::Variable& variable = *join.add_variables();
  variable.set_name("TOKEN");
  variable.set_value("secret");
  return join;
}

bool Node::is_empty() const {
  return workers_.empty() && objects_.empty() && inventory_.restate().scopes().empty();
}

void Node::store(const proto::Reference& object) {
  objects_[object.id()] = object.scope();
  if (!scopes_.insert(object.scope()).second) return;
  ToHead report;
  report.set_scope_used(object.scope());
  tell(report);
}

void Node::drop_objects(const proto::FromHead& order) {
  scopes_.erase(order.drop_scope());
  std::erase_if(objects_, [&](const auto& object) {
    const bool goes = object.second == order.drop_scope() ||
                      std::ranges::count(order.drop_objects().ids(), object.first) > 0;
    if (goes) world().on_dropped(object.first);
    return goes;
  });
}

void Node::tell(const ToHead& report) {
  inventory_.on_report(report);
  if (!is_away_) send(report);
}

void Node::on_dialled() {
  silent_s_ = 0;
  if (!identity().is_own_node) send(redial_.greeting());
  if (has_joined_) return;
  ToHead message;
  *message.mutable_join() = describe();
  send(message);
}

void Node::on_greeted() {
  redial_.on_greeted();
  if (!std::exchange(is_away_, false)) return;
  world().count("a node is back");
  ToHead message;
  *message.mutable_rejoin() = inventory_.restate();
  *message.mutable_rejoin()->mutable_join() = describe();
  send(message);
}

void Node::on_message(proto::FromHead& message) {
  silent_s_ = 0;
  inventory_.on_order(message);
  if (message.has_greeted()) on_greeted();
  if (message.has_drop_scope() || message.has_drop_objects()) drop_objects(message);
  if (workers_.contains(message.fence().worker())) {
    world().worker(message.fence().worker())->fence = message.fence();
  }
  if (message.has_joined()) has_joined_ = true;
  if (message.has_dismissed() || message.joined().has_failure()) {
    world().count("a node is given up");
    require(workers_.empty() || world().may_lose_work(), "a node that is back keeps its work");
    end();
  }
  if (workers_.contains(message.take_calls())) world().count("an actor is woken for a cancel");
  if (message.has_drained() && ++drained_ > (message.drained() ? 1 : 0) && move_actors()) {
    world().count("a node is drained");
    end();
  }
  if (message.has_start_worker()) {
    const std::string& id = message.start_worker().identity().id();
    require(message.start_worker().launch().starts_with("variables"),
            "a worker gets its variables");
    workers_.insert(id);
    world().workers()[id] = {.order = message.start_worker(), .node = life_};
  }
  if (workers_.contains(message.stop_worker().id())) {
    world().worker(message.stop_worker().id())->is_ending = true;
  }
}

void Node::on_closed() {
  is_away_ = true;
  if (is_draining_) world().excuse_lost_work();
  if (!has_joined_ || is_draining_) end();
}

void Node::on_second() {
  if (is_away_ || !has_joined_ || identity().is_own_node) return;
  if (++silent_s_ > node_timeout_s + 1) {
    hang_up();
    return on_closed();
  }
  ToHead ping;
  ping.mutable_ping();
  send(ping);
}

void Node::make_ready(Worker& worker) {
  worker.is_ready = true;
  if (worker.order.has_actor()) {
    ++world().constructions()[worker.order.actor().arguments()];
    world().occupy(worker, {.cpus = worker.order.cpus()});
  }
  if (worker.order.actor().arguments().starts_with(Keeper::mark)) {
    worker.keeper = std::make_shared<Keeper>(world(), worker);
  }
  if (worker.order.actor().durable()) worker.saver = std::make_shared<Saver>(world(), worker);
}

void Node::work() {
  if (was_long_cut()) world().excuse_lost_objects();
  for (const std::string& id : workers_) {
    Worker& worker = *world().worker(id);
    if (!worker.is_ready) continue;
    if (worker.keeper && worker.keeper->has_ended()) worker.is_ending = true;  // It was given up.
    if (!worker.keeper && worker.fence) worker.passed_fence = std::exchange(worker.fence, {});
    if (!worker.passed_fence) continue;
    ToHead report;
    *report.mutable_fence_passed() = std::exchange(worker.passed_fence, {}).value();
    tell(report);
  }
  for (const std::string& id : std::set(workers_)) {
    Worker& worker = *world().worker(id);
    if ((worker.is_ready && !worker.is_ending) || !world().one_in(3)) continue;
    ToHead report;
    const std::string& arguments = worker.order.actor().arguments();
    const bool lacks_argument =
        !worker.is_ending && world().remakable().contains(arguments) && world().one_in(3);
    if (worker.is_ending || lacks_argument) {
      report.mutable_worker_exited()->set_id(id);
      proto::Ending& ending = *report.mutable_worker_exited()->mutable_ending();
      ending.set_crashed(true);
      *ending.mutable_failure() = runtime::failure(
          ErrorCode::unavailable, worker.has_crashed ? "was hit by a fault." : "was told to stop.");
      if (lacks_argument) {
        ending = runtime::failed_start({ErrorCode::unavailable, "an argument is gone."});
        ending.set_lost_argument(arguments);
      }
      workers_.erase(id);
      world().workers().erase(id);
    } else {
      make_ready(worker);
      report.mutable_worker_ready()->set_id(id);
      report.mutable_worker_ready()->set_max_workers(100);
    }
    tell(report);
  }
}

void Node::drain() {
  if (!has_joined_ || is_away_ || std::exchange(is_draining_, true)) return;
  ToHead message;
  message.mutable_drain();
  send(message);
}

bool Node::move_actors() {
  bool have_all_left = true;
  for (const std::string& id : workers_) {
    const std::shared_ptr<Saver>& saver = world().worker(id)->saver;
    if (saver && !saver->depart()) have_all_left = false;
  }
  return have_all_left;
}

void Node::crash_a_worker() {
  if (workers_.empty()) return;
  const int count = static_cast<int>(workers_.size());
  Worker& worker = *world().worker(*std::next(workers_.begin(), world().below(count)));
  worker.is_ending = worker.has_crashed = true;
}

}  // namespace tuned::simulation
