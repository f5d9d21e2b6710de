#include "runtime/client/channels/channel_handle.hpp"

#include <fmt/format.h>

#include <array>

#include "runtime/client/channels/channel_queue.hpp"
#include "runtime/client/connection/call_limit.hpp"
#include "runtime/client/connection/cpu_loan.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::detail {
namespace {

using proto::ChannelReply;
using proto::ChannelRequest;
using ChannelClock = std::chrono::steady_clock;

/// A caller that comes back sooner asks for credit or a batch.
constexpr std::chrono::microseconds longest_pause_in_a_stream{100};
constexpr std::uint32_t most_values_ahead = 512;
/// Others may have to wait so long for the room or the values that a grant keeps from them.
constexpr std::chrono::milliseconds grant_time{2};
/// How long past its limit a caller waits for the channel's process, which may be frozen.
constexpr std::chrono::seconds patience_with_a_channel{5};

std::uint32_t values_ahead(ChannelClock::time_point last_use) {
  return ChannelClock::now() - last_use < longest_pause_in_a_stream ? most_values_ahead : 0;
}

std::optional<ChannelClock::time_point> time_after(Limit limit) {
  if (!limit) return std::nullopt;
  const ChannelClock::time_point now = ChannelClock::now();
  if (*limit >= ChannelClock::time_point::max() - now) return std::nullopt;
  return now + std::max(*limit, Duration::zero());
}

ChannelRequest channel_request(ChannelRequest::Verb verb, std::uint64_t ticket) {
  ChannelRequest request;
  request.set_verb(verb);
  request.set_ticket(ticket);
  return request;
}

/// Whether `outcome` ends before that time, and before a stop is requested.
bool ends_in_time(Outcome& outcome, std::optional<ChannelClock::time_point> time,
                  const std::stop_token& stop) {
  const Limit limit = time ? Limit(*time - ChannelClock::now()) : std::nullopt;
  if (limit && *limit <= Duration::zero()) return outcome.has_ended();
  Outcome stopped(outcome.connection(), {});
  const std::stop_callback on_stop(stop, [&stopped] { stopped.succeed({}); });
  try {
    const std::array both{&outcome, &stopped};
    return await_any(std::span(both).first(stop.stop_possible() ? 2 : 1), limit) == 0;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::shared_ptr<ChannelHandle> ChannelHandle::open(Connection& connection, const std::string& id,
                                                   std::string label) {
  std::weak_ptr<ChannelHandle>& listed = connection.tables().channels[id];
  std::shared_ptr<ChannelHandle> handle = listed.lock();
  if (!handle) listed = handle = std::make_shared<ChannelHandle>(connection, id, std::move(label));
  return handle;
}

ChannelHandle::ChannelHandle(Connection& connection, const std::string& id, std::string label)
    : connection_(connection),
      actor_(runtime::ActorChannel::open(connection, id, std::move(label))) {
  // A channel never restarts after a crash, but only to move.
  actor_->follow([moves = moves_](runtime::ActorChannel::Event event, const Error* /*why*/) {
    if (event == runtime::ActorChannel::Event::restarting) ++*moves;
  });
}

ChannelHandle::~ChannelHandle() {
  if (connection_.is_inherited()) return;
  const Connection::Lock lock = connection_.lock();
  release(credit_);
  release(loan_);
  auto& channels = connection_.tables().channels;
  const auto listed = channels.find(actor_->actor());
  if (listed != channels.end() && listed->second.expired()) channels.erase(listed);
  std::exchange(actor_, {})->drop_handle();
}

void ChannelHandle::send(Encoded value, const WaitBound& bound) {
  runtime::check_arguments(value.bytes);
  const Deadline deadline{time_after(bound.limit), bound.stop};
  Connection::Lock lock = connection_.lock();
  if (deadline.stop.stop_requested()) give_up("room", deadline);
  // Handles stay with their sender until an answer says that the channel holds them.
  const bool suits_credit =
      value.holds.empty() && value.bytes.size() <= runtime::ChannelQueue::max_bytes_on_credit;
  if (suits_credit && credit_.is_usable()) {
    last_send_ = Clock::now();
    return use(lock, credit_, ChannelRequest::SEND_ON_CREDIT, std::move(value.bytes));
  }
  release(credit_);
  ChannelRequest request = channel_request(ChannelRequest::SEND, connection_.next_call_id());
  request.set_ahead(suits_credit ? values_ahead(last_send_) : 0);
  request.set_value(std::move(value.bytes));
  const ChannelReply reply = ask(lock, request, value.holds, deadline).reply;
  if (reply.status() == ChannelReply::WITHDRAWN) give_up("room", deadline);
  if (reply.status() == ChannelReply::CLOSED) {
    throw Error(ErrorCode::invalid_argument, "the value was not sent: the channel is closed.");
  }
  if (auto link = reply.credit() > 0 ? local_link() : nullptr) {
    release(credit_);  // Another thread's.
    credit_ = {request.ticket(), std::move(link), static_cast<int>(reply.credit())};
    release_later(credit_.ticket);
  }
  last_send_ = Clock::now();
}

std::optional<Delivered> ChannelHandle::receive(const WaitBound& bound) {
  const Deadline deadline{time_after(bound.limit), bound.stop};
  Connection::Lock lock = connection_.lock();
  if (deadline.stop.stop_requested()) give_up("a value", deadline);
  while (!loan_.is_usable()) {
    ChannelRequest request = channel_request(ChannelRequest::RECEIVE, connection_.next_call_id());
    request.set_ahead(values_ahead(last_receive_));
    Answered lent = ask(lock, request, {}, deadline);
    if (lent.reply.status() == ChannelReply::CLOSED) return std::nullopt;
    if (lent.reply.values().empty()) give_up("a value", deadline);
    Grant loan{request.ticket(), local_link(), lent.reply.values_size()};
    if (loan.link && loan.left > 1) {
      loan_ = std::move(loan);
      batch_ = std::move(lent);
      release_later(loan_.ticket);
      break;
    }
    Delivered value{std::move(*lent.reply.mutable_values(0)), std::move(lent.outcome)};
    if (loan.link) {
      last_receive_ = Clock::now();
      use(lock, loan, ChannelRequest::TAKE, {});
      return value;
    }
    // Over TCP a crash may swallow the message, and the value would be received twice.
    request.set_verb(ChannelRequest::TAKE);
    if (ask(lock, request, {}, deadline).reply.status() == ChannelReply::DONE) return value;
  }
  return take_from_batch(lock);
}

Delivered ChannelHandle::take_from_batch(Connection::Lock& lock) {
  const int next = batch_.reply.values_size() - loan_.left;
  Delivered value{std::move(*batch_.reply.mutable_values(next)), batch_.outcome};
  if (loan_.left == 1) batch_ = {};
  last_receive_ = Clock::now();
  use(lock, loan_, ChannelRequest::TAKE, {});
  return value;
}

void ChannelHandle::close() {
  Connection::Lock lock = connection_.lock();
  release(credit_);
  static_cast<void>(ask(lock, channel_request(ChannelRequest::CLOSE, 0), {}, {}));
}

ChannelHandle::Answered ChannelHandle::ask(Connection::Lock& lock, const ChannelRequest& request,
                                           const Holds& holds, const Deadline& deadline) {
  for (;;) {
    const int moves_before = *moves_;
    Answered answered{.outcome = actor_->call(0, {request.SerializeAsString(), holds}, 0)};
    await_answer(lock, *answered.outcome, request, deadline);
    try {
      if (runtime::parse(answered.outcome->value(), answered.reply)) return answered;
      throw Error(ErrorCode::failed, "the channel's answer cannot be read.");
    } catch (const Error& error) {
      if (error.code() != ErrorCode::outcome_unknown) throw;
      if (*moves_ != moves_before) continue;
      if (request.verb() != ChannelRequest::RECEIVE) throw;
      throw Error(ErrorCode::unavailable, error.what());  // It has taken nothing.
    }
  }
}

void ChannelHandle::await_answer(Connection::Lock& lock, Outcome& outcome,
                                 const ChannelRequest& request, const Deadline& deadline) {
  const auto follow_with = [&](Verb verb) {
    static_cast<void>(
        actor_->call(0, {channel_request(verb, request.ticket()).SerializeAsString()}, 0));
  };
  const auto ends = [&](const Deadline& until) {
    lock.unlock();
    const bool is_in_time = ends_in_time(outcome, until.time, until.stop);
    lock.lock();
    return is_in_time || outcome.has_ended();
  };
  if (ends(deadline)) return;
  // Only the channel can say whether the request was served, so the caller awaits its verdict.
  follow_with(ChannelRequest::WITHDRAW);
  if (ends({.time = time_after(patience_with_a_channel)})) return;
  const bool is_unsent = actor_->withdraw(outcome);
  follow_with(ChannelRequest::RELEASE);
  if (request.verb() == ChannelRequest::RECEIVE) give_up("a value", deadline);
  if (is_unsent) give_up("its process", deadline);
  throw Error(ErrorCode::outcome_unknown,
              fmt::format("{} does not answer, so it is unknown whether it has the value.",
                          actor_->label()));
}

void ChannelHandle::give_up(const char* awaited, const Deadline& deadline) {
  if (deadline.stop.stop_requested()) {
    throw Error(ErrorCode::cancelled,
                fmt::format("the wait for {} of {} was stopped.", awaited, actor_->label()));
  }
  // A worker that polls is in effect waiting.
  if (connection_.worker() != nullptr) runtime::CpuLoan::lend_briefly(connection_, actor_->actor());
  throw Error(ErrorCode::timed_out,
              fmt::format("the wait for {} of {} has timed out.", awaited, actor_->label()));
}

void ChannelHandle::use(Connection::Lock& lock, Grant& grant, Verb verb, std::string value) {
  tell(grant, verb, std::move(value));
  --grant.left;
  const std::shared_ptr<runtime::WorkerLink> link = grant.link;
  lock.unlock();
  link->drain(patience_with_a_channel);  // Once it is written, it outlives this process.
}

void ChannelHandle::tell(const Grant& grant, Verb verb, std::string value) {
  told_.set_verb(verb);
  told_.set_ticket(grant.ticket);
  told_.mutable_value()->swap(value);
  told_.SerializeToString(message_.mutable_arguments());
  grant.link->send(message_, net::Flush::now);
}

void ChannelHandle::release(Grant& grant) {
  if (grant.is_usable()) tell(grant, ChannelRequest::RELEASE);
  grant = {};
}

void ChannelHandle::release_later(std::uint64_t ticket) {
  auto on_time = [weak = weak_from_this(), ticket] {
    const std::shared_ptr<ChannelHandle> self = weak.lock();
    if (!self) return;
    const Connection::Lock lock = self->connection_.lock();
    if (self->credit_.ticket == ticket) self->release(self->credit_);
    if (self->loan_.ticket != ticket) return;
    self->release(self->loan_);
    self->batch_ = {};
  };
  net::Loop& loop = connection_.loop();
  loop.post([&loop, on_time = std::move(on_time)] { loop.after(grant_time, on_time); });
}

std::shared_ptr<runtime::WorkerLink> ChannelHandle::local_link() const {
  std::shared_ptr<runtime::WorkerLink> link = actor_->link();
  return link && link->is_open() && link->is_local() ? link : nullptr;
}

}  // namespace tuned::detail
