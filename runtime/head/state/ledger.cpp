#include "runtime/head/state/ledger.hpp"

#include <algorithm>
#include <utility>

namespace tuned::runtime {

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

}  // namespace tuned::runtime
