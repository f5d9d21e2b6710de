#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "runtime/client/connection/worker_link.hpp"

namespace tuned::runtime {

/// The use of one worker, from asking the head to giving it back. Members need the connection's
/// lock, and events get it. No event follows on_end or give_back().
class Lease : public std::enable_shared_from_this<Lease> {
 public:
  struct End {
    proto::Ending ending;  ///< Its message follows the name of the work, unless it is refused.
    bool refused = false;  ///< By the head, which would refuse again.
    bool cut_off = false;  ///< The link to the worker was lost, and the head knows of no fault.
    bool has_heard_all = false;  ///< The worker is gone, and each of its answers has come.
  };

  struct Events {
    std::function<void()> on_placed = [] {};
    std::function<void()> on_granted;
    std::function<void()> on_recalled = [] {};
    std::function<void(proto::Answer&)> on_answer;
    std::function<void(const End&)> on_end;
  };

  /// Sets the id of `request`.
  [[nodiscard]] static std::shared_ptr<Lease> request(detail::Connection& connection,
                                                      proto::RequestLease request, Events events);
  Lease(detail::Connection& connection, Events events)
      : connection_(connection), events_(std::make_shared<const Events>(std::move(events))) {}

  /// Whether it has been granted, and its worker is not known to be gone.
  [[nodiscard]] bool is_usable() const { return link_ && link_->is_open() && !gone_; }
  [[nodiscard]] const proto::WorkerPlace& place() const { return place_; }
  [[nodiscard]] bool is_local() const { return link_->is_local(); }
  void send(const proto::Call& call) { link_->send(call, net::Flush::now); }
  /// As WorkerLink::lend().
  void lend(std::uint64_t call, detail::Holds holds, std::size_t answers) {
    link_->lend(call, std::move(holds), answers);
  }
  /// Tells the head that the session can checkpoint, so this lease may be revoked for others.
  void offer_to_leave();
  /// Unless `kill`, the worker must be idle. The message waits for `flush`.
  void give_back(bool kill, net::Flush flush = net::Flush::now);
  /// As give_back(true). Gives the outcome of request_kill(), or null where the worker is gone.
  [[nodiscard]] std::shared_ptr<detail::Outcome> kill();

 private:
  /// Ends it here, and gives the message for the head, if that needs one.
  [[nodiscard]] std::optional<proto::ToHead> close(bool kill);
  void on_state(proto::LeaseState& state);
  void on_granted();
  void end_after_answers(End end);
  void end(const End& end);

  detail::Connection& connection_;
  std::string id_ = net::random_id();
  std::shared_ptr<const Events> events_;  ///< Null once it is over.
  proto::WorkerPlace place_;
  std::shared_ptr<WorkerLink> link_;
  bool is_placed_ = false;
  bool gone_ = false;
};

}  // namespace tuned::runtime
