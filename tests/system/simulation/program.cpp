#include "tests/system/simulation/program.hpp"

namespace tuned::simulation {

using proto::ToHead;

Program::Program(World& world, const std::string& user)
    : Process(world, {.user = user}), redial_(world.number()) {}

Program::Program(World& world, const proto::WorkerIdentity& worker)
    : Process(world, {.role = runtime::Identity::Role::worker,
                      .user = worker.user().substr(0, worker.user().find_first_of(".-")),
                      .worker = worker.id()}),
      redial_(world.number()),
      job_(worker.scope()),
      is_away_(true) {}

void Program::on_news(const proto::ReferenceNews& news) {
  if (news.fence() == 0) return;
  ToHead message;
  message.mutable_references()->set_number(++last_report_);
  message.mutable_references()->set_fence(news.fence());
  tell(message);
}

std::string Program::new_id() {
  std::string id = world().new_id();
  own_ids_.insert(id);
  world().ids().emplace_back(id, identity().user);
  return id;
}

proto::Demand Program::demand(const std::string& scope, const runtime::Amounts& amounts) const {
  proto::Demand demand;
  demand.set_scope(scope);
  *demand.mutable_amounts() = to_proto(amounts);
  demand.set_launch("variables with a secret");
  demand.set_label(job_);
  return demand;
}

void Program::tell(ToHead message, OnReply on_reply) {
  if (on_reply || runtime::OpenRequests::must_arrive(message)) {
    message.set_request(++last_request_);
    requests_[last_request_] = std::move(on_reply);
  }
  open_requests_.on_told(message);
  if (!is_away_) send(std::move(message));
}

void Program::make(runtime::Entry kind, const std::string& id, ToHead message, OnReply then) {
  wanted_.insert(id);
  tell(std::move(message), [this, kind, id, then = std::move(then)](const proto::Reply& reply) {
    if (wanted_.contains(id) && !reply.has_failure()) made_[id] = kind;
    if (then) return then(reply);
    require(!reply.has_failure() || !wanted_.contains(id) || is_excused(),
            "no scope touches another", reply.failure().message());
  });
}

void Program::let_go(const std::string& id) {
  wanted_.erase(id);
  made_.erase(id);
}

void Program::on_second() {
  for (const auto& [id, kind] : made_) {
    require(world().journal().contains({kind, id}) || is_excused(), "no scope touches another",
            "Something of a live job is gone.");
  }
}

void Program::on_dialled() {
  send(redial_.greeting());
  if (last_request_ > 0 || !job_.empty()) return;
  ToHead hello;
  hello.mutable_hello();
  tell(hello, [this](const proto::Reply& reply) { job_ = reply.welcome().job(); });
}

void Program::on_closed() { is_away_ = true; }

void Program::on_message(proto::FromHead& message) {
  open_requests_.on_heard(message);
  if (message.has_reply()) {
    const auto request = requests_.extract(message.request());
    if (request && request.mapped()) request.mapped()(message.reply());
  } else if (message.has_greeted()) {
    redial_.on_greeted();
    if (!std::exchange(is_away_, false)) return;
    world().count("a program is back");
    for (ToHead& again : open_requests_.restate()) send(std::move(again));
    on_back();
  } else if (message.has_references()) {
    on_news(message.references());
  } else if (message.has_dismissed()) {
    require(is_excused(), "a program that is back keeps its job", message.dismissed().message());
    world().count("a program is given up");
    world().excuse_lost_work();
    end();
  } else if (message.has_lease_state() || message.has_actor_state()) {
    require(owns(message.lease_state().id() + message.actor_state().id()),
            "no scope touches another", "It has heard of another's work.");
    if (!is_leaving_) on_state(message);
  }
}

void Program::work() {
  if (job_.empty()) return;
  if (!is_leaving_) return act();
  if (!requests_.empty()) return;
  is_done_ = true;
  end();
}

void Program::leave() {
  is_leaving_ = true;
  wanted_.clear();
  made_.clear();
  ToHead message;
  message.set_close_scope(job_);
  tell(message);
}

}  // namespace tuned::simulation
