#include "runtime/head/state/ledger.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tuned::runtime {
namespace {

/// Beyond a node's CPUs, how many workers of one kind may start there while others wait for
/// channels.
constexpr std::size_t max_extra_workers_of_a_kind = 64;

std::string kind_of_work(const Claimant& claimant) { return claimant.job + claimant.shape; }

}  // namespace

PoolId Ledger::add_node(const Amounts& total) {
  Devices devices;
  for (std::int64_t left = total.gpus; left > 0; left -= Amounts::one) {
    devices.emplace(devices.size(), std::min(left, Amounts::one));
  }
  return add_node(total, std::move(devices));
}

PoolId Ledger::add_node(const Amounts& total, Devices devices) {
  const PoolId id{++last_id_};
  Pool& pool = pools_[id];
  pool.node = id;
  pool.total_cpus = total.cpus;
  pool.free = total;
  pool.devices = std::move(devices);
  unlisted_.push_back(id);
  note_gain(id);
  return id;
}

void Ledger::remove_node(PoolId node) {
  if (has(node)) change(node);
  pools_.erase(node);
}

Ledger::Pool& Ledger::change(PoolId id) {
  Pool& pool = pools_.at(id);
  if (const std::optional<Load> listed = std::exchange(pool.listed_load, {})) {
    by_load_.erase({*listed, id});
    unlisted_.push_back(id);
  }
  return pool;
}

PoolId Ledger::open_bundle(GrantId grant) {
  const Grant& source = grants_.at(grant);
  const PoolId id{++last_id_};
  Pool& pool = pools_[id];
  pool.node = source.pool;
  pool.source = grant;
  pool.total_cpus = source.amounts.cpus;
  pool.free = source.amounts;
  pool.devices = source.devices;
  return id;
}

void Ledger::close_bundle(PoolId bundle) {
  Pool& pool = pools_.at(bundle);
  pool.closed = true;
  if (pool.grants > 0) return;
  const std::optional<GrantId> source = pool.source;
  pools_.erase(bundle);
  if (source) release(*source);
}

std::optional<Ledger::Devices> Ledger::pick_devices(const Devices& free, std::int64_t gpus) {
  Devices picked;
  if (gpus > 0 && gpus < Amounts::one) {
    // The fullest device that has room, which leaves whole ones for those who need them.
    auto best = free.end();
    for (auto device = free.begin(); device != free.end(); ++device) {
      if (device->second >= gpus && (best == free.end() || device->second < best->second)) {
        best = device;
      }
    }
    if (best == free.end()) return std::nullopt;
    return Devices{{best->first, gpus}};
  }
  for (const auto& [device, amount] : free) {
    if (gpus == 0) break;
    if (amount < Amounts::one) continue;
    picked[device] = Amounts::one;
    gpus -= Amounts::one;
  }
  if (gpus > 0) return std::nullopt;
  return picked;
}

bool Ledger::has_room(Devices free, std::vector<std::int64_t> gpus) {
  std::ranges::sort(gpus, std::greater());
  for (const std::int64_t part : gpus) {
    const std::optional<Devices> picked = pick_devices(free, part);
    if (!picked) return false;
    for (const auto& [device, amount] : *picked) free.at(device) -= amount;
  }
  return true;
}

bool Ledger::can_grant(PoolId pool, const Amounts& amounts, const Claimant& claimant) const {
  const Pool& source = pools_.at(pool);
  if (amounts.memory_bytes > source.free.memory_bytes) return false;
  for (const auto& [name, amount] : amounts.custom) {
    const auto free = source.free.custom.find(name);
    if (free == source.free.custom.end() || free->second < amount) return false;
  }
  if (amounts.gpus > source.free.gpus) return false;
  if (amounts.gpus > 0 && !pick_devices(source.devices, amounts.gpus)) return false;
  std::int64_t loans = 0;
  if (amounts.cpus > 0) {
    for (const GrantId lender : source.lenders) loans += spare_for(lender, claimant);
    if (source.free.cpus - source.debt + loans < amounts.cpus) return false;
  }
  if (claimant.may_take_set_aside || source.set_aside == Amounts()) return true;
  Amounts taken = amounts;
  taken.cpus = std::max<std::int64_t>(0, taken.cpus - loans);
  return !is_short(unspoken_for(pool), taken, taken);
}

GrantId Ledger::grant(PoolId pool, const Amounts& amounts, const Claimant& claimant) {
  return add_grant(pool, amounts, claimant,
                   pick_devices(pools_.at(pool).devices, amounts.gpus).value_or(Devices{}));
}

GrantId Ledger::regrant(PoolId pool, const Amounts& amounts, const Claimant& claimant,
                        Devices devices) {
  const GrantId id = add_grant(pool, amounts, claimant, std::move(devices));
  pools_.at(pool).has_forgotten_loans = pools_.at(pool).free.cpus < 0;
  return id;
}

GrantId Ledger::add_grant(PoolId pool, const Amounts& amounts, const Claimant& claimant,
                          Devices devices) {
  const GrantId id{++last_id_};
  Pool& source = change(pool);
  Grant grant{
      .pool = pool, .amounts = amounts, .claimant = claimant, .devices = std::move(devices)};
  for (const auto& [device, amount] : grant.devices) source.devices.at(device) -= amount;
  source.free -= amounts;
  ++source.grants;
  if (!claimant.actor.empty()) source.actors_cpus += amounts.cpus;

  // Borrow before taking free CPUs, which any other request could use.
  std::int64_t needed = amounts.cpus;
  for (const GrantId lender : source.lenders) {
    const std::int64_t loan = std::min(needed, spare_for(lender, claimant));
    if (loan == 0) continue;
    grant.borrowed[lender] = loan;
    grants_.at(lender).lent += loan;
    grants_.at(lender).borrowers.insert(id);
    source.free.cpus += loan;
    needed -= loan;
  }
  count(grant, true);
  grants_.emplace(id, std::move(grant));
  if (is_node(pool)) accounts_.add(claimant, taken_by(id));
  return id;
}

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

void Ledger::release(GrantId id) {
  resume(id);
  if (is_node(pool_of(id))) accounts_.subtract(grants_.at(id).claimant, taken_by(id));
  const Grant grant = std::move(grants_.extract(id).mapped());
  count(grant, false);
  changes_.released.push_back(id);
  note_gain(grant.pool);
  Pool& pool = change(grant.pool);
  pool.free += grant.amounts;
  pool.debt -= grant.lent;
  if (!grant.claimant.actor.empty()) pool.actors_cpus -= grant.amounts.cpus;
  for (const auto& [device, amount] : grant.devices) pool.devices.at(device) += amount;

  for (const auto& [lender_id, loan] : grant.borrowed) {
    Grant& lender = grants_.at(lender_id);
    lender.lent -= loan;
    lender.borrowers.erase(id);
    if (!lender.waiting) change(lender.pool).debt -= loan;
    pool.free.cpus -= loan;
    note_gain(lender.pool);
  }
  // The grant's borrowers now take those CPUs from their own pools.
  for (const GrantId borrower_id : grant.borrowers) {
    Grant& borrower = grants_.at(borrower_id);
    const std::int64_t loan = borrower.borrowed.extract(id).mapped();
    change(borrower.pool).free.cpus -= loan;
    if (is_node(borrower.pool)) accounts_.add(borrower.claimant, {.cpus = loan});
  }
  if (--pool.grants == 0 && pool.closed) close_bundle(grant.pool);
}

void Ledger::note_gain(PoolId pool) { changes_.gained.insert({pool, node_of(pool)}); }

void Ledger::put_back(PoolId pool, const Amounts& amounts) {
  if (!has(pool)) return;
  Amounts& set_aside = pools_.at(pool).set_aside -= amounts;
  std::erase_if(set_aside.custom, [](const auto& custom) { return custom.second == 0; });
}

Amounts Ledger::taken_by(GrantId id) const {
  const Grant& grant = grants_.at(id);
  Amounts taken = grant.amounts;
  for (const auto& [lender, loan] : grant.borrowed) taken.cpus -= loan;
  return taken;
}

Amounts Ledger::unspoken_for(PoolId pool) const {
  Amounts amounts = pools_.at(pool).free;
  amounts -= pools_.at(pool).set_aside;
  amounts.cpus -= debt_of(pool);
  return amounts;
}

Amounts Ledger::available(PoolId pool) const {
  Amounts amounts = pools_.at(pool).free;
  amounts.cpus = std::max<std::int64_t>(0, amounts.cpus - debt_of(pool));
  return amounts;
}

Ledger::Load Ledger::load(PoolId pool) const {
  const Pool& source = pools_.at(pool);
  if (source.total_cpus == 0) return {2, source.grants};  // Such a node is not meant for work.
  const auto free = static_cast<double>(source.free.cpus - source.debt);
  return {1 - free / static_cast<double>(source.total_cpus), source.grants};
}

std::vector<PoolId> Ledger::least_loaded(const Amounts& amounts, const Claimant& claimant,
                                         const std::function<bool(PoolId)>& suits,
                                         std::size_t most) {
  for (const PoolId node : std::exchange(unlisted_, {})) {
    if (has(node)) by_load_.emplace(pools_.at(node).listed_load.emplace(load(node)), node);
  }
  const bool needs_free_cpus = amounts.cpus > 0 && waiting_grants_ == 0;
  std::vector<PoolId> nodes;
  for (const auto& [load, node] : by_load_) {
    if (nodes.size() == most || (needs_free_cpus && load.first >= 1)) break;
    if (can_grant(node, amounts, claimant) && suits(node)) nodes.push_back(node);
  }
  return nodes;
}

// The CPUs that waiting work lends to what it waits for.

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
