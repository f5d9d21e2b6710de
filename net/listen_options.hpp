#pragma once

#include <functional>
#include <memory>
#include <string>

#include "net/link.hpp"

namespace tuned::net {

struct ListenOptions {
  KeyPair keys;
  bool local = true;  ///< Listen on an abstract Unix socket with a random name.
  /// HOST:PORT, or empty for no TCP. Port 0 picks a free one; host 0.0.0.0 is every interface.
  std::string listen;
  /// Without heartbeats, a TCP dialler is slowed once 1,000 of its frames are unread. If it dies
  /// then, only those frames are sure to arrive.
  bool heartbeats = false;
  /// May be called from any thread.
  std::function<bool(const Key& public_key)> admit;
  /// On the loop's thread, with a link that has not been started.
  std::function<void(std::shared_ptr<Link> link, const Key& public_key)> on_link;
};

}  // namespace tuned::net
