#pragma once

#include <memory>

#include "net/link.hpp"

namespace tuned::net {

/// Accepts links from the holders of admitted keys. Make and destroy it on its loop's thread, or
/// while the loop does not run. Destroying it closes the links that it accepted.
class Listener {
 public:
  using Options = ListenOptions;

  /// Throws std::runtime_error, in words for a user, where the address is bad or in use.
  Listener(Loop& loop, Options options);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  /// `address` has the host that was asked for, and the real port.
  [[nodiscard]] const Endpoint& endpoint() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tuned::net
