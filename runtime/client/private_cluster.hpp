#pragma once

#include "runtime/head/head_server.hpp"
#include "runtime/node/node_server.hpp"

namespace tuned::runtime {

/// A head and one node inside this process, with no TCP port.
class PrivateCluster {
 public:
  PrivateCluster();

  [[nodiscard]] const net::Endpoint& head() const { return head_.endpoint(); }
  [[nodiscard]] const net::KeyPair& admin_keys() const { return admin_keys_; }

 private:
  net::KeyPair admin_keys_ = net::KeyPair::generate();
  net::KeyPair node_keys_ = net::KeyPair::generate();
  HeadServer head_;
  NodeServer node_;
};

}  // namespace tuned::runtime
