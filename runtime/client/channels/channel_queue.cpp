#include "runtime/client/channels/channel_queue.hpp"

#include <algorithm>

namespace tuned::runtime {
namespace {

/// Other receivers wait during a batch, so only one that seems to be alone gets any.
constexpr std::size_t receives_before_a_batch = 16;
constexpr std::size_t max_batch_bytes = std::size_t{64} << 10U;
constexpr std::size_t bytes_to_list_a_value = 16;
constexpr std::size_t bytes_of_a_credit = ChannelQueue::max_bytes_on_credit + bytes_to_list_a_value;

std::size_t bytes_in_channel(const detail::Encoded& value) {
  return value.bytes.size() + bytes_to_list_a_value;
}

}  // namespace

void ChannelQueue::add(detail::Encoded value) {
  ++used_;
  bytes_ += bytes_in_channel(value);
  values_.push_back({std::move(value), ++last_serial_});
}

void ChannelQueue::on_send(const Request& request, detail::Encoded value) {
  senders_.push_back({request, std::move(value)});
}

void ChannelQueue::on_send_on_credit(const Ticket& ticket, detail::Encoded value) {
  const auto credit = credits_.find(ticket);
  if (credit == credits_.end()) return;
  if (--credit->second == 0) credits_.erase(credit);
  --used_;
  bytes_ -= bytes_of_a_credit;
  add(std::move(value));
}

void ChannelQueue::on_receive(const Request& request) {
  const bool is_same =
      std::exchange(last_receiver_, request.ticket.caller) == request.ticket.caller;
  receives_in_a_row_ = is_same ? receives_in_a_row_ + 1 : 1;
  receivers_.push_back({request});
}

bool ChannelQueue::on_take(const Ticket& ticket) {
  const auto loan = loans_.find(ticket);
  if (loan == loans_.end()) return false;
  std::deque<Value>& lent = loan->second.values;
  --used_;
  bytes_ -= bytes_in_channel(lent.front().encoded);
  lent.pop_front();
  if (lent.empty()) {
    if (loan->second.is_batch) has_batch_out_ = false;
    loans_.erase(loan);
  }
  return true;
}

void ChannelQueue::on_release(const Ticket& ticket) {
  if (const auto credit = credits_.extract(ticket)) {
    used_ -= credit.mapped();
    bytes_ -= credit.mapped() * bytes_of_a_credit;
  } else if (const auto loan = loans_.extract(ticket)) {
    if (loan.mapped().is_batch) has_batch_out_ = false;
    for (Value& value : loan.mapped().values) {
      const auto place = std::ranges::lower_bound(values_, value.serial, {}, &Value::serial);
      values_.insert(place, std::move(value));
    }
  } else {
    for (std::deque<Waiter>* waiters : {&senders_, &receivers_}) {
      const auto waiter = std::ranges::find_if(
          *waiters, [&ticket](const Waiter& one) { return one.request.ticket == ticket; });
      if (waiter == waiters->end()) continue;
      reply(waiter->request, proto::ChannelReply::WITHDRAWN);
      waiters->erase(waiter);
    }
  }
}

void ChannelQueue::on_withdraw(const Ticket& ticket) {
  for (std::deque<Waiter>* waiters : {&senders_, &receivers_}) {
    for (Waiter& waiter : *waiters) waiter.is_withdrawn |= waiter.request.ticket == ticket;
  }
}

void ChannelQueue::on_close(const Request& request) {
  is_closed_ = true;
  closers_.push_back(request);
}

void ChannelQueue::on_caller_lost(Caller caller) {
  const auto is_its = [caller](const Waiter& one) { return one.request.ticket.caller == caller; };
  std::erase_if(senders_, is_its);
  std::erase_if(receivers_, is_its);
  const auto release_all = [this, caller](const auto& by_ticket) {
    for (auto next = by_ticket.lower_bound({caller, 0});
         next != by_ticket.end() && next->first.caller == caller;) {
      on_release(Ticket((next++)->first));
    }
  };
  release_all(credits_);
  release_all(loans_);
}

ChannelQueue::Reply& ChannelQueue::reply(const Request& request,
                                         proto::ChannelReply::Status status) {
  Reply& added = replies_.emplace_back(Reply{request});
  added.message.set_status(status);
  return added;
}

void ChannelQueue::dismiss_withdrawn(std::deque<Waiter>& waiters) {
  for (const Waiter& waiter : waiters) {
    if (waiter.is_withdrawn) reply(waiter.request, proto::ChannelReply::WITHDRAWN);
  }
  std::erase_if(waiters, [](const Waiter& waiter) { return waiter.is_withdrawn; });
}

void ChannelQueue::dismiss_all(std::deque<Waiter>& waiters) {
  for (; !waiters.empty(); waiters.pop_front()) {
    reply(waiters.front().request, proto::ChannelReply::CLOSED);
  }
}

void ChannelQueue::serve_senders() {
  if (is_closed_) return dismiss_all(senders_);
  for (; !senders_.empty() && used_ < capacity_; senders_.pop_front()) {
    Waiter& sender = senders_.front();
    const std::size_t bytes = bytes_ + bytes_in_channel(sender.value);
    if (bytes > max_bytes_ && used_ > 0) return;
    const std::size_t spare_bytes = max_bytes_ - std::min(bytes, max_bytes_);
    const std::size_t room = std::min(capacity_ - used_ - 1, spare_bytes / bytes_of_a_credit);
    // A batch soon leaves much room at once, which a quick sender would otherwise get bit by bit.
    if (has_batch_out_ && room < sender.request.ahead) return;
    add(std::move(sender.value));
    const std::size_t credit = std::min(sender.request.ahead, room / senders_.size());
    if (credit > 0) credits_[sender.request.ticket] = credit;
    used_ += credit;
    bytes_ += credit * bytes_of_a_credit;
    reply(sender.request, proto::ChannelReply::DONE)
        .message.set_credit(static_cast<std::uint32_t>(credit));
  }
}

void ChannelQueue::lend(const Request& request) {
  const bool is_alone = receivers_.size() == 1 && request.ticket.caller == last_receiver_ &&
                        receives_in_a_row_ >= receives_before_a_batch;
  const std::size_t most = is_alone ? 1 + request.ahead : 1;
  Loan& loan = loans_[request.ticket];
  Reply& lent = reply(request, proto::ChannelReply::DONE);
  for (std::size_t bytes = 0; !values_.empty() && loan.values.size() < most; values_.pop_front()) {
    const detail::Encoded& value = values_.front().encoded;
    bytes += value.bytes.size();
    if (bytes > max_batch_bytes && !loan.values.empty()) break;
    lent.message.add_values(value.bytes);
    lent.holds.insert(lent.holds.end(), value.holds.begin(), value.holds.end());
    loan.values.push_back(std::move(values_.front()));
  }
  has_batch_out_ = loan.is_batch = loan.values.size() > 1;
}

void ChannelQueue::serve_receivers() {
  // The rest of a batch may come back, and later values must not overtake it.
  for (; !receivers_.empty() && !values_.empty() && !has_batch_out_; receivers_.pop_front()) {
    lend(receivers_.front().request);
  }
  if (is_closed_ && used_ == 0) dismiss_all(receivers_);
}

std::vector<ChannelQueue::Reply> ChannelQueue::advance() {
  if (!is_paused_) {
    serve_senders();
    serve_receivers();
    // Only then is every later send refused.
    if (credits_.empty()) {
      for (const Request& closer : std::exchange(closers_, {})) {
        reply(closer, proto::ChannelReply::DONE);
      }
    }
  }
  // Credit and batches end in a moment, and only then is it known whether it is full or empty.
  if (credits_.empty() && !has_batch_out_) dismiss_withdrawn(senders_);
  if (!has_batch_out_) dismiss_withdrawn(receivers_);
  return std::exchange(replies_, {});
}

}  // namespace tuned::runtime
