#pragma once

#include "runtime/head/controllers/teardown.hpp"

namespace tuned::runtime {

/// Bounds what the head keeps in memory for one user.
class MemoryLimiter {
 public:
  MemoryLimiter(HeadState& state, ReferenceController& references, Teardown& teardown)
      : state_(state), references_(references), teardown_(teardown) {}

  /// Returns false, and refuses `message`, if it would take its user past the bound.
  bool admit(const PeerRecord& peer, const proto::ToHead& message);
  [[nodiscard]] std::uint64_t bound_bytes() const;
  void forget(const std::string& user) { estimates_.erase(user); }

 private:
  [[nodiscard]] std::uint64_t memory_of(const std::string& user) const;

  HeadState& state_;
  ReferenceController& references_;
  Teardown& teardown_;
  /// By user: bytes at the last count, plus the cost of each message admitted since.
  std::unordered_map<std::string, std::uint64_t> estimates_;
};

}  // namespace tuned::runtime
