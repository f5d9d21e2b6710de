#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "runtime/head/state/actions.hpp"

namespace tuned::runtime {

/// The keys that may connect. The transport asks from a thread of its own.
class Keyring {
 public:
  void admit(const Admit& admit) {
    const std::lock_guard lock(mutex_);
    keys_[admit.key] = admit.identity;
  }
  void revoke(const net::Key& key) {
    const std::lock_guard lock(mutex_);
    keys_.erase(key);
  }
  [[nodiscard]] std::optional<Identity> find(const net::Key& key) const {
    const std::lock_guard lock(mutex_);
    const auto entry = keys_.find(key);
    return entry == keys_.end() ? std::nullopt : std::optional(entry->second);
  }

 private:
  mutable std::mutex mutex_;
  std::map<net::Key, Identity> keys_;
};

}  // namespace tuned::runtime
