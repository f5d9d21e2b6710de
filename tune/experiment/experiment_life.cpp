#include "tune/experiment/experiment_life.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "tune/analysis/remarks.hpp"
#include "tune/experiment/spare_samples.hpp"
#include "tune/experiment/standings.hpp"
#include "tune/experiment/stop_rules.hpp"
#include "tune/proto/convert.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::size_t max_live_rows = 64;
constexpr std::size_t placed_for_each_waiting = 4;
constexpr std::size_t max_waiting_trials = 32;
/// While there is nothing to ask, the searcher hears of events in batches of this size.
constexpr std::size_t max_unposted_events = 256;

std::optional<double> value_in(const proto::Iteration& row, const std::string& metric) {
  const auto found = std::ranges::find(row.metrics(), metric, &proto::Metric::name);
  return found == row.metrics().end() ? std::nullopt : std::optional(found->value());
}

/// To a hundredth, since a program may print only three digits.
bool is_near(double value, double other) {
  return std::abs(value - other) <= std::abs(other) / 100;
}

bool is_parameter(const proto::Metric& metric, const Params& params) {
  if (!params.contains(metric.name())) return false;
  return is_near(metric.value(), params.at(metric.name()).as<double>().value_or(NAN));
}

/// The trial as the searcher and the scheduler see one that never ran.
TrialResult without_result(const TrialResult& trial, TrialState state) {
  return {.id = trial.id, .state = state, .params = trial.params, .ranked = trial.ranked};
}

}  // namespace

ExperimentLife::ExperimentLife(const Rules& rules, std::unique_ptr<Scheduler> scheduler,
                               std::optional<int> only_trial)
    : rules_(rules), streak_(rules), scheduler_(std::move(scheduler)), only_trial_(only_trial) {}

ExperimentLife::Actions ExperimentLife::on_history(const proto::History& history) {
  for (const proto::History::Event& event : history.events()) replay(event);
  if (!history.has_more()) end_replay();
  return advance();
}

ExperimentLife::Actions ExperimentLife::on_answer(SearcherDriver::Answer answer) {
  if (answer.failure) std::rethrow_exception(answer.failure);
  // A clone may have taken the id that the point was meant for.
  const bool is_current = std::exchange(posted_at_, {}) == trials_.size();
  trials_left_ = only_trial_ ? 0 : answer.trials_left;
  searcher_note_ = std::move(answer.note);
  finished_.has_a_total = answer.has_an_end;
  if (!has_replayed_) {  // Only after an answer, so that history does not pile up.
    actions_.entries.emplace_back().set_read_history(true);
    return std::exchange(actions_, {});
  }
  searcher_waits_ = answer.waits && unposted_.empty();
  if (answer.point && is_current && !is_ending_) create(*std::move(answer.point));
  return advance();
}

ExperimentLife::Actions ExperimentLife::on_halt(Halt why, bool at_once) {
  const bool is_first = !halt_;
  if (is_first) halt_ = why;
  if (!has_replayed_) return {};
  if (is_first) begin_halt();
  if (at_once) tell_halt(true);
  return advance();
}

ExperimentLife::Actions ExperimentLife::on_news(int trial_id, News news) {
  const auto leave_line = [&](TrialState state) {
    unplaced_.erase(trial_id);
    if (const auto row = launched_.find(trial_id); row != launched_.end())
      row->second.state = state;
  };
  std::visit(Overloaded{
                 [&](const news::Placed&) {
                   leave_line(TrialState::running);
                   settling_.erase(trial_id);
                 },
                 [&](const news::Released&) {
                   leave_line(TrialState::pending);
                   settling_.insert(trial_id);
                 },
                 [&](news::Reported& reported) { on_report(trial_id, reported); },
                 [&](news::Settled& settled) { on_settled(std::move(settled)); },
                 [&](const news::Halted&) { unhalted_.erase(trial_id); },
                 [](const news::Refused& refused) { throw refused.error; },
                 [&](proto::Entry& entry) { actions_.entries.push_back(std::move(entry)); },
             },
             news);
  return advance();
}

std::string ExperimentLife::note() const {
  return joined_notes(note_.empty() ? searcher_note_ : note_, advice_);
}

Progress ExperimentLife::progress() const {
  Progress progress = finished_;
  progress.dir = rules_.dir;
  progress.metric = rules_.setup.metric;
  progress.total = static_cast<int>(trials_.size()) + (is_ending_ ? 0 : trials_left_.value_or(0));
  progress.total -= num_waiting_outside_;
  progress.is_stopping = halt_ == Halt::interrupted;
  progress.paused = static_cast<int>(paused_.size());
  for (const auto& [id, row] : launched_) {
    if (row.state == TrialState::running) ++progress.running;
    if (progress.live.size() == max_live_rows || settling_.contains(id)) continue;
    progress.live.emplace_back(row).params = trials_[static_cast<std::size_t>(id)].params;
  }
  return progress;
}

void ExperimentLife::replay(const proto::History::Event& event) {
  if (event.has_trial()) {
    const int id = trials_.emplace_back(from_proto(event.trial(), rules_.dir)).id;
    live_[id];
    // One outside the space waits for a run whose space has its point again.
    const bool waits = trials_.back().outside && !is_finished(trials_.back().state);
    if (waits) {
      ++num_waiting_outside_;
    } else if (!is_finished(trials_.back().state)) {
      proto::TrialRow row = event.trial();
      // A rerun has its source's parameters, so the reports that it took over count as its own.
      if (row.has_rerun_of()) row.clear_cloned_from();
      if (only_trial_.value_or(id) == id) replayed_.try_emplace(id, rules_, row);
    } else if (!event.trial().synced()) {
      unsynced_.push_back(id);
    }
    announce_start(id);
    if (waits && scheduler_)
      scheduler_->on_end(without_result(trials_.back(), TrialState::stopped));
  } else if (!event.has_ended()) {
    const proto::Iteration& row = event.has_dropped() ? event.dropped() : event.iteration();
    const auto life = replayed_.find(row.trial());
    if (life != replayed_.end() && event.has_iteration()) life->second.replay(row);
    Live& live = live_.at(row.trial());
    if (live.decision == Decision::pause) live.decision = Decision::proceed;  // It was resumed.
    show(row, live);
  } else {
    announce_end(event.ended());
  }
}

void ExperimentLife::end_replay() {
  has_replayed_ = true;
  streak_.begin_at(static_cast<int>(trials_.size()));
  finished_.finished_earlier = finished_.finished();
  actions_.unsynced = std::exchange(unsynced_, {});
  std::erase_if(live_, [this](const auto& entry) { return !replayed_.contains(entry.first); });
  for (auto& [id, life] : std::exchange(replayed_, {})) {
    live_.at(id).checkpoint = life.checkpoint();
    actions_.spawn.push_back(std::move(life));
    const Decision decision = std::exchange(live_.at(id).decision, Decision::proceed);
    const bool was_paused = trials_[static_cast<std::size_t>(id)].state == TrialState::paused;
    if (decision == Decision::stop) {
      stop(id);
    } else if (decision == Decision::pause || (scheduler_ && was_paused)) {
      pause(id);
    } else {
      queue_.push_back(id);
    }
  }
  if (halt_) return begin_halt();
  if (const auto id = baseline_to_rerun(trials_, rules_.setup); id && !only_trial_)
    create(rules_.setup.baseline, id);
}

bool ExperimentLife::has_work() const {
  const int wanted = rules_.setup.num_trials;
  return !live_.empty() || (wanted == 0 ? trials_left_ != 0 : std::ssize(trials_) < wanted);
}

// A halt and not an end, which would stop waiting trials for good and so lose their points.
void ExperimentLife::count_failure(int trial_id) {
  const int limit = rules_.options.stop.failures;
  if (++failures_ != limit || halt_ || !(only_trial_ || has_work())) return;
  const std::string who =
      limit == 1 ? fmt::format("trial {} has", trial_id) : fmt::format("{} trials have", limit);
  note_ = joined_notes(
      note_, fmt::format("stopped early, since {} failed and stop.failures is {}. {}", who, limit,
                         rules_.caller.how_to_continue.value_or(
                             "The same name continues the experiment.")));
  actions_.halt = halt_ = Halt::failures;
  begin_halt();
}

void ExperimentLife::begin_halt() {
  if (!std::exchange(is_ending_, true) && halt_ == Halt::over_budget && has_work()) {
    note_ = fmt::format("the time_budget of {} s is used up. A larger one goes on from here.",
                        rules_.options.time_budget.count());
  }
  for (const auto& entry : live_) unhalted_.insert(entry.first);
  tell_halt(false);
}

void ExperimentLife::tell_halt(bool at_once) {
  for (const int id : unhalted_) actions_.tell.emplace_back(id, event::Halting{*halt_, at_once});
}

void ExperimentLife::on_report(int trial_id, news::Reported& reported) {
  Live& live = live_.at(trial_id);
  const proto::Iteration& row = reported.iteration;
  Progress::Row& shown = launched_.at(trial_id);
  shown.iteration = row.number();
  if (const auto value = value_in(row, rules_.setup.metric)) shown.value = value;

  for (const auto& [name, value] : live.replaced) {
    if (!is_near(value_in(row, name).value_or(NAN), value)) continue;
    throw Error(
        ErrorCode::invalid_argument,
        fmt::format("trial {} is a clone with {} = {}, but reports its source's {}. Apply the "
                    "parameters after loading a checkpoint, since that may restore them, as "
                    "an optimizer's load_state_dict does.",
                    trial_id, name,
                    trials_[static_cast<std::size_t>(trial_id)].params.at(name).text(), value));
  }
  const Decision before = live.decision;
  show(row, live);
  if (rules_.caller.judge) ask_caller(row, live);
  if (reported.wants_decision || live.decision != before) {
    actions_.tell.emplace_back(trial_id, event::Decided{row.number(), live.decision,
                                                        next_decision(trial_id), live.is_end});
  }
  *actions_.entries.emplace_back().mutable_iteration() = std::move(reported.iteration);
}

void ExperimentLife::ask_caller(const proto::Iteration& row, Live& live) {
  const Caller::Answer answer =
      rules_.caller.judge(row, trials_[static_cast<std::size_t>(row.trial())].params);
  if (answer == Caller::Answer::proceed) return;
  live.decision = Decision::stop;
  live.is_end = true;
  if (answer == Caller::Answer::end_experiment)
    end("the stopper ended the experiment.", Running::stop);
}

void ExperimentLife::on_settled(news::Settled settled) {
  TrialResult& result = settled.result;
  const int id = result.id;
  result.cloned_from = trials_[static_cast<std::size_t>(id)].cloned_from;
  launched_.erase(id);
  settling_.erase(id);
  searcher_waits_ = false;
  const TrialState state = result.state;
  trials_[static_cast<std::size_t>(id)] = std::move(result);
  if (is_finished(state)) {
    announce_end(id);
    actions_.finished_trial = id;
    unhalted_.erase(id);
    actions_.warnings = goal_watch_.take_warnings();
    if (state == TrialState::failed) count_failure(id);
    if (auto why = goal_watch_.reason_to_end()) end(*std::move(why), Running::go_on);
    if (auto reason = streak_.on_end(trials_[static_cast<std::size_t>(id)])) {
      end(*std::move(reason),
          Running::go_on);  // Let running trials fail, or they would count as results.
    }
    return;
  }
  if (halt_) return;
  Live& live = live_.at(id);
  if (live.decision == Decision::stop) {  // The order is on its way to the trial.
    live.phase = Phase::stopping;
    return;
  }
  live.checkpoint = std::move(settled.checkpoint);
  pause(id);
  if (std::exchange(live.resume_ordered, false)) resume(id);
}

void ExperimentLife::show(const proto::Iteration& row, Live& live) {
  if (row.number() <= live.seen) return;  // A restart does some iterations again.
  follow_replaced(row, live);
  live.seen = row.number();
  Report report{row.trial(), row.number(), value_in(row, rules_.setup.metric),
                from_proto(row.metrics()), row.seconds()};
  searcher_waits_ = false;
  if (scheduler_ && live.decision != Decision::stop && is_judged(row.trial())) {
    live.decision = std::max(live.decision, scheduler_->on_report(report));
    live.is_end = live.decision == Decision::stop && has_reached_an_end(*scheduler_, row.trial());
  }
  goal_watch_.on_report(report);
  tell_searcher(std::move(report));
}

void ExperimentLife::follow_replaced(const proto::Iteration& row, Live& live) const {
  const TrialResult& trial = trials_[static_cast<std::size_t>(row.trial())];
  if (!trial.cloned_from) return;
  const Params& sources = trials_[static_cast<std::size_t>(*trial.cloned_from)].params;
  for (const proto::Metric& metric : row.metrics()) {
    live.replaced.erase(metric.name());
    // A clone's first row is its source's last.
    if (live.seen == 0 && is_parameter(metric, sources) && trial.params.contains(metric.name()) &&
        !is_parameter(metric, trial.params))
      live.replaced[metric.name()] = metric.value();
  }
}

bool ExperimentLife::is_judged(int trial_id) const {
  return only_trial_ ? trial_id == *only_trial_
                     : trials_[static_cast<std::size_t>(trial_id)].ranked;
}

void ExperimentLife::announce_start(int trial_id) {
  const TrialResult& trial = trials_[static_cast<std::size_t>(trial_id)];
  tell_searcher(SearcherDriver::Started{
      trial_id, trial.params, trial.rerun_of ? trial.rerun_of : trial.cloned_from, trial.outside});
  if (!scheduler_) return;
  scheduler_->on_start(trial_id, trial.params);
  if (trial.cloned_from && !trial.rerun_of) scheduler_->on_clone(trial_id, *trial.cloned_from);
}

void ExperimentLife::announce_end(int trial_id) {
  const TrialResult& trial = trials_.at(static_cast<std::size_t>(trial_id));
  live_.erase(trial_id);
  count_finished(finished_, trials_, trial_id, rules_.setup);
  for (const auto& entry : launched_) tell_best_value(entry.first);
  goal_watch_.on_end(trial);
  // A failure from before a change is no reason to avoid its point now.
  const bool is_old_failure = !trial.ranked && trial.state == TrialState::failed;
  tell_searcher(is_old_failure ? without_result(trial, TrialState::stopped) : trial);
  if (scheduler_) {
    scheduler_->on_end(is_judged(trial_id) ? trial : without_result(trial, trial.state));
  }
}

void ExperimentLife::tell_best_value(int trial_id) {
  if (!rules_.trainable.caps_runs || finished_.best.empty()) return;
  actions_.tell.emplace_back(trial_id, event::Decided{.decision = Decision::proceed,
                                                      .best_value = finished_.best.front().value});
}

int ExperimentLife::next_decision(int trial_id) const {
  const int seen = live_.at(trial_id).seen;
  if (rules_.caller.judge) return seen + 1;
  const std::optional<int> next =
      scheduler_ ? scheduler_->next_decision(trial_id, seen) : std::nullopt;
  return next ? std::max(*next, seen + 1) : 0;
}

ExperimentLife::Actions ExperimentLife::advance() {
  if (!has_replayed_) {
    post();
    return std::exchange(actions_, {});
  }
  if (halt_) {
    actions_.is_over = unhalted_.empty();
    return std::exchange(actions_, {});
  }
  take_orders(false);
  use_spare_samples();
  launch();
  const bool may_get_more = can_ask() || (posted_at_ && trials_left_ != 0 && !is_ending_);
  if (!may_get_more && !paused_.empty() && paused_.size() == live_.size()) {
    if (!take_orders(true)) resume(paused_.begin()->second);
    launch();
  }
  post();
  actions_.is_over = live_.empty() && !posted_at_;
  if (actions_.is_over && searcher_waits_ && !is_ending_) {
    note_ = fmt::format(
        "the searcher had nothing to suggest after {} trials, and none was left to wait for.",
        trials_.size());
  }
  return std::exchange(actions_, {});
}

void ExperimentLife::post() {
  if (posted_at_) return;
  const bool asks = has_replayed_ && can_ask() && has_room();
  const bool is_due =
      unposted_.size() >= max_unposted_events || (live_.empty() && !unposted_.empty());
  if (has_replayed_ && !asks && !is_due) return;
  posted_at_ = trials_.size();
  actions_.post = {std::exchange(unposted_, {}), asks};
}

bool ExperimentLife::can_ask() const {
  return !is_ending_ && !only_trial_ && !searcher_waits_ && trials_left_ != 0;
}

bool ExperimentLife::has_room() const {
  // The head gives an experiment its fair share only if it has a trial pending when resources come
  // free, and several may come free at once. But a pending trial was suggested without the latest
  // results, so keep few pending compared with those that run.
  const std::size_t placed = launched_.size() - unplaced_.size();
  const std::size_t wanted = std::min(1 + placed / placed_for_each_waiting, max_waiting_trials);
  const auto most = static_cast<std::size_t>(rules_.setup.max_concurrent_trials);
  return unplaced_.size() < wanted && settling_.size() < max_settling_trials &&
         (most == 0 || launched_.size() < most);
}

void ExperimentLife::launch() {
  for (; !queue_.empty() && has_room(); queue_.pop_front()) {
    const int id = queue_.front();
    const auto live = live_.find(id);
    if (live == live_.end() || live->second.phase != Phase::queued) continue;
    live->second.phase = Phase::launched;
    launched_[id] = {.id = id, .iteration = live->second.seen};
    unplaced_.insert(id);
    tell_best_value(id);
    actions_.tell.emplace_back(id, event::Launch{next_decision(id)});
  }
}

const TrialResult& ExperimentLife::add_trial(TrialResult trial) {
  if (rules_.caller.complete && !trial.rerun_of) {
    trial.params =
        completed_point(rules_.setup.space, rules_.caller.complete(trial), "the caller gave");
  }
  return trials_.emplace_back(std::move(trial));
}

void ExperimentLife::create(Params params, std::optional<int> rerun_of) {
  const int id = static_cast<int>(trials_.size());
  proto::TrialRow& row = *actions_.entries.emplace_back().mutable_create();
  row = to_proto(add_trial({.id = id, .params = std::move(params), .rerun_of = rerun_of}));
  actions_.spawn.emplace_back(rules_, row);
  live_[id];
  announce_start(id);
  queue_.push_back(id);
  if (!rerun_of) --*trials_left_;
}

void ExperimentLife::use_spare_samples() {
  if (trials_left_ != 0 || only_trial_ || is_ending_) return;
  if (std::exchange(has_used_spare_samples_, true)) return;
  for (const int id : trials_to_rerun(trials_, rules_.setup)) {
    create(trials_[static_cast<std::size_t>(id)].params, id);
  }
}

}  // namespace tuned::tune::detail
