#pragma once

#include <mutex>

#include "net/loop.hpp"
#include "runtime/client/connection/head_link.hpp"

namespace tuned::cluster {

/// A link to a head in this process. Unlike a Cluster it starts no job, so no listing shows it.
class AdminLink {
 public:
  AdminLink(net::Endpoint head, net::KeyPair keys);
  AdminLink(const AdminLink&) = delete;
  AdminLink& operator=(const AdminLink&) = delete;
  ~AdminLink();

  /// Throws the reply's failure.
  proto::Reply ask(proto::ToHead question);

 private:
  std::recursive_mutex mutex_;
  net::LoopThread thread_{"tuned-admin"};
  runtime::HeadLink link_;
};

}  // namespace tuned::cluster
