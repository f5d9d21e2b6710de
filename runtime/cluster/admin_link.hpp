#pragma once

#include <mutex>

#include "net/loop.hpp"
#include "runtime/client/connection/head_link.hpp"

namespace tuned::cluster {

/// A link to a head in this process. Unlike a Cluster it starts no job, so no listing shows it.
class AdminLink {
 public:
  AdminLink(net::Endpoint head, net::KeyPair keys)
      : link_(thread_.loop(), mutex_, std::move(head), std::move(keys), false) {}
  AdminLink(const AdminLink&) = delete;
  AdminLink& operator=(const AdminLink&) = delete;
  ~AdminLink() {
    link_.close({ErrorCode::cancelled, "the head is stopping."});
    thread_.join();
  }

  /// Throws the reply's failure.
  proto::Reply ask(proto::ToHead question) { return link_.ask(std::move(question), patience); }

 private:
  static constexpr std::chrono::seconds patience{10};

  std::recursive_mutex mutex_;
  net::LoopThread thread_{"tuned-admin"};
  runtime::HeadLink link_;
};

}  // namespace tuned::cluster
