#include "tests/system/simulation/saver.hpp"

#include <algorithm>

namespace tuned::simulation {

Saver::Saver(World& world, const Worker& worker)
    : Program(world, worker.order.identity()), actor_(worker.order.actor().arguments()) {}

bool Saver::depart() {
  is_departing_ = true;
  return is_finished_ || has_ended();
}

void Saver::ask(proto::ToHead message, OnReply on_reply) {
  is_asking_ = true;
  tell(std::move(message), [this, on_reply = std::move(on_reply)](const proto::Reply& reply) {
    is_asking_ = false;
    if (reply.has_failure()) {
      is_finished_ = true;  // The actor has ended.
    } else {
      on_reply(reply);
    }
  });
}

void Saver::act() {
  if (is_asking_ || is_finished_) return;
  proto::ToHead message;
  if (!count_) {
    message.mutable_load_state();
    return ask(message, [this](const proto::Reply& reply) {
      count_ = reply.has_state() ? std::stoi(reply.state().value()) : 0;
      require(count_ >= world().answered()[actor_] || world().has_lost_power(),
              "what a durable actor has answered is kept");
      if (reply.has_state()) world().count("a saved state is loaded");
    });
  }
  if (is_departing_) {
    message.mutable_depart();
    return ask(message, [this](const proto::Reply& /*reply*/) {
      is_finished_ = true;
      world().count("a durable actor departs");
    });
  }
  if (!world().one_in(8)) return;
  const int count = ++*count_;
  message.mutable_save_state()->set_value(std::to_string(count));
  ask(message, [this, count](const proto::Reply& /*reply*/) {
    int& answered = world().answered()[actor_];
    answered = std::max(answered, count);
  });
}

}  // namespace tuned::simulation
