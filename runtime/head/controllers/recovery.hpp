#pragma once

#include "runtime/head/controllers/teardown.hpp"

namespace tuned::runtime {

/// Builds the head's state from the journal.
class Recovery {
 public:
  Recovery(HeadState& state, ReferenceTracker& references, Teardown& teardown)
      : state_(state), references_(references), teardown_(teardown) {}

  /// Throws Error if the entries are unreadable or inconsistent.
  void run(const std::vector<std::string>& journal);

 private:
  [[nodiscard]] PeerRecord& recovered_peer(std::uint64_t id);
  [[nodiscard]] PoolId recovered_node(const std::string& id) const;
  void recover(proto::JournalEntry& entry);
  void recover(const proto::SavedPeer& row);
  void recover(const proto::SavedScope& row);
  void recover(const proto::SavedGroup& row);
  void recover(proto::SavedActor& row);
  void recover(const proto::SavedWorker& row);

  HeadState& state_;
  ReferenceTracker& references_;
  Teardown& teardown_;
};

}  // namespace tuned::runtime
