#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "runtime/client/actors/cancel_requests.hpp"
#include "runtime/client/connection/outcome.hpp"
#include "runtime/client/connection/worker_link.hpp"
#include "runtime/client/flow/held_calls.hpp"

namespace tuned::runtime {

/// This process's calls to one actor, in order, across its restarts. It outlives the last handle
/// until the calls are done. Members need the connection's lock.
class ActorChannel final : public Source, public std::enable_shared_from_this<ActorChannel> {
 public:
  enum class Event { reachable, restarting, dead, answered, call_lost, leaving };
  /// `why` is set for `restarting` and `dead`. It may call the actor, and drop its handle.
  using Follower = std::function<void(Event event, const Error* why)>;

  /// Returns the channel to that actor, and counts one more handle to it.
  [[nodiscard]] static std::shared_ptr<ActorChannel> open(detail::Connection& connection,
                                                          const std::string& id, std::string label);
  ActorChannel(detail::Connection& connection, std::string id, std::string label)
      : connection_(connection), id_(std::move(id)), label_(std::move(label)) {}

  void drop_handle();
  /// Makes this process the actor's owner, which kills it once it is unused, and until then keeps
  /// its placement group alive.
  void own(std::shared_ptr<detail::GroupHandle> group);
  /// Marks the actor as named. It then outlives its handles, so they are not counted.
  void on_named();
  /// Counts a reference at the head, for a handle that came from another process.
  void borrow();
  /// Leaves the actor's lifetime to the head's reference counting. Null for a named actor.
  [[nodiscard]] std::shared_ptr<const detail::Hold> share();
  [[nodiscard]] bool is_named() const { return is_named_; }

  /// `shape` is as in proto::Call.
  [[nodiscard]] std::shared_ptr<detail::Outcome> call(std::uint64_t method,
                                                      detail::Encoded arguments,
                                                      std::uint64_t shape);
  /// The same, for a call whose `outcome` exists already, as a pool's does.
  void call(std::uint64_t method, detail::Encoded arguments,
            std::shared_ptr<detail::Outcome> outcome, std::uint64_t shape = 0);
  /// Whether a call would be sent at once. If not, Event::reachable tells when it would.
  [[nodiscard]] bool can_send() const {
    return place_ && (!incarnation_ || incarnation_->link->is_open());
  }
  /// For messages that get no answer. Null until a call has been sent to the present process.
  [[nodiscard]] std::shared_ptr<WorkerLink> link() const {
    return incarnation_ ? incarnation_->link : nullptr;
  }
  void follow(Follower follower) { follower_ = std::move(follower); }
  /// Backpressure: the call to wait for before adding more, or null where few enough are open.
  [[nodiscard]] std::shared_ptr<detail::Outcome> congestion() const;

  /// Counts as open a call that waits for futures, until release(). It ends if the actor does.
  void hold(const std::shared_ptr<detail::Outcome>& call);
  void release(const std::shared_ptr<detail::Outcome>& call);
  [[nodiscard]] HeldCalls& held_calls() { return held_; }

  [[nodiscard]] bool has_open_calls() const { return open_calls() > 0; }

  [[nodiscard]] std::size_t open_calls() const {
    return held_.size() + unsent_.size() + (incarnation_ ? incarnation_->calls.size() : 0);
  }
  [[nodiscard]] bool has_started() const { return place_.has_value(); }

  // For a process that is ending.

  /// Whether it has calls that would be lost now, though the actor may live on.
  [[nodiscard]] bool has_calls_to_deliver() const {
    return !owned_ && !is_delivered_ && has_open_calls();
  }
  /// Ends once the actor has read all calls so far. It then runs them even if this process exits.
  [[nodiscard]] std::shared_ptr<detail::Outcome> request_receipt();
  void on_delivered() { is_delivered_ = true; }
  [[nodiscard]] bool is_delivered() const { return is_delivered_; }

  bool withdraw(const detail::Outcome& outcome) override;
  [[nodiscard]] bool is_in_doubt(const detail::Outcome& outcome) override;
  [[nodiscard]] bool add_awaited(proto::Blocked& blocked) const override;
  void add_inputs(std::vector<std::shared_ptr<detail::Outcome>>& inputs) const override {
    held_.add_inputs(inputs);
  }
  [[nodiscard]] std::string actor() const override { return id_; }
  [[nodiscard]] const std::string& label() const { return label_; }
  [[nodiscard]] detail::Connection& connection() const { return connection_; }

 private:
  struct Unsent {
    std::uint64_t id = 0;
    proto::Call::Kind kind = proto::Call::METHOD;
    std::uint64_t method = 0;
    std::uint64_t shape = 0;
    detail::Encoded arguments{};
    std::shared_ptr<detail::Outcome> outcome;
  };
  struct Sent {
    std::uint64_t id = 0;
    std::size_t bytes = 0;
    std::shared_ptr<detail::Outcome> outcome;
    std::unique_ptr<Unsent> copy{};  ///< Kept for a durable actor, which may move first.
  };
  /// One process of the actor, between two restarts, and the calls that it has been sent.
  struct Incarnation {
    std::string node;
    std::shared_ptr<WorkerLink> link;
    std::deque<Sent> calls;  ///< In the order of their ids.
    CancelRequests cancels{};
  };

  void on_state(const proto::ActorState& state);
  void on_answer(Incarnation& incarnation, proto::Answer& answer);
  void on_restarting(const Error& why);
  /// Takes back the calls that the incarnation never ran, for the next one.
  void on_departure(const proto::Departure& departure);
  void on_dead(const Error& why);
  void on_deadlocked(const Error& why);
  void fail_unsent(const Error& why);
  void send_unsent();
  void send(Unsent& call);
  void share_group();
  void retire_incarnation(const Error& why);
  void fail_incarnation(Incarnation& incarnation, const Error& why);
  void close_if_unused();
  void tell(Event event, const Error* why = nullptr) const;

  detail::Connection& connection_;
  std::string id_;
  std::string label_;
  int handles_ = 0;
  bool owned_ = false;
  bool is_delivered_ = false;  ///< No call has followed the last receipt.
  bool has_reported_late_call_ = false;
  bool is_named_ = false;
  std::shared_ptr<const detail::Hold> hold_;
  std::shared_ptr<detail::GroupHandle> group_;
  std::optional<proto::WorkerPlace> place_;
  std::optional<Error> dead_;
  std::shared_ptr<Incarnation> incarnation_;
  std::deque<Unsent> unsent_;
  proto::Call message_;  ///< Reused, to save allocations.
  std::size_t open_bytes_ = 0;
  Follower follower_;
  bool is_durable_ = false;
  HeldCalls held_;
};

/// For a process that is ending. Waits until the actors that outlive it have read the calls that it
/// has made, for up to TUNED_EXIT_TIMEOUT, and warns of the rest. Without the connection's lock.
void deliver_calls(detail::Connection& connection);

}  // namespace tuned::runtime
