#include "runtime/head/references/references.hpp"

#include <limits>

namespace tuned::runtime {

using proto::Reference;

References::Thing* References::mention(const Reference& reference, bool may_be_forgotten) {
  const std::string& id = reference.id();
  if (is_counted(id)) return &things_.at(id);
  const std::optional<proto::Stamp> origin = origin_of_(reference);
  if (!origin) return nullptr;
  Thing& thing = things_[id];
  thing.reference = reference;
  thing.reference.clear_made();
  thing.is_counted = true;
  if (reference.kind() == Reference::OBJECT) ++objects_by_scope_[reference.scope()];
  actions_.touched.insert(id);
  maybe_unheld_.push_back(id);
  // A receiver's report may arrive before the creator's, so hold it on the creator's behalf.
  if (handovers_.expects(*origin)) hold(origin->process(), id);
  // A creator that was lost before the head restarted may have sent the handle in other calls too.
  const bool is_maker_forgotten = !knows(origin->process()) || origin->process().empty();
  if (may_be_forgotten || (is_maker_forgotten && knows(Handovers::earlier_head))) {
    hold(Handovers::earlier_head, id);
  }
  return &thing;
}

void References::hold(const std::string& process, const std::string& id) {
  if (holders_[process].holds.insert(id).second) ++things_.at(id).holders;
}

void References::release(const std::string& id) {
  if (--things_.at(id).holders == 0) maybe_unheld_.push_back(id);
}

void References::release_all(const std::string& process) {
  const auto holder = holders_.extract(process);
  if (!holder) return;
  for (const std::string& id : holder.mapped().holds) release(id);
  for (const std::string& id : holder.mapped().follows) things_.at(id).followers.erase(process);
}

void References::on_report(const std::string& process, const proto::ReferenceReport& report) {
  // A head that has lost power may have forgotten a thing whose other holders are not back yet.
  const bool may_be_forgotten = report.is_whole() && is_recovering();
  if (!handovers_.on_report(process, report)) return;
  if (report.is_whole()) release_all(process);
  for (const auto& change : report.changes()) apply(process, change, may_be_forgotten);
  actions_.news[process].set_taken(report.number());
}

void References::apply(const std::string& process, const proto::ReferenceReport::Change& change,
                       bool may_be_forgotten) {
  Thing* thing = mention(change.thing(), may_be_forgotten);
  if (thing == nullptr) return;
  const std::string& id = change.thing().id();
  Holder& holder = holders_[process];
  if (change.is_held()) {
    hold(process, id);
  } else if (holder.holds.erase(id) > 0) {
    release(id);
  }
  if (change.is_followed()) {
    holder.follows.insert(id);
    thing->followers.insert(process);
  } else {
    holder.follows.erase(id);
    thing->followers.erase(process);
  }
  if (thing->contents.empty()) fill(id, change.contents());
}

void References::fill(const std::string& id, const Handles& contents) {
  for (const Reference& inner : contents) {
    Thing* thing = mention(inner);
    if (thing == nullptr) continue;
    ++thing->holders;
    things_[id].contents.push_back(inner.id());
    actions_.touched.insert(id);
  }
}

void References::on_spawned(const std::string& actor, const Handles& arguments) {
  // An actor that has moved, or waited for its arguments, may be counted already.
  if (const auto known = things_.find(actor); known != things_.end()) {
    const Thing& thing = known->second;
    if (thing.reference.kind() != Reference::ACTOR || !thing.contents.empty()) return;
  }
  fill(actor, arguments);
  if (const auto thing = things_.find(actor); thing != things_.end()) {
    thing->second.reference.set_id(actor);
    thing->second.reference.set_kind(Reference::ACTOR);
  }
}

void References::on_placed(const std::string& actor, const std::string& worker) {
  const auto thing = things_.find(actor);
  if (thing == things_.end() || thing->second.contents.empty()) return;
  proto::Stamp any_report;
  any_report.set_process(worker);
  any_report.set_report(std::numeric_limits<std::uint64_t>::max());
  if (!handovers_.expects(any_report)) return;
  for (const std::string& id : thing->second.contents) hold(worker, id);
}

void References::drop_arguments(const std::string& actor) {
  const auto thing = things_.find(actor);
  if (thing == things_.end() || thing->second.reference.kind() != Reference::ACTOR) return;
  for (const std::string& id : std::exchange(thing->second.contents, {})) release(id);
  if (!thing->second.is_counted) things_.erase(thing);
  actions_.touched.insert(actor);
}

void References::free_unheld() {
  while (!maybe_unheld_.empty()) {
    const auto entry = things_.find(maybe_unheld_.back());
    maybe_unheld_.pop_back();
    if (entry == things_.end() || entry->second.holders > 0) continue;
    Thing thing = std::move(things_.extract(entry).mapped());
    const std::string& id = thing.reference.id();
    for (const std::string& inner : thing.contents) release(inner);
    for (const std::string& process : thing.followers) {
      holders_.at(process).follows.erase(id);
      actions_.news[process].add_freed(id);
    }
    if (thing.reference.kind() == Reference::OBJECT &&
        --objects_by_scope_.at(thing.reference.scope()) == 0) {
      objects_by_scope_.erase(thing.reference.scope());
    }
    actions_.touched.insert(id);
    actions_.freed.push_back(std::move(thing.reference));
  }
}

References::Actions References::take_actions(bool is_tick) {
  const Handovers::Results results = handovers_.take_results();
  for (const auto& [process, await] : results.passed) actions_.news[process].add_passed(await);
  for (const std::string& process : results.settled) release_all(process);
  free_unheld();
  // While nothing is counted, batch fences by the tick: most workers end without holding a handle.
  if (things_.empty() && !is_tick && !is_recovering()) return std::exchange(actions_, {});
  for (const Handovers::Fence& fence : handovers_.take_fences(is_tick)) {
    if (fence.kind == proto::ReferenceReport::Await::ANSWERS) {
      actions_.news[fence.process].set_fence(fence.number);
      continue;
    }
    proto::Fence& order = actions_.fences.emplace_back();
    order.set_number(fence.number);
    order.set_worker(fence.process);
    order.mutable_callers()->Assign(fence.callers.begin(), fence.callers.end());
  }
  return std::exchange(actions_, {});
}

void References::recover(const proto::SavedReference& saved) {
  const std::string& id = saved.thing().id();
  if (things_.contains(id)) return;
  Thing& thing = things_[id];
  thing.reference = saved.thing();
  thing.is_counted = saved.is_counted();
  thing.contents.assign(saved.contents().begin(), saved.contents().end());
  if (saved.thing().kind() == Reference::OBJECT) ++objects_by_scope_[saved.thing().scope()];
  actions_.touched.insert(id);
}

void References::on_recovered(const std::set<std::string>& actors,
                              const std::set<std::string>& peers) {
  for (const auto& [id, thing] : things_) {
    for (const std::string& inner : thing.contents) ++things_.at(inner).holders;
    if (thing.is_counted) hold(Handovers::earlier_head, id);
  }
  handovers_.on_recovered(actors, peers);
}

bool References::is_counted(const std::string& id) const {
  const auto thing = things_.find(id);
  return thing != things_.end() && thing->second.is_counted;
}

References::Handles References::objects_inside(const Handles& things) const {
  Handles found;
  std::set<std::string> seen;
  std::vector<std::string> unopened;
  for (const Reference& thing : things) {
    if (seen.insert(thing.id()).second) unopened.push_back(thing.id());
  }
  while (!unopened.empty()) {
    const auto outer = things_.find(unopened.back());
    unopened.pop_back();
    if (outer == things_.end()) continue;
    for (const std::string& id : outer->second.contents) {
      const Reference& inner = things_.at(id).reference;
      if (inner.kind() != Reference::OBJECT || !seen.insert(id).second) continue;
      *found.Add() = inner;
      unopened.push_back(id);
    }
  }
  return found;
}

std::size_t References::count_holds() const {
  std::size_t count = 0;
  for (const auto& [id, thing] : things_) count += thing.holders + thing.followers.size();
  return count;
}

std::optional<proto::SavedReference> References::saved(const std::string& id) const {
  const auto thing = things_.find(id);
  if (thing == things_.end()) return std::nullopt;
  proto::SavedReference row;
  *row.mutable_thing() = thing->second.reference;
  row.mutable_contents()->Assign(thing->second.contents.begin(), thing->second.contents.end());
  row.set_is_counted(thing->second.is_counted);
  return row;
}

std::vector<std::string> References::ids() const {
  std::vector<std::string> ids;
  ids.reserve(things_.size());
  for (const auto& [id, thing] : things_) ids.push_back(id);
  return ids;
}

}  // namespace tuned::runtime
