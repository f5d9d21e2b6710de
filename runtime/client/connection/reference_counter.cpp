#include "runtime/client/connection/reference_counter.hpp"

#include <algorithm>

#include "runtime/client/connection/outcome.hpp"
#include "runtime/client/connection/worker_link.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned {
namespace runtime {
namespace {

using Clock = net::Loop::Clock;
using detail::Hold;
using detail::Holds;

// Long enough that a handle which lives only for one quick call is never reported.
constexpr std::chrono::milliseconds report_delay{1};
// The head needs to know of an object that was never sent only if its maker crashes.
constexpr std::chrono::milliseconds unsent_object_delay{100};
// Answers that came together with a fence are read by then.
constexpr std::chrono::milliseconds fence_delay{20};

}  // namespace

void ReferenceCounter::start(std::string process,
                             std::function<void(const std::string& id)> on_freed) {
  counts_ = ReferenceCounts(std::move(process));
  on_freed_ = std::move(on_freed);
  connection_.head().subscribe(
      HeadLink::references,
      {.on_message = [this](const proto::FromHead& message) { on_news(message.references()); },
       .on_lost = [](const Error& /*error*/) {},
       .on_back = [this] { send([this] { return counts_.restate(); }); }});
}

template <class Change>
void ReferenceCounter::change(const Change& work) {
  const std::lock_guard lock(mutex_);
  work();
  is_known_ = counts_.is_known();
  if (counts_.has_changes()) send_within(report_delay);
}

void ReferenceCounter::send_within(Clock::duration delay) {
  const Clock::time_point due = Clock::now() + delay;
  if (due >= due_) return;
  due_ = due;
  connection_.loop().post([this, delay, due] {
    connection_.loop().after(delay, [this, due] {
      if (const std::lock_guard lock(mutex_); due_ != due) return;
      send_changes();
    });
  });
}

void ReferenceCounter::send(
    const std::function<std::optional<proto::ReferenceReport>()>& make_report) {
  const detail::Connection::Lock in_order = connection_.lock();
  if (connection_.head().is_away()) return;  // restate() resends all once the head is back.
  std::unique_lock lock(mutex_);
  due_ = Clock::time_point::max();
  std::optional<proto::ReferenceReport> report = make_report();
  if (!report) return;
  sent_at_ = Clock::now();
  lock.unlock();
  proto::ToHead message;
  *message.mutable_references() = std::move(*report);
  connection_.head().tell(message);
}

void ReferenceCounter::send_changes() {
  send([this] { return counts_.report(); });
}

std::shared_ptr<const Hold> ReferenceCounter::hold(proto::Reference thing) {
  change([&] { counts_.add(thing); });
  return std::make_shared<const Hold>(*this, std::move(thing));
}

Holds ReferenceCounter::hold(const HandleList& things) {
  Holds holds;
  for (const proto::Reference& thing : things) holds.push_back(hold(thing));
  return holds;
}

std::shared_ptr<const Hold> ReferenceCounter::make(proto::Reference object, const Holds& contents) {
  std::vector<proto::Reference> inner;
  for (const auto& held : contents) inner.push_back(held->thing());
  detail::Connection::Lock in_order = connection_.lock();
  std::unique_lock lock(mutex_);
  counts_.add_made(object, std::move(inner));
  is_known_ = false;
  const bool can_wait = contents.empty() && Clock::now() - sent_at_ < unsent_object_delay;
  if (can_wait) send_within(unsent_object_delay);
  proto::ToHead message;
  if (!contents.empty()) *message.mutable_references() = counts_.report().value();
  lock.unlock();

  auto made = std::make_shared<const Hold>(*this, std::move(object));
  if (contents.empty()) {
    if (!can_wait) send_changes();
    return made;
  }
  // Waits for the head: after a crash here, nobody could tell it which handles the object holds.
  const auto outcome = std::make_shared<detail::Outcome>(connection_, std::weak_ptr<Source>());
  connection_.head().request(std::move(message), [outcome](const proto::Reply& reply) {
    reply.has_failure() ? outcome->fail(from_proto(reply.failure())) : outcome->succeed({});
  });
  in_order.unlock();
  detail::await(*outcome, {});
  return made;
}

void ReferenceCounter::announce(const Hold& hold) {
  if (const std::lock_guard lock(mutex_); !counts_.insist(hold.thing().id())) return;
  send_changes();
}

void ReferenceCounter::follow(const proto::Reference& object) {
  change([&] { counts_.follow(object); });
}

void ReferenceCounter::unfollow(const std::string& id) {
  change([&] { counts_.unfollow(id); });
}

std::uint64_t ReferenceCounter::stamp() {
  std::uint64_t report = 0;
  if (!is_known_) change([&] { report = counts_.stamp(); });
  return report;
}

void ReferenceCounter::hand_over(const Holds& holds, const std::string& process, Kind kind,
                                 std::uint64_t report) {
  change([&] {
    for (const auto& held : holds) counts_.hand_over(held->thing(), process, kind, report);
  });
}

void ReferenceCounter::leave() {
  const detail::Connection::Lock lock = connection_.lock();
  std::set<std::string> callees;
  for (const auto& [worker, link] : connection_.tables().workers) {
    if (link->has_handles_under_way()) callees.insert(worker);
  }
  send([&] { return counts_.last_report(std::move(callees)); });
}

void ReferenceCounter::on_news(const proto::ReferenceNews& news) {
  {
    const std::lock_guard lock(mutex_);
    counts_.on_news(news);
    is_known_ = counts_.is_known();
  }
  if (!news.passed().empty()) send_changes();
  for (const std::string& id : news.freed()) on_freed_(id);
  if (news.fence() != 0) pass_fence(news.fence());
}

/// Passes the fence once the last answers of ended workers are read. Their links close soon.
void ReferenceCounter::pass_fence(std::uint64_t number) {
  connection_.loop().post([this, number] {
    connection_.loop().after(fence_delay, [this, number] {
      const detail::Connection::Lock lock = connection_.lock();
      const auto is_ending = [](const auto& entry) { return entry.second->awaits_last_answers(); };
      if (std::ranges::any_of(connection_.tables().workers, is_ending)) return pass_fence(number);
      change([&] { counts_.pass_fence(number); });
    });
  });
}

void list_handles(const Holds& holds, HandleList& list) {
  for (const auto& held : holds) *list.Add() = held->thing();
}

}  // namespace runtime

detail::Hold::~Hold() {
  if (counter_.connection_.is_inherited()) return;
  counter_.change([this] { counter_.counts_.remove(thing_.id()); });
}

}  // namespace tuned
