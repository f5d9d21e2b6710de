// What the head's logic asks of the actor around it.
#pragma once

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "net/keys.hpp"
#include "runtime/head/group_life.hpp"
#include "runtime/head/peer.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

struct Send {
  PeerId peer{};
  proto::FromHead message;
};
struct Admit {
  net::Key key;
  Identity identity;
};
struct Revoke {
  net::Key key;
};
struct Disconnect {
  PeerId peer{};
  std::string reason;
};
struct TellGroup {
  std::string group;
  GroupLife::Event event;
};
using HeadAction = std::variant<Send, Admit, Revoke, Disconnect, TellGroup>;

class Outbox {
 public:
  void add(HeadAction action) { actions_.push_back(std::move(action)); }
  /// The message is to be filled in before anything else is added.
  proto::FromHead& to(PeerId peer) {
    return std::get<Send>(actions_.emplace_back(Send{.peer = peer})).message;
  }
  proto::Reply& reply(const Request& request) {
    proto::FromHead& message = to(request.peer);
    message.set_request(request.number);
    return *message.mutable_reply();
  }
  [[nodiscard]] std::vector<HeadAction> take() { return std::exchange(actions_, {}); }

 private:
  std::vector<HeadAction> actions_;
};

}  // namespace tuned::runtime
