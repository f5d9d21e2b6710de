#pragma once

#include <map>
#include <memory>
#include <string>

#include "net/link.hpp"
#include "runtime/head/peer.hpp"

namespace tuned::runtime {

/// A running head: its actor, one actor for each placement group, and their thread and port.
class HeadServer {
 public:
  struct Options {
    net::KeyPair keys;
    /// HOST:PORT. Empty for a private cluster, which is reached on this host alone and never grows.
    std::string listen;
    std::map<net::Key, Identity> tickets;
  };

  /// Throws Error where it cannot listen.
  explicit HeadServer(const Options& options);
  HeadServer(const HeadServer&) = delete;
  HeadServer& operator=(const HeadServer&) = delete;
  ~HeadServer();

  [[nodiscard]] const net::Endpoint& endpoint() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tuned::runtime
