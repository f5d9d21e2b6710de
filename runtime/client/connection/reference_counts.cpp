#include "runtime/client/connection/reference_counts.hpp"

#include <algorithm>

namespace tuned::runtime {

using proto::Reference;
using proto::ReferenceReport;

bool is_fenced(const proto::Fence& fence, const std::string& caller) {
  const auto lists = [&fence](const std::string& name) {
    return std::ranges::find(fence.callers(), name) != fence.callers().end();
  };
  return caller.empty() || lists(caller) != lists("");
}

ReferenceCounts::Entry& ReferenceCounts::entry_for(const Reference& thing) {
  const auto [entry, is_new] = entries_.try_emplace(thing.id());
  if (is_new) entry->second.thing = thing;
  return entry->second;
}

void ReferenceCounts::note_change(const std::string& id) {
  const auto found = entries_.find(id);
  const Entry& entry = found->second;
  if (entry.is_insisted || entry.is_told_held != (entry.holds > 0) ||
      entry.is_told_followed != entry.is_followed) {
    changed_.insert(id);
    return;
  }
  changed_.erase(id);
  if (entry.holds == 0 && !entry.is_followed) entries_.erase(found);
}

void ReferenceCounts::add(const Reference& thing) {
  Entry& entry = entry_for(thing);
  if (++entry.holds > 1) return;
  if (!entry.is_told_held) ++untold_;
  note_change(thing.id());
}

void ReferenceCounts::remove(const std::string& id) {
  Entry& entry = entries_.at(id);
  if (--entry.holds > 0) return;
  if (!entry.is_told_held) --untold_;
  note_change(id);
}

void ReferenceCounts::add_made(Reference& object, std::vector<Reference> contents) {
  object.mutable_made()->set_process(process_);
  object.mutable_made()->set_report(last_report_ + 1);
  add(object);
  entries_.at(object.id()).contents = std::move(contents);
}

bool ReferenceCounts::insist(const std::string& id) {
  Entry& entry = entries_.at(id);
  if (entry.is_told_held) return false;
  entry.is_insisted = true;
  return true;
}

void ReferenceCounts::follow(const Reference& thing) {
  entry_for(thing).is_followed = true;
  note_change(thing.id());
}

void ReferenceCounts::unfollow(const std::string& id) {
  const auto entry = entries_.find(id);
  if (entry == entries_.end()) return;
  entry->second.is_followed = false;
  note_change(id);
}

std::uint64_t ReferenceCounts::stamp() {
  if (untold_ == 0) return last_hold_ > taken_ ? last_hold_ : 0;
  is_owed_ = true;
  return last_report_ + 1;
}

void ReferenceCounts::hand_over(const Reference& thing, const std::string& process,
                                Await::Kind kind, std::uint64_t report) {
  Handover& handover = handovers_[{process, kind}];
  handover.next.report = std::max(handover.next.report, report);
  if (handover.next.things.insert(thing.id()).second) add(thing);
  is_owed_ = is_owed_ || handover.await == 0;
}

void ReferenceCounts::on_news(const proto::ReferenceNews& news) {
  taken_ = std::max(taken_, news.taken());
  for (const std::uint64_t await : news.passed()) {
    const auto entry = std::ranges::find_if(
        handovers_, [await](const auto& listed) { return listed.second.await == await; });
    if (entry == handovers_.end()) continue;
    Handover& handover = entry->second;
    for (const std::string& id : std::exchange(handover.awaited, {}).things) remove(id);
    handover.await = 0;
    if (handover.next.things.empty()) {
      handovers_.erase(entry);
    } else {
      is_owed_ = true;
    }
  }
  for (const std::string& id : news.freed()) {
    const auto entry = entries_.find(id);
    if (entry == entries_.end()) continue;
    entry->second.is_told_followed = false;
    unfollow(id);
  }
}

void ReferenceCounts::pass_fence(std::uint64_t number) {
  fence_ = number;
  is_owed_ = true;
}

ReferenceReport ReferenceCounts::make_report(bool is_whole) {
  ReferenceReport report;
  report.set_number(++last_report_);
  report.set_is_whole(is_whole);
  report.set_fence(fence_);
  is_owed_ = false;
  if (std::exchange(untold_, 0) > 0) last_hold_ = last_report_;
  if (is_whole) {
    for (const auto& [id, entry] : entries_) changed_.insert(id);
  }
  for (const std::string& id : std::exchange(changed_, {})) {
    Entry& entry = entries_.at(id);
    ReferenceReport::Change& change = *report.add_changes();
    *change.mutable_thing() = entry.thing;
    change.set_is_held(entry.holds > 0);
    change.set_is_followed(entry.is_followed);
    if (is_whole || !entry.is_told_held) {
      change.mutable_contents()->Assign(entry.contents.begin(), entry.contents.end());
    }
    entry.is_told_held = entry.holds > 0;
    entry.is_told_followed = entry.is_followed;
    entry.is_insisted = false;
    note_change(id);
  }
  for (auto& [receiver, handover] : handovers_) {
    if (handover.await == 0) {
      handover = {.await = ++last_await_, .awaited = std::move(handover.next), .next = {}};
    } else if (!is_whole) {
      continue;
    }
    Await& await = *report.add_awaits();
    await.set_id(handover.await);
    await.set_kind(receiver.second);
    await.mutable_stamp()->set_process(receiver.first);
    await.mutable_stamp()->set_report(handover.awaited.report);
  }
  return report;
}

std::optional<ReferenceReport> ReferenceCounts::report() {
  return has_changes() ? std::optional(make_report(false)) : std::nullopt;
}

std::optional<ReferenceReport> ReferenceCounts::restate() {
  return last_report_ > 0 || has_changes() ? std::optional(make_report(true)) : std::nullopt;
}

std::optional<ReferenceReport> ReferenceCounts::last_report(std::set<std::string> callees) {
  if (last_report_ == 0 && !has_changes()) return std::nullopt;
  for (const auto& [receiver, handover] : handovers_) callees.insert(receiver.first);
  ReferenceReport report = make_report(false);
  report.set_is_last(true);
  report.mutable_callees()->Assign(callees.begin(), callees.end());
  return report;
}

}  // namespace tuned::runtime
