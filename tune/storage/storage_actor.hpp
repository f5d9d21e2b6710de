#pragma once

#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/atom.hpp>
#include <caf/typed_actor.hpp>
#include <memory>

#include "net/link.hpp"
#include "runtime/actor/actor_thread.hpp"
#include "runtime/extension/context.hpp"
#include "tune/proto/tune.pb.h"
#include "tune/storage/write_report.hpp"

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tuned::tune::proto::ToStorage)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tuned::tune::proto::FromStorage)

namespace tuned::tune::detail {

using AttachAtom = caf::atom_constant<caf::atom("attach")>;
using MovedAtom = caf::atom_constant<caf::atom("moved")>;
using RefreshAtom = caf::atom_constant<caf::atom("refresh")>;

// The two Protobuf messages have no atom, since they may travel over a link.

using StorageClient = caf::typed_actor<caf::reacts_to<proto::FromStorage>>;

/// It closes when told to, or when its client goes down.
using StorageHandle =
    caf::typed_actor<caf::reacts_to<AttachAtom, StorageClient>,  // Who gets the answers.
                     caf::reacts_to<proto::ToStorage>,           // That client's requests.
                     caf::reacts_to<MovedAtom>,     // From the threads that move files.
                     caf::reacts_to<RefreshAtom>>;  // Its own timer.

/// Whether `other` is a proxy for an actor in another process. Only then may `self` monitor it:
/// between two threads' systems, a down message would run its receiver on the wrong thread.
[[nodiscard]] inline bool is_proxy(const caf::abstract_actor& other,
                                   const caf::abstract_actor& self) {
  return &other.home_system() == &self.home_system();
}

/// Starts storage for the experiment at the far end of `link`, in another process. Does not wait.
void serve_storage(const tuned::detail::Context& context, WriteReport write_report,
                   const std::shared_ptr<net::Link>& link);

/// An experiment's connection to a new storage actor in the job's program, maybe this process.
class StorageLink {
 public:
  /// Call on the thread of `experiment`, which gets the answers.
  StorageLink(const tuned::detail::Context& context, WriteReport write_report,
              const StorageClient& experiment);
  StorageLink(const StorageLink&) = delete;
  StorageLink& operator=(const StorageLink&) = delete;
  ~StorageLink();

  /// Send to it with caf::anon_send.
  [[nodiscard]] const StorageHandle& actor() const { return actor_; }
  /// Call once storage has closed or gone down. After this, it sends nothing and holds no handle.
  void disconnect();

 private:
  std::unique_ptr<runtime::ActorThread> thread_;  ///< Set where storage is in this process.
  std::shared_ptr<net::Link> link_;               ///< Set where storage is in another process.
  StorageHandle actor_;
};

}  // namespace tuned::tune::detail
