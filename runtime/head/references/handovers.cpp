#include "runtime/head/references/handovers.hpp"

#include <algorithm>

namespace tuned::runtime {

using Await = proto::ReferenceReport::Await;

Handovers::Process* Handovers::enrol(const std::string& name) {
  if (Process* known = find(name)) return known;
  if (!is_alive_(name)) return nullptr;
  const Fences none{.passed = first_fence_ - 1, .sent = first_fence_ - 1};
  return &(processes_[name] = {.calls = none, .answers = none});
}

void Handovers::on_introduced(const std::string& caller, const std::string& worker) {
  Process* from = enrol(caller);
  Process* to = enrol(worker);
  if (from == nullptr || to == nullptr) return;
  from->callees.insert(worker);
  to->callers.insert(caller);
}

bool Handovers::expects(const proto::Stamp& stamp) {
  const Process* process = stamp.process().empty() ? nullptr : enrol(stamp.process());
  return process != nullptr && process->report < stamp.report();
}

bool Handovers::on_report(const std::string& name, const proto::ReferenceReport& report) {
  Process* process = name.empty() ? nullptr : enrol(name);
  if (process == nullptr || process->loss || report.number() <= process->report) return false;
  process->report = report.number();
  if (report.fence() == process->answers.sent) process->answers.report = report.number();
  if (report.is_whole()) {
    for (const auto& [await, id] : std::exchange(process->awaits, {})) remove(id);
  }
  for (const Await& asked : report.awaits()) await(name, asked);
  if (report.is_last()) keep_callees(name, {report.callees().begin(), report.callees().end()});
  on_progress(name);
  return true;
}

void Handovers::await(const std::string& asker, const Await& await) {
  const std::string& name = await.stamp().process();
  if (!processes_.at(asker).awaits.emplace(await.id(), last_wait_ + 1).second) return;
  const WaitId id = ++last_wait_;
  waits_[id] = {.asker = asker, .await = await.id()};
  const Process* process = name.empty() ? nullptr : enrol(name);
  if (process != nullptr && process->loss) {
    require(id, {name, await.kind()}, 0);
  } else if (process != nullptr && await.kind() != Await::REPORT) {
    require(id, {name, await.kind()}, want_fence(name, await.kind(), asker));
  } else if (process != nullptr && process->report < await.stamp().report()) {
    require(id, {name, Await::REPORT}, await.stamp().report());
  }
  finish_if_met(id);
}

void Handovers::keep_callees(const std::string& name, const std::set<std::string>& kept) {
  std::erase_if(processes_.at(name).callees, [&](const std::string& callee) {
    if (kept.contains(callee)) return false;
    processes_.at(callee).callers.erase(name);
    return true;
  });
}

void Handovers::on_fence_passed(const proto::Fence& fence) {
  Process* process = find(fence.worker());
  if (process == nullptr || fence.number() != process->calls.sent) return;
  process->calls.report = fence.report();
  on_progress(fence.worker());
}

std::uint64_t Handovers::want_fence(const std::string& name, Kind kind, const std::string& caller) {
  Process& process = processes_.at(name);
  Fences& fences = kind == Await::CALLS ? process.calls : process.answers;
  fences.is_next_wanted = true;
  if (kind == Await::CALLS) fences.next_callers.insert(caller);
  if (fences.passed == fences.sent) due_.emplace(name, kind);
  return fences.sent + 1;
}

std::vector<Handovers::Fence> Handovers::take_fences(bool again) {
  std::set<Condition> chosen = again ? unanswered_ : std::set<Condition>();
  for (const auto& [name, kind] : std::exchange(due_, {})) {
    Process& process = processes_.at(name);
    Fences& fences = kind == Await::CALLS ? process.calls : process.answers;
    fences = {.passed = fences.passed,
              .sent = fences.sent + 1,
              .callers = std::move(fences.next_callers)};
    unanswered_.emplace(name, kind);
    chosen.emplace(name, kind);
  }
  std::vector<Fence> taken;
  for (const auto& [name, kind] : chosen) {
    const Process& process = processes_.at(name);
    const Fences& fences = kind == Await::CALLS ? process.calls : process.answers;
    taken.push_back({name, kind, fences.sent, callers_to_name(process, fences.callers)});
  }
  return taken;
}

std::set<std::string> Handovers::callers_to_name(const Process& worker,
                                                 const std::set<std::string>& fenced) const {
  if (!fenced.contains(earlier_head)) return fenced;
  // The journal does not name the senders that the earlier head had lost.
  std::set<std::string> spared{earlier_head};
  for (const std::string& name : worker.callers) {
    if (!fenced.contains(name) && !processes_.at(name).loss) spared.insert(name);
  }
  return spared;
}

void Handovers::require(WaitId id, const Condition& condition, std::uint64_t number) {
  std::uint64_t& needed = waits_.at(id).conditions[condition];
  needed = std::max(needed, number);
  processes_.at(condition.first).waiters.insert(id);
}

/// Keeps the holds of `lost` until `condition` reaches `number`, or else passes a new fence.
void Handovers::require_for_loss(const std::string& lost, const Condition& condition,
                                 std::optional<std::uint64_t> number) {
  const WaitId id = processes_.at(lost).loss.value();
  if (const std::optional<WaitId> other = processes_.at(condition.first).loss) {
    return merge(id, *other);
  }
  require(id, condition, number ? *number : want_fence(condition.first, condition.second, lost));
}

void Handovers::fence_partners(const std::string& lost, const Process& of) {
  for (const std::string& callee : of.callees) {
    require_for_loss(lost, {callee, Await::CALLS}, {});
  }
  for (const std::string& caller : of.callers) {
    require_for_loss(lost, {caller, Await::ANSWERS}, {});
  }
}

void Handovers::on_lost(const std::string& name) {
  Process* process = find(name);
  if (process == nullptr || process->loss) return;
  // During recovery the head does not know every link, so fence all recovered processes.
  const bool may_know_anyone = process->was_recovered && is_recovering();
  waits_[++last_wait_].lost.push_back(name);
  process->loss = last_wait_;
  for (const Kind kind : {Await::CALLS, Await::ANSWERS}) {
    due_.erase({name, kind});
    unanswered_.erase({name, kind});
  }
  for (const WaitId id : std::set(process->waiters)) {
    Wait& wait = waits_.at(id);
    if (wait.lost.empty()) continue;
    for (const Kind kind : {Await::REPORT, Await::CALLS, Await::ANSWERS}) {
      wait.conditions.erase({name, kind});
    }
    process->waiters.erase(id);
    merge(id, process->loss.value());
  }
  for (const auto& [await, id] : std::exchange(process->awaits, {})) {
    const Wait own = remove(id);
    for (const auto& [condition, number] : own.conditions)
      require_for_loss(name, condition, number);
  }
  fence_partners(name, *process);
  if (may_know_anyone) {
    merge(processes_.at(earlier_head).loss.value(), process->loss.value());
    fence_partners(name, processes_.at(earlier_head));
  }
  finish_if_met(process->loss.value());
}

void Handovers::on_recovered(const std::set<std::string>& actors,
                             const std::set<std::string>& peers) {
  Process& head = processes_[earlier_head];
  const auto add = [this](const std::string& name, std::set<std::string>& partners) {
    Process* process = enrol(name);
    if (process == nullptr) return;
    process->was_recovered = true;
    partners.insert(name);
  };
  for (const std::string& name : actors) add(name, head.callees);
  for (const std::string& name : peers) add(name, head.callers);
  on_lost(earlier_head);
}

bool Handovers::is_recovering() const {
  const auto head = processes_.find(earlier_head);
  return head != processes_.end() &&
         std::ranges::any_of(head->second.callers, [this](const std::string& name) {
           const Process& process = processes_.at(name);
           return process.report == 0 && !process.loss;
         });
}

void Handovers::merge(WaitId first, WaitId second) {
  if (first == second) return;
  const auto size = [this](WaitId id) {
    return waits_.at(id).conditions.size() + waits_.at(id).lost.size();
  };
  if (size(first) < size(second)) std::swap(first, second);
  const Wait absorbed = remove(second);
  for (const auto& [condition, number] : absorbed.conditions) require(first, condition, number);
  for (const std::string& name : absorbed.lost) {
    processes_.at(name).loss = first;
    waits_.at(first).lost.push_back(name);
  }
}

Handovers::Wait Handovers::remove(WaitId id) {
  Wait wait = std::move(waits_.extract(id).mapped());
  for (const auto& [condition, number] : wait.conditions) {
    processes_.at(condition.first).waiters.erase(id);
  }
  return wait;
}

void Handovers::on_progress(const std::string& name) {
  Process& process = processes_.at(name);
  if (process.loss) return;
  for (const Kind kind : {Await::CALLS, Await::ANSWERS}) {
    Fences& fences = kind == Await::CALLS ? process.calls : process.answers;
    if (!fences.report || *fences.report > process.report) continue;
    fences.passed = fences.sent;
    unanswered_.erase({name, kind});
    if (fences.is_next_wanted) due_.emplace(name, kind);
  }
  const std::map<Kind, std::uint64_t> reached{{Await::REPORT, process.report},
                                              {Await::CALLS, process.calls.passed},
                                              {Await::ANSWERS, process.answers.passed}};
  for (const WaitId id : std::set(process.waiters)) {
    auto& conditions = waits_.at(id).conditions;
    bool waits_on = false;
    for (const auto& [kind, number] : reached) {
      const auto condition = conditions.find({name, kind});
      if (condition == conditions.end()) continue;
      if (condition->second > number) {
        waits_on = true;
      } else {
        conditions.erase(condition);
      }
    }
    if (!waits_on) process.waiters.erase(id);
    finish_if_met(id);
  }
}

void Handovers::finish_if_met(WaitId id) {
  if (!waits_.at(id).conditions.empty()) return;
  const Wait wait = remove(id);
  for (const std::string& name : wait.lost) settle(name);
  if (!wait.lost.empty()) return;
  processes_.at(wait.asker).awaits.erase(wait.await);
  results_.passed.emplace_back(wait.asker, wait.await);
}

void Handovers::settle(const std::string& name) {
  const Process process = std::move(processes_.extract(name).mapped());
  const auto unlink = [&](const std::string& other) {
    if (Process* partner = find(other)) {
      partner->callers.erase(name);
      partner->callees.erase(name);
    }
  };
  std::ranges::for_each(process.callers, unlink);
  std::ranges::for_each(process.callees, unlink);
  unlink(earlier_head);
  for (const WaitId id : process.waiters) {  // Only live processes' awaits, of one condition each.
    waits_.at(id).conditions.clear();
    finish_if_met(id);
  }
  results_.settled.push_back(name);
}

}  // namespace tuned::runtime
