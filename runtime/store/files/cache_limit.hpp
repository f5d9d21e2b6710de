#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "runtime/base/quota.hpp"
#include "runtime/store/files/eviction_order.hpp"

namespace tuned::runtime::store {

inline constexpr std::uint64_t default_cache_bytes = std::uint64_t{10} << 30U;

/// Keeps a state folder's entries, the files cache/USER/NAME and the folders code/USER/NAME, within
/// one size. What a scope has pinned stays in any case, until the scope is released. Pins are
/// listed in pins/SCOPE, and last uses are the entries' own times, so both outlast the node. For
/// any thread.
class CacheLimit {
 public:
  using OnScopeUsed = std::function<void(const std::string& scope)>;

  /// Takes stock of what an earlier run left. `on_scope_used` hears of each scope's first pin.
  CacheLimit(std::filesystem::path state, std::uint64_t limit_bytes, OnScopeUsed on_scope_used);

  /// Pins one user's `entries` for `scope`. Call before looking for them or making them. With
  /// `creator`, the head does not know the scope yet and would drop it, so it is announced only
  /// once `creator` is released. Throws Error.
  void pin(const std::string& scope, std::span<const std::filesystem::path> entries,
           const std::string& creator = {});
  /// The generation of a pinned entry, which changes once the entry has been evicted.
  [[nodiscard]] std::uint64_t edition(const std::filesystem::path& entry);
  /// Tells `on_scope_used` of the scopes with pins, those from earlier runs too.
  void announce_scopes();
  void on_user_removed(const std::string& user);
  /// For the memory that each user's pins take.
  [[nodiscard]] Quota& pin_quota() { return pin_quota_; }

  // These evict what no longer fits, which may take long.

  void on_stored(const std::filesystem::path& entry);
  void release(const std::string& scope);
  /// Evicts every entry that is not pinned: one user's, or everyone's.
  void evict_unused(const std::optional<std::string>& user);

 private:
  [[nodiscard]] std::string name_of(const std::filesystem::path& entry) const;
  void read_pins(const std::filesystem::path& list);
  void count(const std::filesystem::path& entry);
  void evict();
  /// Unlocks.
  void remove(const std::string& name, std::unique_lock<std::mutex>& lock);

  std::filesystem::path state_;
  OnScopeUsed on_scope_used_;
  Quota pin_quota_;
  std::mutex mutex_;  // Guards the rest, and the lists of pins.
  EvictionOrder order_;
  std::map<std::string, std::string> creators_;  ///< Of each scope with pins. Mostly empty.
  std::multimap<std::string, Charge> charges_;   ///< By scope.
};

}  // namespace tuned::runtime::store
