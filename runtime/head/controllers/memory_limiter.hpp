#pragma once

#include "runtime/head/controllers/teardown.hpp"

namespace tuned::runtime {

/// Bounds what the head keeps in memory for one user.
class MemoryLimiter {
 public:
  MemoryLimiter(HeadState& state, ReferenceTracker& references, Teardown& teardown)
      : state_(state), references_(references), teardown_(teardown) {}

  /// False where it has refused the message, which would take its user past their bound.
  bool admit(const PeerRecord& peer, const proto::ToHead& message);
  [[nodiscard]] std::uint64_t bound_bytes() const;
  void forget(const std::string& user) { estimates_.erase(user); }

 private:
  [[nodiscard]] std::uint64_t memory_of(const std::string& user) const;

  HeadState& state_;
  ReferenceTracker& references_;
  Teardown& teardown_;
  /// By user: their memory when it was last counted, and all that they have asked for since.
  std::unordered_map<std::string, std::uint64_t> estimates_;
};

}  // namespace tuned::runtime
