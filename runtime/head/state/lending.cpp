// The part of Ledger that decides to whom waiting work lends its CPUs.
#include <algorithm>
#include <iterator>
#include <utility>

#include "runtime/head/state/ledger.hpp"

namespace tuned::runtime {
namespace {

/// Beyond a node's CPUs, how many workers of one kind may start there while others wait for
/// channels.
constexpr std::size_t max_extra_workers_of_a_kind = 64;

std::string kind_of_work(const Claimant& claimant) { return claimant.job + claimant.shape; }

}  // namespace

/// Keeps the numbers of grants that may_serve_channel() goes by.
void Ledger::count(const Grant& grant, bool is_added) {
  const auto adjust = [is_added](auto& counts, const std::string& key) {
    const auto entry = counts.try_emplace(key).first;
    if ((is_added ? ++entry->second : --entry->second) == 0) counts.erase(entry);
  };
  const auto node = pools_.find(node_of(grant.pool));
  if (node == pools_.end()) return;
  adjust(node->second.users_grants, grant.claimant.user);
  if (grant.amounts.cpus > 0) adjust(node->second.kinds_grants, kind_of_work(grant.claimant));
}

/// Each borrower may wait and lend in turn, so their number needs a bound. One kind of work gets at
/// most half of the workers that others have left, so that producers leave room for their consumer.
bool Ledger::may_serve_channel(const Grant& lender, const Claimant& claimant,
                               std::size_t max_workers) const {
  if (max_workers == 0 || lender.claimant.job != claimant.job) return false;
  const Pool& node = pools_.at(node_of(lender.pool));
  const auto count_in = [](const auto& counts, const std::string& key) -> std::size_t {
    const auto entry = counts.find(key);
    return entry == counts.end() ? 0 : entry->second;
  };
  const std::size_t alike = count_in(node.kinds_grants, kind_of_work(claimant));
  const auto cpus = static_cast<std::size_t>(node.total_cpus / Amounts::one);
  return alike < cpus + max_extra_workers_of_a_kind &&
         alike + count_in(node.users_grants, claimant.user) < max_workers;
}

bool Ledger::awaits(const Grant& lender, const Claimant& claimant) const {
  if (may_serve_channel(lender, claimant, lender.max_workers)) return true;
  std::set<std::string> seen = lender.waits_for;
  for (std::vector<std::string> open(seen.begin(), seen.end()); !open.empty();) {
    const std::string actor = std::move(open.back());
    open.pop_back();
    if (actor == claimant.actor) return true;
    // Skip an actor that the lender serves: its work is the lender's siblings, perhaps thousands.
    if (lender.claimant.serves.contains(actor)) continue;
    if (claimant.serves.contains(actor)) return true;
    const auto waiting = waiting_.find(actor);
    if (waiting == waiting_.end()) continue;
    for (const GrantId id : waiting->second) {
      if (may_serve_channel(lender, claimant, grants_.at(id).max_workers)) return true;
      for (const std::string& next : grants_.at(id).waits_for) {
        if (seen.insert(next).second) open.push_back(next);
      }
    }
  }
  return false;
}

bool Ledger::lends_to(const Grant& lender, const Claimant& claimant) const {
  const bool nested = lender.claimant.job == claimant.job && lender.claimant.depth < claimant.depth;
  return nested || awaits(lender, claimant);
}

std::int64_t Ledger::spare_for(GrantId lender, const Claimant& claimant) const {
  const Grant& grant = grants_.at(lender);
  const std::int64_t spare = grant.amounts.cpus - grant.lent;
  return spare > 0 && lends_to(grant, claimant) ? spare : 0;
}

std::map<GrantId, std::int64_t> Ledger::lenders_to(PoolId pool, const Claimant& claimant) const {
  std::map<GrantId, std::int64_t> lenders;
  for (const GrantId id : pools_.at(pool).lenders) {
    const Grant& lender = grants_.at(id);
    if (!lends_to(lender, claimant)) continue;
    lenders[lender.pool == pool ? id : *pools_.at(lender.pool).source] += lender.amounts.cpus;
  }
  return lenders;
}

std::vector<Ledger::Loan> Ledger::loans_to(GrantId borrower, PoolId pool,
                                           const Claimant& claimant) const {
  std::vector<Loan> loans;
  for (const auto& [id, cpus] : grants_.at(borrower).borrowed) {
    const Grant& lender = grants_.at(id);
    const bool is_here = lender.pool == pool;
    if (!is_here && node_of(lender.pool) != pool) continue;
    loans.push_back({.lender = is_here ? id : *pools_.at(lender.pool).source,
                     .cpus = cpus,
                     .is_missed = lender.waiting ? lends_to(lender, claimant) : is_here});
  }
  return loans;
}

bool Ledger::could_borrow(PoolId pool, const Amounts& amounts) const {
  const Pool& source = pools_.at(pool);
  Amounts rest = amounts;
  rest.cpus = 0;
  return amounts.cpus <= source.total_cpus - source.actors_cpus &&
         can_grant(pool, rest, {.may_take_set_aside = true});
}

/// After a head restart, turns an overcommitted pool's deficit back into loans from `lender`.
void Ledger::restore_loans(GrantId lender, PoolId pool) {
  if (!pools_.at(pool).has_forgotten_loans) return;
  Pool& source = change(pool);
  for (auto& [id, grant] : grants_) {
    if (grant.pool != pool || id == lender) continue;
    const std::int64_t loan =
        std::min({-source.free.cpus, taken_by(id).cpus, spare_for(lender, grant.claimant)});
    if (loan <= 0) continue;
    grant.borrowed[lender] += loan;
    grants_.at(lender).lent += loan;
    grants_.at(lender).borrowers.insert(id);
    source.free.cpus += loan;
    if (is_node(pool)) accounts_.subtract(grant.claimant, {.cpus = loan});
  }
  source.has_forgotten_loans = source.free.cpus < 0;
}

void Ledger::await(GrantId id, std::set<std::string> actors) {
  Grant& grant = grants_.at(id);
  for (const std::string& actor : std::exchange(grant.waits_for, std::move(actors))) {
    awaited_[actor].erase(id);
    if (awaited_[actor].empty()) awaited_.erase(actor);
  }
  for (const std::string& actor : grant.waits_for) {
    awaited_[actor].insert(id);
    changes_.awaited.insert(actor);
  }
}

void Ledger::lend(GrantId id, std::set<std::string> actors, std::size_t max_workers) {
  Grant& grant = grants_.at(id);
  grant.max_workers = max_workers;
  actors.erase("");
  await(id, std::move(actors));
  note_gain(grant.pool);
  if (!grant.waits_for.empty()) {
    // Grants that wait for this one, even indirectly, may now lend to the actors that it waits for.
    std::set<GrantId> seen{id};
    for (std::vector<GrantId> open{id}; !open.empty();) {
      const Grant& link = grants_.at(open.back());
      open.pop_back();
      note_gain(link.pool);
      for (const std::string& actor : link.claimant.serves) {
        const auto waiters = awaited_.find(actor);
        if (waiters == awaited_.end()) continue;
        std::ranges::copy_if(waiters->second, std::back_inserter(open),
                             [&seen](GrantId waiter) { return seen.insert(waiter).second; });
      }
    }
  }
  Pool& pool = change(grant.pool);
  if (!std::exchange(grant.waiting, true)) {
    ++waiting_grants_;
    pool.debt -= grant.lent;
    pool.lenders.insert(id);
    pools_.at(pool.node).lenders.insert(id);
    for (const std::string& actor : grant.claimant.serves) waiting_[actor].insert(id);
  }
  restore_loans(id, grant.pool);
  restore_loans(id, pool.node);
}

void Ledger::resume(GrantId id) {
  Grant& grant = grants_.at(id);
  if (!std::exchange(grant.waiting, false)) return;
  await(id, {});
  grant.max_workers = 0;
  --waiting_grants_;
  Pool& pool = change(grant.pool);
  pool.debt += grant.lent;
  pool.lenders.erase(id);
  pools_.at(pool.node).lenders.erase(id);
  for (const std::string& actor : grant.claimant.serves) {
    waiting_[actor].erase(id);
    if (waiting_[actor].empty()) waiting_.erase(actor);
  }
}

}  // namespace tuned::runtime
