#include "runtime/client/connection/cpu_loan.hpp"

#include <unistd.h>

#include "runtime/base/new_calls.hpp"
#include "runtime/client/connection/connection.hpp"

namespace tuned::runtime {
namespace {

/// The head schedules what fits as soon as it hears of a loan, so a longer one gains little.
constexpr std::chrono::milliseconds brief_loan{50};

void tell_waits(detail::Connection& connection) {
  const std::multiset<std::string>& waits = connection.tables().waits;
  proto::ToHead message;
  message.mutable_waiting()->set_waiting(!waits.empty());
  message.mutable_waiting()->mutable_actors()->Assign(waits.begin(), waits.end());
  for (const auto& [lending, awaited] : connection.tables().blocked) {
    *message.mutable_waiting()->add_blocked() = awaited;
  }
  connection.head().tell(message);
}

}  // namespace

CpuLoan::CpuLoan(detail::Connection& connection, std::string actor)
    : connection_(connection), actor_(std::move(actor)) {
  if (connection_.worker() == nullptr) return;
  const detail::Connection::Lock lock = connection_.lock();
  auto& waits = connection_.tables().waits;
  waits.insert(actor_);
  // A brief loan left from an earlier task does not count: the head has already ended it.
  if (waits.count(actor_) <= 1 + connection_.tables().polled.count(actor_)) tell_waits(connection_);
}

CpuLoan::~CpuLoan() {
  if (connection_.worker() == nullptr) return;
  const detail::Connection::Lock lock = connection_.lock();
  auto& waits = connection_.tables().waits;
  waits.erase(waits.find(actor_));
  if (connection_.tables().blocked.erase(this) > 0 || !waits.contains(actor_)) {
    tell_waits(connection_);
  }
}

void CpuLoan::block(proto::Blocked awaited) const {
  if (connection_.worker() == nullptr) return;
  awaited.set_is_main_thread(new_call::thread_id() == ::getpid());
  const detail::Connection::Lock lock = connection_.lock();
  connection_.tables().blocked[this] = std::move(awaited);
  tell_waits(connection_);
}

void CpuLoan::lend_briefly(detail::Connection& connection, const std::string& actor) {
  if (!connection.tables().polled.insert(actor).second) return;
  const auto end = [&connection, actor, loan = std::make_shared<CpuLoan>(connection, actor)] {
    const detail::Connection::Lock lock = connection.lock();
    connection.tables().polled.erase(actor);
  };
  net::Loop& loop = connection.loop();
  loop.post([&loop, end] { loop.after(brief_loan, end); });
}

}  // namespace tuned::runtime
