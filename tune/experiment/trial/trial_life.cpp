#include "tune/experiment/trial/trial_life.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "runtime/proto/convert.hpp"
#include "tune/analysis/failures.hpp"
#include "tune/proto/convert.hpp"
#include "tune/proto/layout.hpp"
#include "tune/trainable/wrap_up.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::size_t max_remarks = 4;

std::string lacks_metric(const std::string& metric, const Metrics& reported) {
  std::string names;
  for (const auto& entry : reported) names += (names.empty() ? "" : ", ") + entry.first;
  return fmt::format("ended without reporting \"{}\". {}", metric,
                     reported.empty()
                         ? "Pass it to Trial::report(), or return it."
                         : "It reported: " + names + ". Set the option metric to one of these.");
}

}  // namespace

TrialLife::TrialLife(const Rules& rules, const proto::TrialRow& row)
    : rules_(&rules),
      result_(from_proto(row, rules.dir)),
      failures_(row.failures()),
      checkpoint_(row.newest_checkpoint()),
      inherited_(row.attempts() == 0 ? checkpoint_ : 0),
      attempt_(row.attempts()) {}

void TrialLife::replay(const proto::Iteration& row) {
  if (result_.cloned_from && tally_.iteration() == 0) inherited_ = row.number();
  tally_.add(row, *rules_);
  if (row.number() == checkpoint_) at_checkpoint_ = tally_;
}

std::optional<proto::Iteration> TrialLife::checkpoint() const {
  if (at_checkpoint_.iteration() == 0 || !rules_->trainable.restores) return std::nullopt;
  proto::Iteration row;
  row.set_number(at_checkpoint_.iteration());
  *row.mutable_metrics() = to_proto(at_checkpoint_.latest());
  row.set_seconds(at_checkpoint_.seconds());
  row.set_timestamp(at_checkpoint_.timestamp());
  return row;
}

TrialLife::Actions TrialLife::on(TrialEvent event) {
  std::visit([this](auto& held) { handle(held); }, event);
  return std::exchange(actions_, {});
}

void TrialLife::handle(const event::Launch& launch) {
  if (phase_ != Phase::resting || has_finished() || halt_) return;
  verdict_.set_decision(static_cast<int>(Decision::proceed));
  verdict_.set_next_decision(launch.next_decision);
  open();
}

void TrialLife::handle(const event::Decided& decided) {
  if (has_finished()) return;
  const bool was_stopped = verdict_.decision() == static_cast<int>(Decision::stop);
  // Decisions are ordered by weight: a later `proceed` does not take back a `stop`.
  verdict_.set_decision(std::max(verdict_.decision(), static_cast<int>(decided.decision)));
  if (decided.is_end) verdict_.set_is_end(true);
  if (decided.best_value) verdict_.set_best_value(*decided.best_value);
  if (decided.iteration > 0) {
    verdict_.set_decided(decided.iteration);
    verdict_.set_next_decision(decided.next_decision);
  }
  if (phase_ == Phase::running) {
    send_verdict();
  } else if (decided.decision == Decision::stop) {
    // A stop order for a waiting trial, as at the experiment's end, starts no new attempt.
    if (decided.iteration == 0 && !was_stopped) is_ordered_off_ = true;
    if (phase_ != Phase::concluding && !redoes()) conclude(TrialState::stopped);
  }
}

void TrialLife::handle(const event::Placed& placed) {
  if (is_current(placed.attempt)) actions_.news.emplace_back(news::Placed{});
}

void TrialLife::handle(const event::Ready& ready) {
  if (!is_current(ready.attempt)) return;
  result_.attempts = attempt_ + 1;
  result_.node = ready.place.node_name;
  if (!rules_->trainable.restores) at_checkpoint_ = {};
  tally_ = at_checkpoint_;
  checkpoint_ = tally_.iteration();

  proto::Start& start = *entry().mutable_start();
  start.set_trial(id());
  start.set_attempt(attempt_);
  start.set_iteration(checkpoint_);
  start.mutable_place()->set_node(ready.place.node_name);
  *start.mutable_place()->mutable_store() = runtime::to_proto(ready.place.store);
  start.mutable_place()->set_scope_folder(ready.place.scope_folder);
  phase_ = Phase::restoring;
  if (checkpoint_ == 0) begin();
}

void TrialLife::handle(event::Heard& heard) {
  if (!is_current(heard.attempt)) return;
  proto::FromWorker& message = heard.message;
  if (message.over_budget()) return end_at_budget();
  if (message.timed_out()) return handle(event::TimedOut{heard.attempt});
  if (message.has_thrown()) thrown_ = message.thrown();
  if (!message.remark().empty()) note_remark(message.remark());
  if (!message.refusal().empty())
    refusal_.emplace(ErrorCode::invalid_argument,
                     trial_error(result_, "stopped the search: " + message.refusal()));
  if (message.obeyed() != 0) obeyed_ = static_cast<Decision>(message.obeyed());
  if (message.gives_up()) verdict_.set_decision(static_cast<int>(obeyed_ = Decision::stop));
  if (message.disowns_checkpoint()) {
    at_checkpoint_ = {};
    checkpoint_ = inherited_ = 0;
  }
  has_left_ = has_left_ || message.left();
  if (message.can_save() || message.checkpoint() > 0) note_can_leave();
  if (message.only_new_metrics()) {
    auto& metrics = *message.mutable_iteration()->mutable_metrics();
    const auto is_known = [this](const auto& metric) {
      return tally_.latest().contains(metric.name());
    };
    metrics.erase(std::remove_if(metrics.begin(), metrics.end(), is_known), metrics.end());
    if (metrics.empty()) return;
  }
  if (message.has_iteration()) {
    tally_.add(message.iteration(), *rules_);
    if (tally_.iteration() == at_checkpoint_.iteration()) at_checkpoint_ = tally_;  // Amended.
    message.mutable_iteration()->set_trial(id());
    actions_.news.emplace_back(
        news::Reported{std::move(*message.mutable_iteration()), message.wants_decision()});
  }
  if (message.scores_last()) tally_.forget_best();
  if (message.checkpoint() > 0) at_unsecured_checkpoint_ = tally_;
  if (message.checkpoint() == 0 && !message.wants_receipt()) return;
  proto::Secure& secure = *entry().mutable_secure();
  secure.set_trial(id());
  secure.set_attempt(attempt_);
  secure.set_iteration(tally_.iteration());
  secure.set_has_checkpoint(message.checkpoint() > 0);
  secure.set_checkpoint_files(message.checkpoint_files());
  secure.set_scored(tally_.scored_iteration());
}

void TrialLife::handle(const event::Ended& ended) {
  if (!is_current(ended.attempt)) return;
  using Cause = runtime::SessionEnd::Cause;
  const Error error = ended.end.error.value_or(Error(ErrorCode::failed, "its worker ended."));
  if (ended.end.cause == Cause::refused) {
    phase_ = Phase::resting;
    actions_.close_session = true;
    actions_.news.emplace_back(news::Refused{error});
    return;
  }
  result_.attempts = attempt_ + 1;
  if (!ended.end.node_name.empty()) result_.node = ended.end.node_name;
  // The signal that interrupts the experiment may have gone to its workers too.
  const bool shares_signal = halt_ == Halt::interrupted && ended.end.cause == Cause::failed;
  if (ended.end.cause == Cause::node_lost || shares_signal) {
    abandon();
  } else if (ended.end.cause == Cause::failed) {
    fail(error.what()).set_quote_log(true);
  } else if (ended.end.cause == Cause::returned) {
    if (ended.end.error)
      note_remark(fmt::format("returned, but in its exit handlers it {}", error.what()));
    on_return();
  } else {
    retry_.ships_again = error.code() == ErrorCode::not_found;
    on_machinery_fault(error.what());
  }
}

void TrialLife::handle(const event::TimedOut& timed_out) {
  if (!is_current(timed_out.attempt)) return;
  // Not restarted: another attempt would have no time left, or would take as long again.
  const double timeout_s = rules_->options.trial_timeout.count();
  std::string limit = timeout_s > 0 ? fmt::format("its trial_timeout of {} s", timeout_s) : "";
  if (wraps_up_)
    limit += fmt::format("{}{} after the time_budget", limit.empty() ? "" : ", or ",
                         wrap_up_limit.variable);
  conclude(TrialState::failed, trial_error(result_, "was ended at " + limit + '.'));
}

void TrialLife::handle(const event::AskedToLeave& asked) {
  if (!is_current(asked.attempt)) return;
  if (phase_ != Phase::running) {
    result_.attempts = attempt_ + 1;  // Drops this session's later messages.
    conclude(state_decided());
  } else if (rules_->trainable.restores) {
    verdict_.set_leave(true);
    send_verdict();
  }
}

void TrialLife::handle(const event::Halting& halting) {
  if (has_finished()) return;
  halt_ = halting.why;
  if (phase_ == Phase::concluding) return;
  if (phase_ == Phase::resting && !is_finished(state_decided())) {
    actions_.news.emplace_back(news::Halted{});
  } else if (phase_ == Phase::running && halt_ == Halt::over_budget) {
    if (halting.at_once) {
      const int limit = rules_->setup.max_iterations;
      wraps_up_ = verdict_.is_end() || is_done() || (limit > 0 && tally_.iteration() >= limit);
      if (!wraps_up_) return end_at_budget();
      actions_.time_left_s = static_cast<double>(runtime::value_of(wrap_up_limit));
      return;
    }
    verdict_.set_decision(static_cast<int>(Decision::stop));
    send_verdict();
  } else if (phase_ == Phase::running && can_leave_ && !halting.at_once) {
    handle(event::AskedToLeave{attempt_});
  } else {
    conclude(state_decided());
  }
}

void TrialLife::handle(const proto::Receipt& receipt) {
  if (receipt.attempt() != attempt_ || phase_ == Phase::resting) return;
  if (receipt.kind() == proto::Receipt::CONCLUDED) return on_concluded(receipt);
  if (receipt.has_fault()) {
    // Once the attempt has ended, its conclusion brings the same fault again.
    if (phase_ != Phase::concluding) on_transfer_fault(runtime::from_proto(receipt.fault()));
    return;
  }
  if (receipt.kind() == proto::Receipt::STARTED) {
    if (phase_ == Phase::restoring) begin();
    return;
  }
  if (receipt.has_checkpoint()) {
    at_checkpoint_ = std::exchange(at_unsecured_checkpoint_, {});
    checkpoint_ = receipt.iteration();
    faults_.on_checkpoint(checkpoint_);
    verdict_.set_checkpoints(verdict_.checkpoints() + 1);
  }
  verdict_.set_stored(receipt.iteration());
  if (phase_ == Phase::running) actions_.verdict = verdict();
}

bool TrialLife::is_current(int attempt) const {
  return attempt == attempt_ && phase_ != Phase::resting && phase_ != Phase::concluding;
}

TrialState TrialLife::state_decided() const {
  if (halt_ == Halt::over_budget && has_result()) return TrialState::stopped;
  const auto decision = static_cast<Decision>(verdict_.decision());
  if (decision == Decision::proceed || redoes()) return TrialState::pending;
  return decision == Decision::pause ? TrialState::paused : TrialState::stopped;
}

bool TrialLife::has_result() const {
  return tally_.valued_iteration() != inherited_ && tally_.latest().contains(rules_->setup.metric);
}

bool TrialLife::is_done() const {
  const auto done = tally_.latest().find("done");
  return done != tally_.latest().end() && done->second != 0;
}

bool TrialLife::redoes() const {
  return lost_until_ > 0 && verdict_.decision() == static_cast<int>(Decision::stop) &&
         !is_ordered_off_ && !halt_;
}

proto::Verdict TrialLife::verdict() const {
  proto::Verdict told = verdict_;
  if (redoes() && tally_.iteration() < lost_until_) {
    told.set_decision(static_cast<int>(Decision::proceed));
    told.set_next_decision(lost_until_);
  }
  return told;
}

std::string TrialLife::remarks() const {
  return remarks_.empty() ? "" : trial_error(result_, fmt::to_string(fmt::join(remarks_, " It ")));
}

void TrialLife::note_remark(const std::string& phrase) {
  if (remarks_.size() == max_remarks) remarks_.erase(remarks_.begin());
  if (std::ranges::find(remarks_, phrase) == remarks_.end()) remarks_.push_back(phrase);
}

void TrialLife::abandon(std::string error) {
  if (phase_ == Phase::running || phase_ == Phase::concluding) {
    lost_until_ = std::max(lost_until_, tally_.iteration());
  }
  conclude(state_decided(), std::move(error)).set_node_lost(true);
}

void TrialLife::send_verdict() {
  // A worker that waits for storage to take its checkpoint gets the verdict with the receipt.
  if (at_unsecured_checkpoint_.iteration() == 0) actions_.verdict = verdict();
}

void TrialLife::note_can_leave() {
  if (rules_->trainable.restores && !std::exchange(can_leave_, true)) actions_.can_leave = true;
}

void TrialLife::end_at_budget() {
  conclude(has_result() ? TrialState::stopped : TrialState::failed,
           trial_error(result_, fmt::format("was ended at the experiment's time_budget of {} s.",
                                            rules_->options.time_budget.count())));
}

void TrialLife::open() {
  phase_ = Phase::placing;
  attempt_ = result_.attempts;
  obeyed_ = Decision::proceed;
  can_leave_ = has_left_ = false;
  verdict_.set_leave(false);
  verdict_.set_checkpoints(0);
  thrown_.reset();
  at_unsecured_checkpoint_ = {};
  actions_.open_session = attempt_;
  actions_.retry = std::exchange(retry_, {});
}

void TrialLife::begin() {
  phase_ = Phase::running;
  verdict_.set_decided(checkpoint_);
  verdict_.set_stored(checkpoint_);
  if (checkpoint_ > 0) note_can_leave();
  if (!redoes()) lost_until_ = 0;
  proto::Begin& begin = actions_.begin.emplace();
  begin.set_trial(id());
  begin.set_attempt(attempt_);
  *begin.mutable_params() = to_proto(result_.params);
  begin.set_metric(rules_->setup.metric);
  const bool only_writes_files = redoes() && checkpoint_ >= lost_until_;
  begin.set_max_iterations(only_writes_files ? checkpoint_ : rules_->setup.max_iterations);
  begin.set_checkpoint_every(rules_->options.checkpoint_every);
  begin.set_iteration(checkpoint_);
  begin.set_seconds(tally_.seconds());
  begin.set_done(is_done());
  begin.set_next_decision(verdict().next_decision());
  begin.set_max_log_bytes(rules_->max_log_bytes);
  begin.set_is_reused(rules_->options.reuse_actors);
  begin.set_isolates_user_code(rules_->trainable.isolates_user_code);
  *begin.mutable_metrics() = to_proto(tally_.latest());
  if (verdict_.has_best_value()) begin.set_best_value(verdict_.best_value());
  if (rules_->amend_begin) rules_->amend_begin(begin);
  const double timeout_s = rules_->options.trial_timeout.count();
  if (timeout_s == 0) return;
  begin.set_time_limit_s(timeout_s);
  actions_.time_left_s =
      std::max(timeout_s - tally_.seconds(), 0.0) + time_to_gather_s(rules_->trainable);
}

void TrialLife::on_return() {
  const bool was_stopped = lost_until_ > 0 && tally_.iteration() != rules_->setup.max_iterations;
  if (!has_left_ || tally_.iteration() >= lost_until_) lost_until_ = 0;
  if (refusal_) {
    conclude(TrialState::pending);
  } else if (thrown_) {
    fail("failed: " + *thrown_);
  } else if (obeyed_ != Decision::proceed || has_left_ || was_stopped) {
    conclude(state_decided(), remarks()).set_needs_files(true);
  } else if (tally_.latest().contains(rules_->setup.metric)) {
    conclude(TrialState::completed, remarks()).set_needs_files(true);
  } else {  // Another attempt would do the same.
    conclude(TrialState::failed,
             trial_error(result_, lacks_metric(rules_->setup.metric, tally_.latest())));
  }
}

void TrialLife::on_transfer_fault(const Error& fault) {
  const std::string cause = fmt::format("its files could not be moved: {}", fault.what());
  switch (fault.code()) {
    case ErrorCode::not_found:  // If it recurs, the trial removes its own files.
      if (requeue("was set back, since " + cause)) return;
      [[fallthrough]];
    case ErrorCode::failed:
    case ErrorCode::invalid_argument:
      fail("failed: " + cause);
      return;
    default:
      on_machinery_fault("was set back, since " + cause);
  }
}

bool TrialLife::requeue(const std::string& phrase) {
  const bool has_run = phase_ == Phase::running || phase_ == Phase::concluding;
  const std::optional<double> pause_s = faults_.on_fault(result_.node, has_run);
  if (!pause_s) return false;
  retry_.pause_s = *pause_s;
  retry_.faulty_nodes = faults_.nodes();
  // Its files are left behind, since the fault may have cut them short.
  abandon(trial_error(result_, phrase));
  return true;
}

void TrialLife::on_machinery_fault(const std::string& phrase) {
  if (requeue(phrase)) return;
  refusal_.emplace(ErrorCode::unavailable,
                   trial_error(result_, phrase) +
                       "\nThat is no failure of the trial, but it keeps happening. With it put "
                       "right, the same name continues the experiment.");
  abandon();
}

void TrialLife::on_concluded(const proto::Receipt& receipt) {
  if (phase_ != Phase::concluding) return;
  if (receipt.has_fault()) return on_transfer_fault(runtime::from_proto(receipt.fault()));
  if (!refusal_ && !is_finished(result_.state) && result_.state != state_decided()) {
    conclude(state_decided());  // The scheduler has decided meanwhile.
    return;
  }
  const std::optional<Error> refusal = std::exchange(refusal_, {});
  if (result_.state == TrialState::pending && (!halt_ || (refusal && halt_ == Halt::over_budget))) {
    if (!refusal) return open();
    phase_ = Phase::resting;
    actions_.news.emplace_back(news::Refused{*refusal});
    return;
  }
  phase_ = Phase::resting;
  result_.error = is_finished(result_.state) ? receipt.error() : "";
  result_.checkpoint.reset();
  if (receipt.has_checkpoint())
    result_.checkpoint = result_.dir / checkpoint_name(result_.iteration);
  actions_.news.emplace_back(
      news::Settled{result_, is_finished(result_.state) ? std::nullopt : checkpoint()});
  if (halt_ && !has_finished()) actions_.news.emplace_back(news::Halted{});
}

proto::Conclude& TrialLife::fail(const std::string& phrase) {
  lost_until_ = 0;
  const int limit = rules_->options.max_failures;
  const bool gives_up = ++failures_ > limit && limit != Options::no_limit;
  return conclude(gives_up ? TrialState::failed : state_decided(), trial_error(result_, phrase));
}

proto::Conclude& TrialLife::conclude(TrialState state, std::string error) {
  const bool has_worker = std::exchange(phase_, Phase::concluding) == Phase::running;
  result_.state = state;
  result_.cut_short = state == TrialState::stopped && !verdict_.is_end();
  if (state == TrialState::stopped && error.empty()) {
    if (lost_until_ > 0) {
      note_remark(checkpoint_ == 0
                      ? "lost its files on that node."
                      : fmt::format("lost what it wrote after its checkpoint of iteration {}.",
                                    checkpoint_));
    }
    error = remarks();
  }
  result_.error = std::move(error);
  result_.iteration = tally_.scored_iteration();
  // What a clone has inherited says nothing of its own parameters.
  result_.metrics = tally_.valued_iteration() == inherited_ ? Metrics() : tally_.scored();
  actions_.close_session = true;
  actions_.news.emplace_back(news::Released{});
  proto::Conclude& conclusion = *entry().mutable_conclude();
  *conclusion.mutable_trial() = to_proto(result_);
  conclusion.mutable_trial()->set_failures(failures_);
  conclusion.set_attempt(attempt_);
  conclusion.set_starts_afresh(checkpoint_ == 0 && at_unsecured_checkpoint_.iteration() == 0);
  // Storage then puts its files in doubt.
  conclusion.set_node_lost(state == TrialState::stopped && lost_until_ > 0 && !has_worker);
  return conclusion;
}

proto::Entry& TrialLife::entry() {
  return std::get<proto::Entry>(actions_.news.emplace_back(proto::Entry()));
}

}  // namespace tuned::tune::detail
