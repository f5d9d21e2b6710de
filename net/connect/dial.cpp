#include <stdexcept>

#include "net/link.hpp"
#include "net/local/hello.hpp"
#include "net/local/local_link.hpp"
#include "net/loop_link.hpp"
#include "net/relay/fallback_link.hpp"
#include "net/tcp/tcp_dialler.hpp"

namespace tuned::net {
namespace {

/// A link that only reports, through on_close, that dialling failed.
class FailedLink final : public LoopLink {
 public:
  FailedLink(Loop& loop, std::string why) : LoopLink(loop), why_(std::move(why)) {}

  void send(std::string_view /*bytes*/, Flush /*flush*/) override {}
  void send_with_fd(std::string_view /*bytes*/, int /*fd*/) override {}
  bool drain(std::chrono::milliseconds /*limit*/) override { return true; }
  [[nodiscard]] bool is_local() const override { return false; }

 private:
  void begin_receiving() override {
    loop().post([self = shared<FailedLink>()] { self->end(CloseReason::from_wire(self->why_)); });
  }
  void shut() override {}

  std::string why_;
};

std::shared_ptr<Link> dial_or_throw(Loop& loop, const Endpoint& endpoint, const KeyPair& self,
                                    const DialOptions& options) {
  check_link_settings();
  if (endpoint.local_name.empty() && endpoint.address.empty() && !endpoint.relay) {
    throw std::runtime_error("there is no address to connect to");
  }
  if (endpoint.public_key.size() != key_bytes || self.public_key.size() != key_bytes ||
      self.secret_key.size() != key_bytes) {
    throw std::runtime_error(std::string(key_refused));
  }
  if (Fd socket = connect_local(endpoint)) {
    const auto link = std::make_shared<LocalLink>(loop, std::move(socket));
    link->send(make_hello(endpoint, self, options.version), Flush::now);
    if (options.shares_memory_after) link->share_memory_after(*options.shares_memory_after);
    return link;
  }
  if (endpoint.relay) return dial_or_relay(loop, endpoint, self, options);
  if (endpoint.address.empty()) {
    throw std::runtime_error("cannot connect to the local socket " + endpoint.local_name +
                             ": its process has ended, or is on another host");
  }
  return dial_tcp(loop, endpoint, self, options);
}

}  // namespace

std::shared_ptr<Link> dial(Loop& loop, const Endpoint& endpoint, const KeyPair& self,
                           const DialOptions& options) {
  try {
    return dial_or_throw(loop, endpoint, self, options);
  } catch (const std::exception& error) {
    return std::make_shared<FailedLink>(loop, error.what());
  }
}

std::shared_ptr<Link> adopt(Loop& loop, Fd socket) {
  return std::make_shared<LocalLink>(loop, std::move(socket));
}

}  // namespace tuned::net
