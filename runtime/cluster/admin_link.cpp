#include "runtime/cluster/admin_link.hpp"

namespace tuned::cluster {

AdminLink::AdminLink(net::Endpoint head, net::KeyPair keys)
    : link_(thread_.loop(), mutex_, std::move(head), std::move(keys), false) {}

AdminLink::~AdminLink() {
  link_.close({ErrorCode::cancelled, "the head is stopping."});
  thread_.join();
}

proto::Reply AdminLink::ask(proto::ToHead question) {
  constexpr std::chrono::seconds patience{10};
  return link_.ask(std::move(question), patience);
}

}  // namespace tuned::cluster
