#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/proto/amounts.hpp"

namespace tuned::runtime {

enum class PoolId : std::uint64_t {};
enum class GrantId : std::uint64_t {};

/// Who asks for resources. It decides whose CPUs they may borrow.
struct Claimant {
  std::string job;
  int depth = 1;      ///< 1 for what a program starts, 2 for what that starts, and so on.
  std::string actor;  ///< Its id, if it is one.
  /// The actors that it works for: itself, its creator, and so on.
  std::set<std::string> serves;
};

/// Counts who holds what. A pool is a node, or a bundle, which is a grant from a node.
///
/// A grant's CPUs come from its pool or are borrowed from waiting grants. A lender that goes on
/// puts its pool in debt, and a pool in debt gives no CPUs.
class Ledger {
 public:
  PoolId add_node(const Amounts& total);
  /// Its grants, and its bundles, must have been released.
  void remove_node(PoolId node);

  /// Makes a pool of what `grant` holds.
  PoolId open_bundle(GrantId grant);
  /// Releases the bundle's own grant once all that was granted from it is released.
  void close_bundle(PoolId bundle);

  [[nodiscard]] bool can_grant(PoolId pool, const Amounts& amounts, const Claimant& claimant) const;
  /// Whether it could be granted if all in the pool lent their CPUs, apart from actors, which may
  /// hold theirs for ever without waiting.
  [[nodiscard]] bool could_borrow(PoolId pool, const Amounts& amounts) const;
  /// Needs can_grant().
  GrantId grant(PoolId pool, const Amounts& amounts, const Claimant& claimant);
  void release(GrantId id);

  /// `actors` are those that it waits for. They may borrow whatever their depth, and so may what
  /// they have started or wait for in turn.
  void lend(GrantId id, std::set<std::string> actors);
  void resume(GrantId id);

  /// What a claimant with no right to borrow could have now.
  [[nodiscard]] Amounts available(PoolId pool) const;
  /// Lower for a pool that should be preferred.
  [[nodiscard]] std::pair<double, std::size_t> load(PoolId pool) const;
  [[nodiscard]] std::vector<std::uint32_t> gpus_of(GrantId id) const;

 private:
  using Devices = std::map<std::uint32_t, std::int64_t>;

  struct Pool {
    PoolId node{};
    std::optional<GrantId> source;
    std::int64_t total_cpus = 0;
    Amounts free;
    Devices devices;
    std::int64_t debt = 0;
    std::int64_t actors_cpus = 0;
    std::size_t grants = 0;
    bool closed = false;
    std::set<GrantId> lenders;  ///< A node's include those of its bundles.
  };

  struct Grant {
    PoolId pool{};
    Amounts amounts;
    Claimant claimant;
    Devices devices;
    std::map<GrantId, std::int64_t> borrowed;
    std::set<GrantId> borrowers;
    std::int64_t lent = 0;
    bool waiting = false;
    std::set<std::string> waits_for;
  };

  [[nodiscard]] static std::optional<Devices> pick_devices(const Devices& free, std::int64_t gpus);
  [[nodiscard]] bool awaits(const Grant& lender, const Claimant& claimant) const;
  [[nodiscard]] std::int64_t spare_for(GrantId lender, const Claimant& claimant) const;

  std::unordered_map<PoolId, Pool> pools_;
  std::unordered_map<GrantId, Grant> grants_;
  std::map<std::string, std::set<GrantId>> waiting_;  ///< By each actor that they serve.
  std::uint64_t last_id_ = 0;
};

}  // namespace tuned::runtime
