#include "runtime/head/scheduler/holdbacks.hpp"

#include <algorithm>

namespace tuned::runtime {
namespace {

/// A plan looks at every pool. After one that fails, so many are skipped that it comes to this many
/// pools for each.
constexpr std::size_t pools_for_each_plan = 16;

Amounts at_least_zero(Amounts amounts) {
  for (std::int64_t* amount : {&amounts.cpus, &amounts.gpus, &amounts.memory_bytes}) {
    *amount = std::max<std::int64_t>(0, *amount);
  }
  std::erase_if(amounts.custom, [](const auto& custom) { return custom.second <= 0; });
  return amounts;
}

}  // namespace

const Holdbacks::Holdback* Holdbacks::find(const Line& line) const {
  const auto holdback = holdbacks_.find(line.id);
  return holdback == holdbacks_.end() ? nullptr : &holdback->second;
}

bool Holdbacks::is_overtaken(const Line& line, const std::vector<Seat>& seats) const {
  return find(line) == nullptr && std::ranges::any_of(seats, [&](const Seat& seat) {
           const PoolId pool = ledger_.pool_of(seat.grant);
           return seating_.may_use(line.first(), pool) &&
                  is_short(ledger_.unspoken_for(pool), seating_.asked(line.first()),
                           ledger_.taken_by(seat.grant));
         });
}

void Holdbacks::consider(Line& line, const Want& rival) {
  const Want& want = line.first();
  Holdback holdback;
  holdback.line = &line;
  holdback.asked = seating_.asked(want);
  const bool is_in_bundle = !want.is_group() && !want.may_leave && !want.placement.group().empty();
  if (!is_in_bundle) {
    holdback.excess =
        shares_.excess(want.claimant, holdback.asked, rival.claimant, seating_.asked(rival));
  }
  if (holdback.excess > 0) {
    // It takes turns with the others: they first get as much, and as long, as it takes from them.
    const Claimant& own = want.claimant;
    holdback.debtor = own.user == rival.claimant.user ? "owner " + own.owner : "user " + own.user;
    const auto repaid_at = repaid_at_.find(holdback.debtor);
    if (repaid_at != repaid_at_.end() && static_cast<double>(holders_.now()) < repaid_at->second) {
      return;
    }
    const double overtaken_by = shares_.granted() - line.granted_before;
    if (overtaken_by < shares_.size_of(holdback.asked) * holdback.excess) return;
  }
  if (line.plans_to_skip > 0) {
    --line.plans_to_skip;
    return;
  }
  plan(line, holdback);
  if (holdback.amounts.empty()) return;
  for (const auto& [pool, amounts] : holdback.amounts) {
    ledger_.set_aside(pool, amounts);
    if (ledger_.is_node(pool)) holdback.promised += amounts;
  }
  shares_.promised().add(want.claimant, holdback.promised);
  line.examined.clear();
  holdbacks_[line.id] = std::move(holdback);
}

/// Arranges it in a ledger of the future, in which the passing holders are gone.
void Holdbacks::plan(Line& line, Holdback& holdback) const {
  const Want& want = line.first();
  const GroupRecord* group = want.is_group() ? seating_.group_of(want) : nullptr;
  std::vector<BundleRequest> parts = seating_.parts(want);
  std::vector<PoolId> held = group != nullptr ? group->held_nodes() : std::vector<PoolId>();
  std::set<PoolId> pools(held.begin(), held.end());
  for (const BundleRequest& part : parts) pools.insert(part.nodes.begin(), part.nodes.end());

  // Among equals the first is chosen, which is to be the one that has least to drain.
  std::vector<PoolId> by_load(pools.begin(), pools.end());
  std::ranges::stable_sort(by_load, {}, [this](PoolId pool) { return ledger_.load(pool); });
  Ledger future;
  std::map<PoolId, PoolId> twins;
  std::map<PoolId, PoolId> originals;
  for (const PoolId pool : by_load) {
    twins[pool] = future.add_node(at_least_zero(holders_.prospect(pool, want)),
                                  holders_.devices_in_prospect(pool, want));
    originals[twins[pool]] = pool;
  }
  for (PoolId& pool : held) pool = twins.at(pool);
  for (BundleRequest& part : parts) {
    for (PoolId& pool : part.nodes) pool = twins.at(pool);
  }

  const auto seats =
      arrange(future, parts, group != nullptr ? group->strategy : Strategy::pack, {}, held);
  for (std::size_t i = 0; seats && i < parts.size(); ++i) {
    const PoolId pool = originals.at((*seats)[i].node);
    holdback.amounts[pool] += parts[i].amounts;
    holdback.gpus[pool].push_back(parts[i].amounts.gpus);
  }
  line.has_lasting_obstacle = !seats;
  if (!seats) line.plans_to_skip = pools.size() / pools_for_each_plan;
}

bool Holdbacks::lets_pass(const Want& want) const {
  if (want.claimant.depth == 1 && want.claimant.serves.empty()) return false;
  for (const auto& [id, holdback] : holdbacks_) {
    const Want& large = holdback.line->first();
    if (large.tenant == want.tenant) continue;
    for (const auto& [pool, amounts] : holdback.amounts) {
      for (const auto& [lender, cpus] : ledger_.lenders_to(pool, want.claimant)) {
        if (holders_.is_passing(lender, large)) return true;
      }
    }
  }
  return false;
}

void Holdbacks::on_placed(const Line& line, const std::vector<Seat>& seats) {
  const Holdback* holdback = find(line);
  if (holdback == nullptr || holdback->excess == 0) return;
  for (const Seat& seat : seats) beyond_share_[seat.grant] = {holdback->debtor, holdback->excess};
}

void Holdbacks::on_released(GrantId id, const Holders::Holder& holder) {
  const auto entry = beyond_share_.extract(id);
  if (!entry) return;
  const auto& [debtor, excess] = entry.mapped();
  const auto now = static_cast<double>(holders_.now());
  double& repaid_at = repaid_at_[debtor];
  repaid_at = std::max(repaid_at, now + (now - static_cast<double>(holder.granted_at)) * excess);
}

void Holdbacks::lift(const Line& line, std::set<PoolId>& gained) {
  const auto entry = holdbacks_.extract(line.id);
  if (!entry) return;
  shares_.promised().subtract(line.first().claimant, entry.mapped().promised);
  for (const auto& [pool, amounts] : entry.mapped().amounts) {
    ledger_.put_back(pool, amounts);
    gained.insert(pool);
  }
}

bool Holdbacks::is_hopeless(const Holdback& holdback) {
  const Want& want = holdback.line->first();
  if (holdback.line->why_never || seating_.asked(want) != holdback.asked) return true;
  return std::ranges::any_of(holdback.amounts, [&](const auto& part) {
    const auto& [pool, amounts] = part;
    if (!ledger_.has(pool) || !seating_.may_use(want, pool)) return true;
    Amounts prospect = holders_.prospect(pool, want);
    return !could_hold(prospect += amounts, amounts) ||
           !Ledger::has_room(holders_.devices_in_prospect(pool, want), holdback.gpus.at(pool));
  });
}

void Holdbacks::lift_hopeless(std::set<PoolId>& gained) {
  // The youngest lines first, since each that is lifted leaves more for the others.
  std::vector<const Holdback*> holdbacks;
  holdbacks.reserve(holdbacks_.size());
  for (const auto& [id, holdback] : holdbacks_) holdbacks.push_back(&holdback);
  std::ranges::reverse(holdbacks);
  for (const Holdback* holdback : holdbacks) {
    if (is_hopeless(*holdback)) lift(*holdback->line, gained);
  }
  const auto now = static_cast<double>(holders_.now());
  std::erase_if(repaid_at_, [now](const auto& debtor) { return debtor.second <= now; });
}

}  // namespace tuned::runtime
