#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <tuned/detail/bridge.hpp>
#include <utility>
#include <vector>

#include "runtime/proto/channel.pb.h"

namespace tuned::runtime {

/// Decides which of a channel's senders and receivers are served, in the order of their coming.
///
/// A sender may get credit: reserved room, which it fills without awaiting answers. A receiver gets
/// a loan: values that stay here until it takes them, so that none is lost with a receiver.
class ChannelQueue {
 public:
  enum class Caller : std::uint64_t {};

  struct Ticket {
    Caller caller{};
    std::uint64_t number = 0;

    auto operator<=>(const Ticket& other) const = default;
  };
  struct Request {
    Ticket ticket;
    std::uint64_t call = 0;
    std::size_t ahead = 0;  ///< As in proto::ChannelRequest.
  };
  struct Reply {
    Request request;
    proto::ChannelReply message{};
    detail::Holds holds{};  ///< For the handles in its values.
  };
  struct Value {
    detail::Encoded encoded;
    std::uint64_t serial = 0;
  };

  /// Half of the largest message, in which a channel moves.
  static constexpr std::size_t usual_max_bytes = std::size_t{128} << 20U;
  static constexpr std::size_t max_bytes_on_credit = 4096;

  /// It is full with `capacity` values, or where the next would take it beyond `max_bytes`. An
  /// empty one takes a value of any size.
  explicit ChannelQueue(std::size_t capacity, std::size_t max_bytes = usual_max_bytes)
      : capacity_(capacity), max_bytes_(max_bytes) {}

  /// Adds a value that the channel had before it moved.
  void restore(detail::Encoded value) { add(std::move(value)); }

  void on_send(const Request& request, detail::Encoded value);
  void on_send_on_credit(const Ticket& ticket, detail::Encoded value);
  void on_receive(const Request& request);
  /// False where the ticket has no loan, or no longer.
  [[nodiscard]] bool on_take(const Ticket& ticket);
  void on_release(const Ticket& ticket);
  /// Takes the ticket's loan back, if it is still out.
  void on_expired(const Ticket& ticket) {
    if (loans_.contains(ticket)) on_release(ticket);
  }
  void on_withdraw(const Ticket& ticket);
  void on_close(const Request& request);
  void on_caller_lost(Caller caller);

  /// While it is paused it accepts and lends nothing, so it settles.
  void set_paused(bool is_paused) { is_paused_ = is_paused; }
  /// Serves those who can be served. Call it after some events.
  [[nodiscard]] std::vector<Reply> advance();

  /// Whether no credit and no loan is out, so that values() has all.
  [[nodiscard]] bool is_settled() const { return credits_.empty() && loans_.empty(); }
  [[nodiscard]] const std::deque<Value>& values() const { return values_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  [[nodiscard]] bool is_closed() const { return is_closed_; }

 private:
  struct Waiter {
    Request request;
    detail::Encoded value{};
    bool is_withdrawn = false;
  };
  struct Loan {
    std::deque<Value> values;
    bool is_batch = false;
  };

  void add(detail::Encoded value);
  void serve_senders();
  void serve_receivers();
  void lend(const Request& request);
  void dismiss_withdrawn(std::deque<Waiter>& waiters);
  void dismiss_all(std::deque<Waiter>& waiters);
  Reply& reply(const Request& request, proto::ChannelReply::Status status);

  std::size_t capacity_;
  std::size_t max_bytes_;
  std::size_t used_ = 0;   ///< By values, also lent ones, and by credit.
  std::size_t bytes_ = 0;  ///< Likewise, with a few for listing each value.
  std::deque<Value> values_;
  std::uint64_t last_serial_ = 0;
  std::deque<Waiter> senders_;
  std::deque<Waiter> receivers_;
  std::vector<Request> closers_;
  std::map<Ticket, std::size_t> credits_;
  std::map<Ticket, Loan> loans_;
  bool has_batch_out_ = false;
  Caller last_receiver_{};
  std::size_t receives_in_a_row_ = 0;  ///< By `last_receiver_`.
  bool is_closed_ = false;
  bool is_paused_ = false;
  std::vector<Reply> replies_;
};

}  // namespace tuned::runtime
