#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "tune/experiment/failure_streak.hpp"
#include "tune/experiment/goal_watch.hpp"
#include "tune/experiment/progress/progress.hpp"
#include "tune/experiment/trial/trial_life.hpp"
#include "tune/search/searcher_driver.hpp"

namespace tuned::tune::detail {

/// No trial starts while this many wait for storage.
constexpr std::size_t max_settling_trials = 64;

/// Decides which trials run, from a scheduler's orders and a SearcherDriver's answers. Its members
/// throw what the scheduler or the searcher throws.
class ExperimentLife {
 public:
  /// To be done in this order.
  struct Actions {
    std::vector<proto::Entry> entries;
    std::vector<TrialLife> spawn;
    std::vector<std::pair<int, TrialEvent>> tell;
    std::optional<SearcherDriver::Post> post;  ///< No other is sent until it is answered.
    std::optional<int> finished_trial;
    std::vector<int>
        unsynced;  ///< Finished in an earlier run, and `after_sync` has yet to see them.
    bool is_over = false;
    std::vector<std::string> warnings;
    std::optional<Halt> halt;  ///< It has begun by itself, as if by on_halt().
  };

  /// `rules` must outlive it. `scheduler` may be null. With `only_trial`, an unfinished one of the
  /// record, no other runs and the searcher hears nothing.
  ExperimentLife(const Rules& rules, std::unique_ptr<Scheduler> scheduler,
                 std::optional<int> only_trial = {});

  /// Replays one part of the record, even an empty one. Trials start after the last part.
  [[nodiscard]] Actions on_history(const proto::History& history);
  [[nodiscard]] Actions on_news(int trial_id, News news);
  [[nodiscard]] Actions on_answer(SearcherDriver::Answer answer);
  /// Starts no more trials; the run is over once each has finished or halted. Called again with
  /// `at_once`, it ends those that have not returned. The first reason is kept.
  [[nodiscard]] Actions on_halt(Halt why, bool at_once);

  /// By id. Those that are launched are not up to date.
  [[nodiscard]] std::vector<TrialResult>& trials() { return trials_; }
  [[nodiscard]] std::string note() const;
  [[nodiscard]] Progress progress() const;

 private:
  enum class Phase { queued, launched, paused, stopping };
  enum class Running { stop, go_on };

  /// A trial that has not finished.
  struct Live {
    Phase phase = Phase::queued;
    int seen = 0;  ///< The last iteration that the searcher and the scheduler were shown.
    Decision decision = Decision::proceed;
    bool is_end = false;  ///< With a stop: it has reached a target or a plateau.
    bool resume_ordered = false;
    std::uint64_t paused_at = 0;
    std::optional<proto::Iteration> checkpoint;  ///< While it is paused.
    /// A clone's changed parameters that its source reported as metrics, until it reports them too.
    Metrics replaced;
  };

  void replay(const proto::History::Event& event);
  void end_replay();
  void on_report(int trial_id, news::Reported& reported);
  void ask_caller(const proto::Iteration& row, Live& live);
  void on_settled(news::Settled settled);
  void show(const proto::Iteration& row, Live& live);
  void follow_replaced(const proto::Iteration& row, Live& live) const;
  /// Whether the scheduler gets to know what that trial has reported.
  [[nodiscard]] bool is_judged(int trial_id) const;
  void tell_searcher(auto event) {
    if (!only_trial_) unposted_.emplace_back(std::move(event));
  }
  void announce_start(int trial_id);
  void announce_end(int trial_id);
  void tell_best_value(int trial_id);
  [[nodiscard]] int next_decision(int trial_id) const;

  [[nodiscard]] Actions advance();
  [[nodiscard]] bool has_work() const;
  void count_failure(int trial_id);
  void begin_halt();
  void tell_halt(bool at_once);
  bool take_orders(bool is_idle);
  bool follow(const Order& order);
  void end(std::string reason, Running running);
  void launch();
  [[nodiscard]] bool has_room() const;
  [[nodiscard]] bool can_ask() const;
  void post();
  const TrialResult& add_trial(TrialResult trial);
  void create(Params params, std::optional<int> rerun_of = {});
  void use_spare_samples();
  bool clone(int source_id, const Params& params);
  void pause(int trial_id);
  bool resume(int trial_id);
  bool stop(int trial_id);

  const Rules& rules_;
  FailureStreak streak_;
  std::unique_ptr<Scheduler> scheduler_;
  std::optional<int> only_trial_;
  std::vector<TrialResult> trials_;
  std::map<int, Live> live_;
  std::map<int, TrialLife> replayed_;
  std::vector<int> unsynced_;
  int num_waiting_outside_ = 0;

  std::deque<int> queue_;                  ///< May still hold trials that have been stopped.
  std::map<int, Progress::Row> launched_;  ///< Kept until news::Settled.
  std::set<int> unplaced_;
  std::set<int> settling_;
  std::map<std::uint64_t, int> paused_;  ///< By when they paused.
  std::uint64_t pauses_ = 0;

  std::vector<SearcherDriver::Event> unposted_;
  std::optional<std::size_t> posted_at_;  ///< The trial count at the unanswered post.
  std::optional<int> trials_left_;        ///< Unknown before the first answer.
  bool searcher_waits_ = false;
  bool has_used_spare_samples_ = false;
  std::string searcher_note_;

  std::optional<Halt> halt_;
  std::set<int> unhalted_;
  int failures_ = 0;  ///< Of this run only, so that the next can go on.

  bool has_replayed_ = false;
  bool is_ending_ = false;
  std::string note_;
  std::string advice_;
  Progress finished_;
  Actions actions_;
  GoalWatch goal_watch_{rules_};
};

}  // namespace tuned::tune::detail
