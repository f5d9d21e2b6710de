#include "runtime/client/connection/handle_exchange.hpp"

#include <algorithm>

#include "runtime/client/connection/connection.hpp"

namespace tuned::runtime {
namespace {

using Await = proto::ReferenceReport::Await;

// A link that was dialled during a long call takes a few turns to be accepted and read.
constexpr int silent_turns_to_pass = 8;
constexpr std::chrono::milliseconds turn_period{10};
// The link of a caller that has ended closes after its last call, unless its host has vanished.
constexpr std::chrono::seconds silence_of_an_open_link{5};

}  // namespace

bool HandleExchange::is_fenced(const Caller& caller) const {
  return runtime::is_fenced(fence_, caller.name);
}

void HandleExchange::restart_silence() {
  silent_turns_ = 0;
  silent_since_ = Clock::now();
}

void HandleExchange::on_link(const net::Link& link) {
  const std::lock_guard lock(mutex_);
  callers_[&link];
}

bool HandleExchange::take(const net::Link& link, const proto::Call& call) {
  const bool is_own = call.kind() == proto::Call::HANDLES_TAKEN;
  if (!is_own && !has_fence_) return false;
  std::unique_lock lock(mutex_);
  Caller& caller = callers_[&link];
  if (!call.caller().empty()) caller.name = call.caller();
  if (has_fence_ && is_fenced(caller)) restart_silence();
  if (!is_own || caller.loans.erase(call.id()) == 0) return is_own;
  const detail::Holds holds = std::move(loans_.extract(call.id()).mapped());
  const std::string name = caller.name;
  lock.unlock();
  if (call.report() != 0) {
    detail::or_own(nullptr).references().hand_over(holds, name, Await::REPORT, call.report());
  }
  return true;
}

void HandleExchange::on_closed(const net::Link& link) {
  std::unique_lock lock(mutex_);
  const auto caller = callers_.extract(&link);
  if (!caller || caller.mapped().loans.empty()) return;
  detail::Holds holds;
  for (const std::uint64_t loan : caller.mapped().loans) {
    const auto lent = loans_.extract(loan);
    holds.insert(holds.end(), lent.mapped().begin(), lent.mapped().end());
  }
  lock.unlock();
  detail::or_own(nullptr).references().hand_over(holds, caller.mapped().name, Await::ANSWERS);
}

void HandleExchange::complete(proto::Answer& answer, detail::Holds holds) {
  if (ReferenceCounter* counter = counter_) answer.set_report(counter->stamp());
  if (holds.empty() || answer.has_failure()) return;
  list_handles(holds, *answer.mutable_handles());
  const std::lock_guard lock(mutex_);
  answer.set_loan(++last_loan_);
  loans_[last_loan_] = std::move(holds);
}

void HandleExchange::on_sending(const net::Link& link, const proto::Answer& answer) {
  const std::lock_guard lock(mutex_);
  if (const auto caller = callers_.find(&link); caller != callers_.end()) {
    caller->second.loans.insert(answer.loan());
  } else {
    loans_.erase(answer.loan());
  }
}

void HandleExchange::on_fence(const proto::Fence& fence) {
  const std::lock_guard lock(mutex_);
  if (fence.number() != fence_.number()) restart_silence();
  fence_ = fence;
  has_fence_ = true;
}

std::optional<std::chrono::steady_clock::duration> HandleExchange::patience() {
  return has_fence_ ? std::optional<Clock::duration>(turn_period) : std::nullopt;
}

std::optional<proto::Fence> HandleExchange::on_turn() {
  if (!has_fence_) return std::nullopt;
  std::unique_lock lock(mutex_);
  const bool has_open_link =
      std::ranges::any_of(callers_, [this](const auto& entry) { return is_fenced(entry.second); });
  const Clock::duration needed =
      has_open_link ? Clock::duration(silence_of_an_open_link) : silent_turns_to_pass * turn_period;
  if (++silent_turns_ < silent_turns_to_pass || Clock::now() - silent_since_ < needed) {
    return std::nullopt;
  }
  has_fence_ = false;
  proto::Fence passed;
  passed.set_number(fence_.number());
  lock.unlock();
  if (ReferenceCounter* counter = counter_) passed.set_report(counter->stamp());
  return passed;
}

}  // namespace tuned::runtime
