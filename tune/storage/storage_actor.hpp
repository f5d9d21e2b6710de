#pragma once

#include <caf/actor.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <memory>

#include "net/link.hpp"
#include "runtime/client/context.hpp"
#include "runtime/remote/actor_thread.hpp"
#include "tune/proto/tune.pb.h"

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tuned::tune::proto::ToStorage)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tuned::tune::proto::FromStorage)

namespace tuned::tune::detail {

/// An experiment's way to a new storage actor in the job's program, which may be this process.
class StorageLink {
 public:
  /// Call on the thread of `experiment`, which gets the answers.
  StorageLink(const tuned::detail::Context& context, const caf::actor& experiment);
  StorageLink(const StorageLink&) = delete;
  StorageLink& operator=(const StorageLink&) = delete;
  ~StorageLink();

  [[nodiscard]] const caf::actor& actor() const { return actor_; }
  /// Once storage has closed or gone down. After this, it sends nothing and holds no handle.
  void disconnect();

 private:
  std::unique_ptr<runtime::ActorThread> thread_;  ///< Where it is in this process.
  std::shared_ptr<net::Link> link_;               ///< Where it is not.
  caf::actor actor_;
};

}  // namespace tuned::tune::detail
