#include "runtime/remote/redial.hpp"

#include <algorithm>
#include <string>

namespace tuned::runtime {
namespace {

constexpr std::chrono::milliseconds pause_step{25};
constexpr std::chrono::milliseconds longest_pause{1'000};

}  // namespace

Redial::Redial() : Redial(std::stoull(net::random_id().substr(0, 16), nullptr, 16)) {}

proto::ToHead Redial::greeting() {
  proto::ToHead message;
  message.mutable_greeting()->set_peer(peer_);
  message.mutable_greeting()->set_dial(++dials_);
  message.mutable_greeting()->set_is_known(is_known_);
  return message;
}

void Redial::on_greeted() {
  is_known_ = true;
  failures_ = 0;
}

std::chrono::milliseconds Redial::next_pause() {
  return std::min(++failures_ * pause_step, longest_pause);
}

}  // namespace tuned::runtime
