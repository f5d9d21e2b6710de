#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/head/state/accounts.hpp"

namespace tuned::runtime {

/// A node, or a bundle that is reserved on one: a pool of resources from which work is granted.
enum class PoolId : std::uint64_t {};
enum class GrantId : std::uint64_t {};

/// Counts who holds what. A pool is a node, or a bundle, which is a grant from a node.
///
/// A grant's CPUs come from its pool or are borrowed from waiting grants. A lender that goes on
/// puts its pool in debt, and a pool in debt gives no CPUs.
class Ledger {
 public:
  struct Changes {
    std::set<PoolId> gained;  ///< Pools that have more room, or are gone.
    std::vector<GrantId> released;
    std::set<std::string> awaited;  ///< Actors for which someone has begun to wait.
  };

  /// How much of each GPU.
  using Devices = std::map<std::uint32_t, std::int64_t>;

  /// Borrowed CPUs, from the viewpoint of one pool and one claimant.
  struct Loan {
    GrantId lender{};  ///< On a node, the bundle stands for a lender inside it.
    std::int64_t cpus = 0;
    /// Whether the claimant could use these CPUs if the borrower returned them.
    bool is_missed = false;
  };

  using Load = std::pair<double, std::size_t>;

  PoolId add_node(const Amounts& total);
  /// Adds a node whose GPUs are partly taken. No more is granted than `total.gpus`.
  PoolId add_node(const Amounts& total, Devices devices);
  /// Its grants, and its bundles, must have been released.
  void remove_node(PoolId node);

  /// Makes a pool of what `grant` holds.
  PoolId open_bundle(GrantId grant);
  /// Releases the bundle's own grant once all that was granted from it is released.
  void close_bundle(PoolId bundle);

  [[nodiscard]] bool can_grant(PoolId pool, const Amounts& amounts, const Claimant& claimant) const;
  /// Whether `amounts` would fit if every holder in the pool lent its CPUs, except actors, which
  /// may hold theirs for ever without waiting.
  [[nodiscard]] bool could_borrow(PoolId pool, const Amounts& amounts) const;
  /// Needs can_grant().
  GrantId grant(PoolId pool, const Amounts& amounts, const Claimant& claimant);
  /// Restores a grant after a head restart, even if it does not fit: its CPUs may be borrowed.
  GrantId regrant(PoolId pool, const Amounts& amounts, const Claimant& claimant, Devices devices);
  void release(GrantId id);

  /// Lends the grant's CPUs while it waits. The `actors` that it waits for may borrow at any depth,
  /// and so may what they have started or wait for in turn.
  ///
  /// A grant that waits for a channel gives `max_workers`, its user's bound on the node. It lends
  /// to all work of its job, since any of that may serve the channel.
  void lend(GrantId id, std::set<std::string> actors, std::size_t max_workers = 0);
  void resume(GrantId id);

  /// Reserves `amounts` of the pool, including what has yet to come free. Loans are not affected.
  void set_aside(PoolId pool, const Amounts& amounts) { pools_.at(pool).set_aside += amounts; }
  /// Undoes set_aside(). The pool may be gone.
  void put_back(PoolId pool, const Amounts& amounts);
  [[nodiscard]] Changes take_changes() { return std::exchange(changes_, {}); }

  [[nodiscard]] bool has(PoolId pool) const { return pools_.contains(pool); }
  [[nodiscard]] PoolId node_of(PoolId pool) const { return pools_.at(pool).node; }
  [[nodiscard]] bool is_node(PoolId pool) const { return node_of(pool) == pool; }
  [[nodiscard]] PoolId pool_of(GrantId id) const { return grants_.at(id).pool; }
  [[nodiscard]] const Amounts& amounts_of(GrantId id) const { return grants_.at(id).amounts; }
  /// What the grant takes from its pool: its amounts, less what it has borrowed.
  [[nodiscard]] Amounts taken_by(GrantId id) const;
  /// Usage by user and owner. A bundle counts, and what is granted from it does not.
  [[nodiscard]] const Accounts& accounts() const { return accounts_; }
  [[nodiscard]] bool is_awaited(const std::string& actor) const { return awaited_.contains(actor); }
  /// The grants of `pool` that wait, or are bundles in which something waits, and may lend to
  /// `claimant`. Each with the CPUs that it has to lend, given that its borrowers return them.
  [[nodiscard]] std::map<GrantId, std::int64_t> lenders_to(PoolId pool,
                                                           const Claimant& claimant) const;
  /// What `borrower` has from lenders in `pool`.
  [[nodiscard]] std::vector<Loan> loans_to(GrantId borrower, PoolId pool,
                                           const Claimant& claimant) const;
  [[nodiscard]] std::int64_t debt_of(PoolId pool) const { return pools_.at(pool).debt; }
  /// The pool's resources that are not granted, owed or reserved. May be negative.
  [[nodiscard]] Amounts unspoken_for(PoolId pool) const;
  /// What a claimant with no right to borrow could have now.
  [[nodiscard]] Amounts available(PoolId pool) const;
  /// Lower for a pool that should be preferred.
  [[nodiscard]] Load load(PoolId pool) const;
  /// Up to `most` nodes that can grant `amounts` and that `suits` accepts, by load and then by age.
  /// It stops as soon as it has enough.
  [[nodiscard]] std::vector<PoolId> least_loaded(const Amounts& amounts, const Claimant& claimant,
                                                 const std::function<bool(PoolId)>& suits,
                                                 std::size_t most);
  [[nodiscard]] const Devices& devices_of(GrantId id) const { return grants_.at(id).devices; }
  [[nodiscard]] const Devices& free_devices(PoolId pool) const { return pools_.at(pool).devices; }
  /// Whether all of these amounts of GPUs find room in `free`, where no fraction spans two devices.
  [[nodiscard]] static bool has_room(Devices free, std::vector<std::int64_t> gpus);

 private:
  struct Pool {
    PoolId node{};
    std::optional<GrantId> source;
    std::int64_t total_cpus = 0;
    Amounts free;
    Amounts set_aside;
    Devices devices;
    std::int64_t debt = 0;
    std::int64_t actors_cpus = 0;
    std::size_t grants = 0;
    bool closed = false;
    bool has_forgotten_loans = false;  ///< Overcommitted after recovery: loans are not saved.
    std::set<GrantId> lenders;         ///< A node's include those of its bundles.
    std::optional<Load> listed_load;   ///< Its key in `by_load_`.
    /// Of a node and its bundles: how many grants each user has, and each kind of work with CPUs.
    std::unordered_map<std::string, std::size_t> users_grants, kinds_grants;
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
    std::size_t max_workers = 0;  ///< Set while it waits for a channel.
  };

  [[nodiscard]] static std::optional<Devices> pick_devices(const Devices& free, std::int64_t gpus);
  [[nodiscard]] bool may_serve_channel(const Grant& lender, const Claimant& claimant,
                                       std::size_t max_workers) const;
  [[nodiscard]] bool awaits(const Grant& lender, const Claimant& claimant) const;
  [[nodiscard]] bool lends_to(const Grant& lender, const Claimant& claimant) const;
  [[nodiscard]] std::int64_t spare_for(GrantId lender, const Claimant& claimant) const;
  GrantId add_grant(PoolId pool, const Amounts& amounts, const Claimant& claimant, Devices devices);
  void count(const Grant& grant, bool is_added);
  void restore_loans(GrantId lender, PoolId pool);
  /// Returns the pool for a change that may affect its load, and takes it out of `by_load_`.
  Pool& change(PoolId id);
  void note_gain(PoolId pool);
  void await(GrantId id, std::set<std::string> actors);

  std::unordered_map<PoolId, Pool> pools_;
  std::unordered_map<GrantId, Grant> grants_;
  std::map<std::string, std::set<GrantId>> waiting_;  ///< By each actor that they serve.
  std::map<std::string, std::set<GrantId>> awaited_;  ///< By each actor that they wait for.
  std::set<std::pair<Load, PoolId>> by_load_;         ///< The nodes, but for those in `unlisted_`.
  std::vector<PoolId> unlisted_;
  std::size_t waiting_grants_ = 0;
  Accounts accounts_;
  Changes changes_;
  std::uint64_t last_id_ = 0;
};

}  // namespace tuned::runtime
