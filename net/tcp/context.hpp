#pragma once

#include <functional>
#include <string>
#include <zmq.hpp>

#include "net/keys.hpp"

namespace tuned::net {

/// This process's ZeroMQ context. It is made at first use and never ended, since that could hang.
[[nodiscard]] zmq::context_t& zmq_context();

/// Decides, for as long as it lives, which keys may connect to the sockets of its ZAP domain.
/// `admit` runs on one thread that all authenticators share, so that a busy loop stalls no
/// handshake.
class ZapAuthenticator {
 public:
  explicit ZapAuthenticator(std::function<bool(const Key&)> admit);
  ZapAuthenticator(const ZapAuthenticator&) = delete;
  ZapAuthenticator& operator=(const ZapAuthenticator&) = delete;
  ~ZapAuthenticator();

  [[nodiscard]] const std::string& domain() const { return domain_; }

 private:
  std::string domain_ = random_id();
};

}  // namespace tuned::net
