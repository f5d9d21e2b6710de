#include "runtime/head/scheduler/placer.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tuned::runtime {

Work Placer::work_of(const Want& want) const {
  const GroupRecord* group = seating_.group_of(want);
  if (want.is_group()) return group->is_of_trial ? Work::trial : Work::group;
  if (want.tenant.kind == Tenant::Kind::actor) return Work::actor;
  if (!want.shape.empty()) return Work::task;
  const bool has_own_group = group != nullptr && group->is_of_trial && group->scope == want.scope;
  return has_own_group ? Work::trials_worker : Work::trial;
}

void Placer::enrol(const Want& want) {
  if (GroupRecord* group = groups_.find(want.placement.group())) group->members.insert(want.tenant);
}

void Placer::recover(GrantId grant, Want want) {
  want.work = work_of(want);
  holders_.add(grant, want);
}

void Placer::on_can_leave(const std::string& group, const std::string& lease) {
  const GroupRecord* record = groups_.find(group);
  // In a group that the user made, its leaving would free nothing for others.
  if (record != nullptr && record->is_of_trial) preemption_.on_can_leave(group, lease);
}

void Placer::enqueue(Want want) {
  enrol(want);
  if (queue_.line_of(want.tenant) != nullptr) return;
  want.work = work_of(want);
  want.arrival = ++last_arrival_;
  want.ends_before = holders_.ends();
  const Line& line = join_line(std::move(want));
  if (line.why_never) report_never(line.wants.at(last_arrival_), *line.why_never, true);
}

Line& Placer::join_line(Want want) {
  const std::string likeness = seating_.likeness(want);
  Line& line = queue_.add(std::move(want), likeness);
  if (line.wants.size() == 1) {
    line.why_never = seating_.why_never(line.first());
    line.granted_before = shares_.granted();
    has_untried_ = true;
  }
  return line;
}

Want Placer::leave_line(const Tenant& tenant) {
  Line& line = *queue_.line_of(tenant);
  if (line.first().tenant == tenant) {
    holdbacks_.lift(line, gained_);
    line.granted_before = shares_.granted();
  }
  return queue_.remove(tenant);
}

void Placer::withdraw(const Tenant& tenant, const std::string& group) {
  if (GroupRecord* record = groups_.find(group)) record->members.erase(tenant);
  if (queue_.line_of(tenant) != nullptr) leave_line(tenant);
}

void Placer::report_never(const Want& want, const std::string& why, bool is_news) {
  if (nodes_.is_lost(want.placement)) {
    stranded_.push_back(want.tenant);
  } else if (is_news && !nodes_.is_recovering()) {
    outbox_.to(want.program)
        .set_warning(fmt::format("{} waits for another node to join: {}.", want.label, why));
  }
}

void Placer::review(Line& line) {
  const bool was_possible = !line.why_never;
  line.why_never = seating_.why_never(line.first());
  if (!line.why_never) {
    // A group may have lost bundles, which changes where it and its members may go.
    if (!was_possible || seating_.group_of(line.first()) != nullptr) {
      line.is_untried = has_untried_ = true;
    }
  } else if (was_possible || nodes_.is_lost(line.first().placement)) {
    for (const auto& [arrival, want] : line.wants)
      report_never(want, *line.why_never, was_possible);
  }
}

void Placer::on_nodes_changed() {
  reconsider();
  for (auto& [id, line] : queue_.lines()) review(line);
  holdbacks_.lift_hopeless(gained_);
}

void Placer::reconsider() {
  Ledger::Changes changes = ledger_.take_changes();
  gained_.merge(changes.gained);
  for (const GrantId id : changes.released) {
    const Holders::Holder* holder = holders_.find(id);
    if (holder == nullptr) continue;
    holdbacks_.on_released(id, *holder);
    recalls_.on_released(id, *holder);
    holders_.remove(id);
  }
  for (const std::string& actor : changes.awaited) {
    const Tenant tenant{Tenant::Kind::actor, actor};
    const Line* line = queue_.line_of(tenant);
    if (line == nullptr) continue;
    const bool is_apart =
        line->first().tenant == tenant && seating_.likeness(line->first()) == line->likeness;
    if (!is_apart) join_line(leave_line(tenant));
  }
}

void Placer::on_tick() {
  holders_.on_tick();
  holdbacks_.lift_hopeless(gained_);
  for (auto& [id, line] : queue_.lines()) {
    line.examined.clear();
    line.has_lasting_obstacle = false;
    line.plans_to_skip = 0;
  }
  shares_.forget_owners([this](const std::string& owner) {
    return queue_.count_of_owner(owner) == 0 && ledger_.accounts().of_owner(owner) == Amounts();
  });
}

Shares::Rank Placer::rank(const Line& line) const {
  // The rest of a broken group is of no use, so it does not count against the repair.
  const Want& want = line.first();
  return shares_.rank(want.claimant, want.arrival, seating_.kept(want));
}

Claimant Placer::claimant_of(const Line& line) const {
  Claimant claimant = line.first().claimant;
  claimant.may_take_set_aside = holdbacks_.lets_pass(line.first());
  return claimant;
}

std::set<PoolId> Placer::take_gained() {
  std::set<PoolId> gained = std::exchange(gained_, {});
  // A holder in one of these pools may have begun to wait for what is set aside in another.
  std::set<PoolId> held_back;
  for (const auto& [id, holdback] : holdbacks_.all()) {
    for (const auto& [pool, amounts] : holdback.amounts) held_back.insert(pool);
  }
  if (std::ranges::any_of(held_back, [&](PoolId pool) { return gained.contains(pool); })) {
    gained.merge(held_back);
  }
  std::erase_if(gained, [this](PoolId pool) { return !ledger_.has(pool); });
  for (const PoolId pool : gained) recalls_.on_changed(pool);
  return gained;
}

bool Placer::may_fit(const Line& line, const std::set<PoolId>& gained) {
  if (line.why_never) return false;
  if (line.is_untried || gained.empty()) return line.is_untried;
  const Claimant claimant = claimant_of(line);
  return holdbacks_.for_line(line,
                             [&] { return seating_.fits_in_part(line.first(), claimant, gained); });
}

std::optional<std::vector<Seat>> Placer::seat(Line& line, const std::set<PoolId>& gained) {
  const auto take = [&] {
    const Claimant claimant = claimant_of(line);
    return holdbacks_.for_line(line, [&] {
      return seating_.take(line.first(), claimant, line.is_untried ? nullptr : &gained);
    });
  };
  if (line.first().work == Work::trials_worker || holdbacks_.find(line) != nullptr) return take();

  const Shares::Rank own = rank(line);
  std::vector<std::pair<Shares::Rank, Line*>> ahead;
  for (auto& [id, other] : queue_.lines()) {
    if (&other == &line || other.why_never || other.first().work == Work::trials_worker) continue;
    if (const Shares::Rank theirs = rank(other); theirs < own) ahead.emplace_back(theirs, &other);
  }
  std::optional<std::vector<Seat>> seats = take();
  if (!seats) return seats;
  std::erase_if(ahead,
                [&](const auto& other) { return !holdbacks_.is_overtaken(*other.second, *seats); });
  if (ahead.empty()) return seats;

  for (const Seat& taken : *seats) ledger_.release(taken.grant);
  std::ranges::sort(ahead, std::less(), [](const auto& other) { return other.first; });
  for (const auto& [theirs, other] : ahead) {
    // What has just been held back for its user counts.
    if (rank(*other) < rank(line)) holdbacks_.consider(*other, line.first());
  }
  return take();
}

Placer::Placed Placer::admit(Line& line, const std::vector<Seat>& seats) {
  holdbacks_.on_placed(line, seats);
  const Want want = leave_line(Tenant(line.first().tenant));
  if (want.work != Work::trials_worker) shares_.on_granted(want.claimant, seating_.asked(want));
  for (const Seat& taken : seats) holders_.add(taken.grant, want);
  if (want.is_group()) {
    groups_.fill(want.tenant.id, seats);
    changed_groups_.insert(want.tenant.id);
    return {want.tenant, {}};
  }
  // What takes up a trial's bundle may leave others there with no reason to wait.
  if (want.work != Work::trials_worker && !want.placement.group().empty()) {
    changed_groups_.insert(want.placement.group());
  }
  return {want.tenant, seats.front()};
}

std::vector<Placer::Placed> Placer::place() {
  std::vector<Placed> placed;
  if (!has_untried_ && gained_.empty() && changed_groups_.empty()) return placed;
  has_untried_ = false;
  const std::set<PoolId> gained = take_gained();
  const std::set<std::string> changed_groups = std::exchange(changed_groups_, {});
  std::vector<std::pair<Shares::Rank, Line*>> open;
  for (auto& [id, line] : queue_.lines()) {
    if (changed_groups.contains(line.first().placement.group())) review(line);
    open.emplace_back(Shares::Rank(), &line);
  }

  for (bool is_sorted = false;;) {
    if (!std::exchange(is_sorted, true)) {
      std::erase_if(open, [&](const auto& entry) { return !may_fit(*entry.second, gained); });
      for (auto& [own, line] : open) own = rank(*line);
      std::ranges::sort(open, std::greater(), [](const auto& entry) { return entry.first; });
    }
    if (open.empty()) break;
    Line& line = *open.back().second;
    const std::optional<std::vector<Seat>> seats = seat(line, gained);
    if (!seats || line.wants.size() == 1) open.pop_back();
    if (!seats) {
      line.is_untried = false;
      continue;
    }
    placed.push_back(admit(line, *seats));
    is_sorted = false;
  }
  static_cast<void>(ledger_.take_changes());  // Only seats that were tried out have been released.
  return placed;
}

Placer::Standing Placer::standing_of_owner(const std::string& scope) const {
  return {ledger_.accounts().of_owner(scope), queue_.count_of_owner(scope)};
}

}  // namespace tuned::runtime
