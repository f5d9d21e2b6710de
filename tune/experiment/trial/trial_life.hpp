#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tune/experiment/trial/fault_budget.hpp"
#include "tune/experiment/trial/tally.hpp"
#include "tune/experiment/trial/trial_events.hpp"

namespace tuned::tune::detail {

/// How long a trainable gets to gather its files, once a limit of time has passed.
[[nodiscard]] constexpr double time_to_gather_s(const Capabilities& trainable) {
  return trainable.enforces_time_limits ? 10 : 0;
}

/// Follows one trial through its attempts.
class TrialLife {
 public:
  /// To be done in this order.
  struct Actions {
    /// How to open a session after an infrastructure fault.
    struct Retry {
      double pause_s = 0;
      std::vector<std::string> faulty_nodes{};
      bool ships_again = false;  ///< The cluster has lost the code or the files.
    };

    bool close_session = false;
    std::optional<int> open_session;  ///< The attempt.
    Retry retry;                      ///< With `open_session`.
    std::optional<proto::Begin> begin;
    std::optional<double> time_left_s;  ///< When to deliver event::TimedOut, at the latest.
    std::optional<proto::Verdict> verdict;
    /// Set once per attempt, when it is known that preemption would lose no work.
    bool can_leave = false;
    std::vector<News> news;
  };

  /// `rules` must outlive it.
  TrialLife(const Rules& rules, const proto::TrialRow& row);

  /// Replays a report of an earlier run. Call it before any event.
  void replay(const proto::Iteration& row);
  [[nodiscard]] Actions on(TrialEvent event);

  [[nodiscard]] int id() const { return result_.id; }
  /// The trial's metrics as of its newest checkpoint.
  [[nodiscard]] std::optional<proto::Iteration> checkpoint() const;
  [[nodiscard]] bool has_finished() const {
    return phase_ == Phase::resting && is_finished(result_.state);
  }

 private:
  enum class Phase { resting, placing, restoring, running, concluding };

  void handle(const event::Launch& launch);
  void handle(const event::Decided& decided);
  void handle(const event::Placed& placed);
  void handle(const event::Ready& ready);
  void handle(event::Heard& heard);
  void handle(const event::Ended& ended);
  void handle(const event::TimedOut& timed_out);
  void handle(const event::AskedToLeave& asked);
  void handle(const event::Halting& halting);
  void handle(const proto::Receipt& receipt);

  [[nodiscard]] bool is_current(int attempt) const;
  /// The state of a trial that has not ended by itself, and has no worker.
  [[nodiscard]] TrialState state_decided() const;
  [[nodiscard]] bool has_result() const;
  [[nodiscard]] bool is_done() const;
  /// Whether the trial was stopped, and reruns up to that iteration to recreate its files.
  [[nodiscard]] bool redoes() const;
  [[nodiscard]] proto::Verdict verdict() const;
  [[nodiscard]] std::string remarks() const;
  void note_remark(const std::string& phrase);
  /// Concludes an attempt whose files are left behind.
  void abandon(std::string error = {});
  void open();
  void send_verdict();
  void note_can_leave();
  void end_at_budget();
  void begin();
  void on_return();
  void on_transfer_fault(const Error& fault);
  /// Requeues the trial with no failure counted. False where its FaultBudget is used up.
  bool requeue(const std::string& phrase);
  /// Requeues too, but after too many faults ends the run and leaves this trial pending.
  void on_machinery_fault(const std::string& phrase);
  void on_concluded(const proto::Receipt& receipt);
  proto::Conclude& fail(const std::string& phrase);
  proto::Conclude& conclude(TrialState state, std::string error = {});
  proto::Entry& entry();

  const Rules* rules_;
  TrialResult result_;
  int failures_ = 0;
  FaultBudget faults_;
  Actions::Retry retry_;
  std::optional<Error> refusal_;  ///< Ends the run once storage has the attempt.
  Tally tally_;
  int checkpoint_ = 0;  ///< The iteration of the newest checkpoint in storage.
  int inherited_ = 0;   ///< For a clone: the iteration at which it left its source.
  Tally at_checkpoint_;
  Tally at_unsecured_checkpoint_;

  Phase phase_ = Phase::resting;
  int attempt_ = 0;
  proto::Verdict verdict_;
  Decision obeyed_ = Decision::proceed;
  bool can_leave_ = false;
  bool has_left_ = false;
  bool wraps_up_ = false;  ///< It has reached its end, and outlasts the time budget.
  std::optional<Halt> halt_;
  std::optional<std::string> thrown_;
  std::vector<std::string> remarks_;  ///< Of all attempts, since a pause undoes no loss.
  /// The last iteration of an attempt whose files were lost, until a later attempt's are collected.
  int lost_until_ = 0;
  bool is_ordered_off_ = false;  ///< It was stopped while it had no worker.
  Actions actions_;
};

}  // namespace tuned::tune::detail
