#include "tests/system/simulation/holder.hpp"

#include <algorithm>

#include "tests/system/simulation/node.hpp"

namespace tuned::simulation {

Holder::~Holder() {
  for (const auto& [actor, callee] : callees_) {
    if (!callee.link) continue;
    callee.link->is_closed = true;
    callee.link->answers.clear();
  }
}

void Holder::send_report(std::optional<proto::ReferenceReport> report) {
  if (!report) return;
  proto::ToHead message;
  *message.mutable_references() = std::move(*report);
  tell(std::move(message));
}

void Holder::on_back() { send_report(counts_.restate()); }

void Holder::on_news(const proto::ReferenceNews& news) {
  counts_.on_news(news);
  if (news.fence() != 0) fence_ = news.fence();
  if (!news.passed().empty()) world().count("a loan of a handle ends");
}

bool Holder::keep_up() {
  bool awaits_last_answers = false;
  for (auto& [actor, callee] : callees_) {
    if (!callee.link) continue;
    if (!callee.link->answers.empty() && world().one_in(2)) read_answer(callee);
    if (world().worker(callee.worker) != nullptr) continue;
    if (callee.link->answers.empty()) close(callee);
    awaits_last_answers = awaits_last_answers || callee.link;
  }
  if (fence_ != 0 && !awaits_last_answers) counts_.pass_fence(std::exchange(fence_, 0));
  if (!is_away() && world().one_in(4)) send_report(counts_.report());
  // A head that has lost the job in a power cut takes no report. A real put() has its reply anyway.
  const bool has_lost_job =
      is_excused() && !world().journal().contains({runtime::Entry::scope, job()});
  awaits_head_ = awaits_head_ && !counts_.is_known() && !has_lost_job;
  return !awaits_head_;
}

void Holder::watch(const std::string& actor) {
  adopt(actor);
  proto::ToHead message;
  message.set_watch_actor(actor);
  tell(message);
}

void Holder::on_state(const proto::FromHead& message) {
  const proto::ActorState& state = message.actor_state();
  if (!state.has_started()) return;
  Callee& callee = callees_[state.id()];
  if (callee.worker == state.started().id()) return;
  close(callee);
  callee.worker = state.started().id();
  dial(callee);
}

void Holder::dial(Callee& callee) {
  Worker* worker = world().worker(callee.worker);
  if (worker == nullptr) return;
  callee.link = std::make_shared<DirectLink>(DirectLink{.caller = counts_.process()});
  if (world().one_in(2)) callee.link->backlog_rounds = world().below(4 * rounds_a_second);
  worker->links.push_back(callee.link);
}

void Holder::close(Callee& callee) {
  const std::shared_ptr<DirectLink> link = std::exchange(callee.link, {});
  if (!link) return;
  link->is_closed = true;
  link->answers.clear();
  for (const auto& [call, loan] : std::exchange(callee.loans, {})) {
    end_loan(loan, callee.worker, Kind::CALLS);
  }
}

void Holder::cut_one() {
  if (callees_.empty()) return;
  Callee& callee =
      std::next(callees_.begin(), world().below(static_cast<int>(callees_.size())))->second;
  close(callee);
  dial(callee);
}

void Holder::keep(const Handle& handle) {
  counts_.add(handle->reference);
  handles_.push_back(handle);
}

void Holder::put(Node& node) {
  Object object;
  object.reference.set_id(world().new_id());
  object.reference.set_scope(job());
  std::vector<proto::Reference> contents;
  if (!handles_.empty() && world().one_in(3)) {
    contents.push_back(
        object.contents.emplace_back(handles_.at(world().index(handles_.size())))->reference);
    share(contents.front().id());
    awaits_head_ = true;
  }
  counts_.add_made(object.reference, std::move(contents));
  node.store(object.reference);
  unsent_[object.reference.id()] = node.life();
  const Handle& handle = handles_.emplace_back(std::make_shared<const Object>(std::move(object)));
  world().objects()[handle->reference.id()] = handle;
}

void Holder::drop_one() {
  if (handles_.empty()) return;
  std::swap(handles_.at(world().index(handles_.size())), handles_.back());
  const Handle dropped = std::move(handles_.back());
  handles_.pop_back();
  if (!dropped->contents.empty() && world().one_in(2)) keep(dropped->contents.front());
  const std::string& id = dropped->reference.id();
  counts_.remove(id);
  const auto unsent = unsent_.extract(id);
  if (unsent && world().nodes().contains(unsent.mapped())) {
    world().nodes().at(unsent.mapped())->drop(id);
  }
}

void Holder::share(const std::string& id) {
  if (unsent_.erase(id) > 0 && counts_.insist(id) && !is_away()) send_report(counts_.report());
}

void Holder::drop_all() {
  while (!handles_.empty()) drop_one();
}

std::vector<Handle> Holder::lend(std::vector<proto::Reference>& loan) {
  std::vector<Handle> lent;
  for (int count = handles_.empty() ? 0 : world().below(3); count > 0; --count) {
    const Handle& handle = lent.emplace_back(handles_.at(world().index(handles_.size())));
    counts_.add(loan.emplace_back(handle->reference));
    share(handle->reference.id());
  }
  return lent;
}

void Holder::end_loan(const std::vector<proto::Reference>& loan, const std::string& receiver,
                      Kind::Kind kind, std::uint64_t report) {
  for (const proto::Reference& thing : loan) {
    if (kind != Kind::REPORT || report != 0) counts_.hand_over(thing, receiver, kind, report);
    counts_.remove(thing.id());
  }
}

void Holder::call_one(bool needs_task) {
  if (callees_.empty()) return;
  Callee& callee =
      std::next(callees_.begin(), world().below(static_cast<int>(callees_.size())))->second;
  if (!callee.link) return;
  const std::uint64_t id = ++last_call_;
  callee.link->calls.push_back(
      {.id = id, .handles = lend(callee.loans[id]), .needs_task = needs_task});
}

void Holder::read_answer(Callee& callee) {
  const DirectLink::Message answer = std::move(callee.link->answers.front());
  callee.link->answers.pop_front();
  end_loan(callee.loans.extract(answer.id).mapped(), callee.worker, Kind::REPORT, answer.report);
  for (const Handle& handle : answer.handles) keep(handle);
  callee.link->calls.push_back({.id = answer.id, .report = counts_.stamp(), .is_receipt = true});
}

bool Holder::has_open_calls() const {
  return std::ranges::any_of(callees_,
                             [](const auto& entry) { return !entry.second.loans.empty(); });
}

void Holder::report_last() {
  handles_.clear();  // As a program's variables, which outlast its connection, and so are counted.
  std::set<std::string> workers;
  for (auto& [actor, callee] : callees_) {
    if (!callee.loans.empty()) workers.insert(callee.worker);
    if (!callee.link) continue;
    callee.link->is_closed = true;
    std::exchange(callee.link, {})->answers.clear();
  }
  if (!is_away()) send_report(counts_.last_report(std::move(workers)));
}

}  // namespace tuned::simulation
