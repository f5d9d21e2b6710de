#include "runtime/auth/redial.hpp"

#include <algorithm>
#include <string>
#include <utility>

namespace tuned::runtime {
namespace {

constexpr std::chrono::milliseconds pause_step{25};
constexpr std::chrono::milliseconds longest_pause{1'000};
/// Short, so that a network that has healed is soon tried again.
constexpr std::chrono::milliseconds patience_while_away{5'000};

}  // namespace

Redial::Redial() : Redial(std::stoull(net::random_id().substr(0, 16), nullptr, 16)) {}

Redial::Redial(const Policy& policy) : Redial() { policy_ = policy; }

net::DialOptions Redial::dial_options() const {
  if (is_away()) return {.heartbeats = true, .patience = patience_while_away};
  return {.heartbeats = true};
}

proto::ToHead Redial::greeting() {
  proto::ToHead message;
  message.mutable_greeting()->set_peer(peer_);
  message.mutable_greeting()->set_dial(++dials_);
  message.mutable_greeting()->set_is_known(is_known_);
  return message;
}

bool Redial::on_greeted() {
  is_known_ = true;
  failures_ = 0;
  return std::exchange(away_since_, {}).has_value();
}

Redial::Loss Redial::on_closed(net::CloseReason::Kind kind, Time now) {
  if (!policy_.head_may_return || (!is_accepted_ && !policy_.retries_first_link) ||
      (kind == net::CloseReason::Kind::refused_key && !policy_.retries_refused_key)) {
    return Loss::for_good;
  }
  if (is_away()) return Loss::still_away;
  away_since_ = now;
  return Loss::now_away;
}

bool Redial::has_timed_out(Time now) const {
  return away_since_ && policy_.timeout && now - *away_since_ >= *policy_.timeout;
}

std::chrono::milliseconds Redial::next_pause() {
  return std::min(++failures_ * pause_step, longest_pause);
}

}  // namespace tuned::runtime
