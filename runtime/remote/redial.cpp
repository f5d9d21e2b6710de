#include "runtime/remote/redial.hpp"

#include <algorithm>

namespace tuned::runtime {
namespace {

/// A head that is killed during the handshake looks like one that refuses the key.
constexpr int max_refusals = 3;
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
  failures_ = refusals_ = 0;
}

bool Redial::on_closed(const std::string& reason) {
  ++failures_;
  refusals_ = reason.find(net::key_refused) == std::string::npos ? 0 : refusals_ + 1;
  return refusals_ < max_refusals;
}

std::chrono::milliseconds Redial::pause() const {
  return std::min(failures_ * pause_step, longest_pause);
}

}  // namespace tuned::runtime
