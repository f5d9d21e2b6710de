#pragma once

#include <functional>
#include <map>
#include <memory>

#include "runtime/client/connection/connection.hpp"

namespace tuned::runtime {

/// The error for a call that was running when its worker ended because of `why`.
[[nodiscard]] inline Error lost_call(const Error& why) {
  const bool names_a_limit = why.code() == ErrorCode::limit_exceeded;
  return {names_a_limit ? why.code() : ErrorCode::outcome_unknown, why.what()};
}

/// A direct link to one worker. Members need the connection's lock, and handlers get it.
///
/// When a worker dies its link closes, and the head says why. The two come in either order.
class WorkerLink : public std::enable_shared_from_this<WorkerLink> {
 public:
  struct Handlers {
    std::function<void(proto::Answer&)> on_answer;
    /// The link closed a while ago, and the head has not said that the worker is gone.
    std::function<void(ErrorCode code, const std::string& reason)> on_cut;
  };

  /// Gives the link that this process has to that worker, or dials it.
  [[nodiscard]] static std::shared_ptr<WorkerLink> to(detail::Connection& connection,
                                                      const proto::WorkerPlace& place,
                                                      Handlers handlers);
  WorkerLink(detail::Connection& connection, const proto::WorkerPlace& place);

  [[nodiscard]] bool is_open() const { return open_; }
  [[nodiscard]] bool is_local() const { return link_->is_local(); }
  /// Whether the worker's end has closed, and no answer that it wrote can be missing.
  [[nodiscard]] bool has_heard_all() const { return has_heard_all_; }
  void send(const proto::Call& call, net::Flush flush);
  /// Writes what is left of the calls so far, for up to `limit`. Needs no lock.
  void drain(std::chrono::milliseconds limit) const { link_->drain(limit); }
  /// Keeps the handles in a call's arguments until the worker is known to hold them, or not to need
  /// them. A batch of tasks has several `answers`.
  void lend(std::uint64_t call, detail::Holds holds, std::size_t answers = 1);
  [[nodiscard]] bool has_handles_under_way() const { return !loans_.empty(); }
  [[nodiscard]] bool awaits_last_answers() const { return after_last_answer_ != nullptr; }
  /// The worker is gone: runs `then`, perhaps at once, when its last answers have been read.
  void after_last_answer(std::function<void()> then);
  /// Drops the handlers, and keeps the link for the next lease of that worker.
  void release() { handlers_ = {}; }
  void close();

 private:
  struct Loan {
    detail::Holds holds;
    std::size_t answers_left = 0;
  };

  void on_frame(std::string_view bytes);
  void settle_loan(const proto::Answer& answer);
  /// Tells the worker that it need not hold the answer's handles while the result lives.
  [[nodiscard]] detail::Holds take_handles(const proto::Answer& answer);
  void on_close(const net::CloseReason& reason);
  void forget();
  void later(std::chrono::seconds delay, std::function<void(WorkerLink&)> action);

  detail::Connection& connection_;
  std::string worker_;
  std::shared_ptr<net::Link> link_;
  Handlers handlers_;
  std::function<void()> after_last_answer_;
  std::map<std::uint64_t, Loan> loans_;  ///< By call.
  bool open_ = true;
  bool has_heard_all_ = false;
};

}  // namespace tuned::runtime
