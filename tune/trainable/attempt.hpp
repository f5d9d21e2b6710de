#pragma once

#include <atomic>
#include <chrono>
#include <cmath>
#include <map>
#include <mutex>
#include <tuned/tune/detail/recipe.hpp>
#include <tuned/tune/scheduler.hpp>

#include "net/awake_clock.hpp"
#include "runtime/extension/session_host.hpp"
#include "tune/proto/tune.pb.h"
#include "tune/storage/files/scratch_names.hpp"
#include "tune/trainable/trial_folder.hpp"

namespace tuned::tune::detail {

/// A worker reports at most this many iterations beyond what storage has.
constexpr int max_unstored_reports = 2048;

/// What a command can say of a report.
struct ReportOptions {
  /// False where the command has gone on already. A decision then waits for a later report.
  bool may_be_stopped = true;
  bool must_save = false;
  bool saves_at_end = true;        ///< False: only for a pause, or where one is due.
  std::string_view as_reported{};  ///< As in proto::Iteration.
};

/// The worker's side of one attempt of a trial: the implementation behind Trial.
class Attempt {
 public:
  /// The runtime::SessionEntry. `functions` are a Recipe's entry and target.
  static void serve(runtime::SessionHost& host,
                    std::span<const tuned::detail::AnyFunction> functions,
                    std::string_view arguments);
  [[nodiscard]] static Attempt& of(Trial& trial) { return trial.attempt_; }

  /// `is_last`: nothing will follow, whatever the scheduler says.
  bool report(const Metrics& metrics, const Trial::Save& save, bool is_last) {
    return report_at(0, metrics, save, is_last);
  }
  /// Like report(), for the later iteration `number`; 0 for the next.
  bool report_at(int number, const Metrics& metrics, const Trial::Save& save, bool is_last,
                 const ReportOptions& options = {});
  /// How many reports are known to come before one that may end the attempt.
  [[nodiscard]] int reports_without_a_decision() const;
  /// Before the first report: the trial has not loaded its checkpoint, though it was handed that.
  void note_fresh_start() { asked_for_checkpoint_ = asked_for_iteration_ = false; }
  /// What the attempt has taken so far does not count as the trial's time.
  void restart_clock() { started_ = net::AwakeClock::now(); }
  /// Takes what a function returned. It joins the last iteration, or is the first.
  void finish(const Metrics& result);
  /// The same for a bare number, which is refused where it may be a status and not the metric.
  void finish(double result);
  /// Adds to the last iteration, or corrects it.
  void amend(const Metrics& metrics, bool only_new_ones = false);
  /// Makes the last iteration stand for the trial, even where an earlier one was better.
  void score_last();
  /// Gives the last iteration its checkpoint after its report, or a newer one.
  void save_late(const Trial::Save& save);
  /// The trial's files no longer go with its checkpoint, so it and its clones must start afresh.
  void disown_checkpoint();
  /// Whether a checkpoint is due for the last iteration, or the trial is to return with one.
  [[nodiscard]] bool wants_a_checkpoint() const;
  /// Whether the report of that iteration may well end the attempt.
  [[nodiscard]] bool may_end_at(int number) const;
  /// Returns the Convention under `key`: `proposal`, unless another trial's came first. An empty
  /// `proposal` only queries.
  [[nodiscard]] std::string agree(const std::string& key, const std::string& proposal,
                                  bool is_recorded = false);
  /// Puts a phrase such as "was ended at ..." in the result of a trial that does not fail.
  void remark(const std::string& phrase);
  /// That of the finished trials, as of now. Only with Capabilities::caps_runs.
  [[nodiscard]] std::optional<double> best_value();
  /// Has the trial count as stopped when it returns. `phrase` is as for remark().
  void give_up(const std::string& phrase);
  /// Keeps the trial from being named as best, since its files may not be those of its result.
  void doubt(const std::string& why);
  /// Ends the run, and leaves this trial pending.
  void refuse(const std::string& reason);
  /// A place on the node that is no part of the trial's folder.
  [[nodiscard]] std::filesystem::path private_folder(const std::string& name) const {
    return host_.scope_folder() / names_.copies_of(name);
  }
  [[nodiscard]] int iteration() const { return iteration_; }
  /// Whether the trial is at max_iterations, a target or a plateau.
  [[nodiscard]] bool has_reached_its_end() const {
    return is_at_limit() || (told_ && verdict_.is_end());
  }
  /// Says before the first report that the trial can save checkpoints, and so can be preempted.
  void offer_to_leave();
  /// For a trainable that enforces time limits itself: how long it has left, and that time is up.
  [[nodiscard]] std::optional<double> time_left_s() const;
  void time_out();
  [[nodiscard]] bool is_at_limit() const;
  /// Whether it has been told to return, and a later attempt will go on.
  [[nodiscard]] bool is_pausing() const;
  [[nodiscard]] TrialFolder& folder() { return folder_; }
  /// Whether the trainable has been told to return, or had reached its end before a restart.
  [[nodiscard]] bool is_over() const { return told_ || is_at_limit(); }
  [[nodiscard]] const proto::Begin& begin() const { return begin_; }

 private:
  friend class tune::Trial;

  Attempt(runtime::SessionHost& host, proto::Begin begin);

  /// Gives what the trainable threw, unless that is the node's fault.
  [[nodiscard]] std::optional<std::string> run(tuned::detail::AnyFunction entry,
                                               tuned::detail::AnyFunction target);
  void gather(bool has_thrown);
  /// Whether this report only repeats an iteration up to a checkpoint that was not loaded.
  [[nodiscard]] bool catches_up();
  void note_files_at_end();
  /// Once a function has returned that ran a round beyond its last iteration.
  void judge_extra_round();
  void clear_doubt();
  void tell_of_failure(const std::string& what);
  [[nodiscard]] double seconds() const;
  [[nodiscard]] proto::Iteration make_row(const Metrics& metrics) const;
  void save_checkpoint(const Trial::Save& save, proto::FromWorker& message);
  void hear(const std::string& message);
  void await_verdict();
  void await_storage(int iteration);
  /// After a report: takes in the verdicts that have come, and settles whether the attempt ends.
  [[nodiscard]] bool is_told_to_return(bool is_last, bool can_save);
  void note_value(const Metrics& metrics);
  void obey(const Trial::Save& save, bool has_saved);

  runtime::SessionHost& host_;
  proto::Begin begin_;
  Params params_;
  ScratchNames names_;
  TrialFolder folder_;
  /// Advanced by each long wait for a verdict, which does not count as the trial's time.
  std::atomic<net::AwakeClock::time_point> started_ = net::AwakeClock::now();

  std::mutex mutex_;  ///< Held through a report.
  std::atomic<int> iteration_;
  std::atomic<bool> told_ = false;
  std::atomic<bool> overran_ = false;  ///< It reported again after it was told to return.
  std::atomic<bool> leaves_ = false;
  std::atomic<bool> asked_for_checkpoint_ = false;
  std::atomic<bool> asked_for_iteration_ = false;
  std::atomic<int> behind_ = 0;  ///< How many iterations it has yet to repeat.
  bool has_reported_ = false;
  bool reported_after_restart_ = false;  ///< Although it had reached its last iteration before.
  bool has_last_checkpoint_ = false;
  std::optional<double> value_;  ///< The metric as last reported.
  double lowest_ = NAN;          ///< Of its earlier values, from the restored one on.
  double highest_ = NAN;
  /// Its files when it was told to return, and the time then.
  std::map<std::filesystem::path, Stamp> files_at_end_;
  double end_s_ = 0;
  bool is_checkpoint_due_ = false;
  bool has_offered_to_leave_ = false;
  proto::Verdict verdict_;
  std::map<std::string, std::string> conventions_;
};

}  // namespace tuned::tune::detail
