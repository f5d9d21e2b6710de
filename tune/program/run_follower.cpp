#include "tune/program/run_follower.hpp"

#include <fmt/format.h>

#include "runtime/base/text.hpp"
#include "tune/proto/convert.hpp"
#include "tune/proto/layout.hpp"
#include "tune/proto/words.hpp"

namespace tuned::program {
namespace {

using Kind = Execution::Ending::Kind;
using tune::detail::Attempt;

// Keys of Conventions: what one trial finds out for later ones.
constexpr const char* goes_on_key = "seconds of saving before it goes on";
constexpr const char* repeats_key = "prints a count on several lines";

/// An acknowledgement is held back for this long, so that a save just after the line shows as such.
constexpr double first_hold_s = 0.1;
constexpr double later_hold_s = 0.03;
/// The longest quiet to wait for before a program is ended: one that a scheduler has stopped, and
/// one that is known to go on past max_iterations.
constexpr double quiet_when_cut_short_s = 5;
constexpr double quiet_when_it_goes_on_s = 0.25;
/// With time for fewer iterations than this, any may be the last, since their lengths vary.
constexpr double iterations_of_margin = 3;

std::optional<double> restored_value(const Attempt& attempt) {
  if (attempt.begin().iteration() == 0) return std::nullopt;
  const tune::Metrics metrics = tune::detail::from_proto(attempt.begin().metrics());
  const auto found = metrics.find(attempt.begin().metric());
  return found != metrics.end() ? found->second : NAN;
}

std::optional<bool> known_to_repeat(CommandTrial& trial) {
  const std::string known =
      trial.spec.reading.iteration.empty() ? "" : trial.attempt.agree(repeats_key, "");
  return known.empty() ? std::nullopt : std::optional(known == "yes");
}

}  // namespace

RunFollower::RunFollower(CommandTrial& trial)
    : trial_(trial),
      attempt_(trial.attempt),
      checkpoints_(attempt_, trial.folder.checkpoint_dir(), trial.spec.checkpoint_order),
      iterations_(trial.spec.reading.iteration, attempt_.iteration(),
                  tune::detail::from_proto(attempt_.begin().metrics()), known_to_repeat(trial)),
      execution_(trial.spec, trial.prepare(trial.only_run(), attempt_.iteration()),
                 trial.time_limit_s(), first_unit(), restored_value(attempt_)),
      outputs_(trial, execution_),
      names_the_checkpoint_(trial.spec.names_the_checkpoint()) {}

RunFollower::End RunFollower::follow() {
  if (attempt_.is_over()) outputs_.start_copying(waits_);
  while (true) {
    read();
    if (execution_.speaks()) {
      go_on();
      return End::speaks;
    }
    for (const Iteration& iteration : take_iterations()) {
      if (iteration.amends) {
        attempt_.amend(iteration.row.metrics);
        continue;
      }
      if (has_reported_ && !attempt_.is_over())
        checkpoints_.store(checkpoints_.order().if_next_line_at(iteration.row.time_s));
      if (attempt_.is_over()) return stop(iteration.row.time_s);
      report(iteration);
    }
    if (attempt_.is_over() && next_line_s_) return stop(next_line_s_);
    if (execution_.has_ended()) return on_exit();
    store_if_settled();
    if (attempt_.is_over() || may_end_at_a_late_row()) outputs_.start_copying(waits_);
    if (attempt_.is_over() && is_time_to_stop()) return stop(std::nullopt);
    acknowledge_if_due();
    go_on();
  }
}

bool RunFollower::uses_checkpoints() const {
  return names_the_checkpoint_ || !checkpoints_.is_empty();
}

bool RunFollower::halts_at_lines() {
  return uses_checkpoints() || outputs_.copies() || may_end_at(attempt_.iteration() + 1);
}

Reader::FirstUnit RunFollower::first_unit() {
  return [this, ask = trial_.first_unit()](const auto&... arguments) {
    if (halts_at_lines()) execution_.hold();
    return ask(arguments...);
  };
}

bool RunFollower::is_budget_near() const {
  const double iteration_s = std::max(iteration_s_, execution_.now_s() - line_s_);
  return attempt_.begin().has_budget_left_s() &&
         attempt_.time_left_s().value_or(INFINITY) < iterations_of_margin * iteration_s;
}

bool RunFollower::may_end_at(int number) const {
  return attempt_.may_end_at(number) || is_budget_near();
}

bool RunFollower::may_end_at_a_late_row() {
  if (const auto& held = iterations_.held()) return may_end_at(held->number);
  return execution_.reader().holds_a_bar() && may_end_at(attempt_.iteration() + 1);
}

double RunFollower::patience_s() {
  const bool has_work = uses_checkpoints() || outputs_.copies() || iterations_.held();
  return has_work ? next_look_s_ - execution_.now_s() : RunOutputs::poll_period_s;
}

void RunFollower::go_on() {
  const double halted_s = execution_.go_on();
  if (halted_s == 0) return;
  Halts& halts = checkpoints_.order().halts();
  halts.on_halt({execution_.now_s(), halted_s});
  if (outputs_.copies()) outputs_.copies()->order.halts() = halts;
}

void RunFollower::read() {
  execution_.read(patience_s());
  const bool is_at_a_line = execution_.reader().lines_with_the_metric() != lines_seen_;
  if (is_at_a_line && halts_at_lines()) execution_.halt();
  lines_seen_ = execution_.reader().lines_with_the_metric();
  const bool is_at_the_first_line =
      (lines_seen_ > 0 || execution_.reader().holds_a_bar()) && !std::exchange(has_printed_, true);
  const bool may_be_ended = attempt_.begin().max_iterations() > 0 ||
                            attempt_.begin().next_decision() > 0 ||
                            attempt_.begin().has_budget_left_s();
  if (may_be_ended && (is_at_the_first_line || outputs_.is_poll_due())) outputs_.poll();
  if (!waits_ && execution_.waits_for_them()) {
    waits_ = true;
    checkpoints_.order().on_waiting();
    if (outputs_.copies()) outputs_.copies()->order.on_waiting();
  }
  if (is_at_a_line || execution_.has_ended() || execution_.now_s() >= next_look_s_)
    look(is_at_a_line);
}

void RunFollower::look(bool is_at_a_line) {
  const double now_s = execution_.now_s();
  const auto began = std::chrono::steady_clock::now();
  std::vector<SaveWatch*> watches{&checkpoints_.watch()};
  if (outputs_.copies()) watches.push_back(&outputs_.copies()->watch);
  for (SaveWatch* watch : watches) watch->look(now_s);
  checkpoints_.watch().note_files_kept_open(now_s, is_at_a_line);
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
  next_look_s_ = now_s + polling_period_s(now_s - line_s_, took.count());
  for (SaveWatch* watch : watches) {
    if (!watch->has_a_save(now_s, is_at_a_line)) continue;
    execution_.halt();
    watch->look(now_s);
    std::ignore = checkpoints_.are_unread();  // Check first: copying reads the files.
    if (watch->has_a_save(now_s, is_at_a_line)) watch->copy();
  }
}

std::vector<Iteration> RunFollower::take_iterations() {
  std::vector<Iteration> complete;
  if (!has_reported_ && execution_.reader().has_rows() && checkpoints_.are_unread())
    iterations_.note_fresh_start();
  const bool knew = iterations_.repeats().has_value();
  for (Row& row : execution_.take_rows())
    std::ranges::move(iterations_.add(std::move(row)), std::back_inserter(complete));
  if (!knew && iterations_.repeats())
    std::ignore = attempt_.agree(repeats_key, *iterations_.repeats() ? "yes" : "no");
  const std::optional<Iteration>& held = iterations_.held();
  // If nothing follows the first count for long, take it that each count has one line.
  const bool is_overdue = held && !iterations_.repeats() &&
                          execution_.now_s() - held->row.time_s > 1 + 2 * held->row.time_s;
  if (held &&
      (is_overdue || (execution_.has_ended() && execution_.finish().kind == Kind::succeeded)))
    complete.push_back(*iterations_.release());
  return complete;
}

void RunFollower::report(const Iteration& iteration) {
  const Row& row = iteration.row;
  const double now_s = execution_.now_s();
  iteration_s_ = row.time_s - std::exchange(line_s_, row.time_s);
  // The next epoch's last line will be as far from its first as this one's was.
  next_line_s_ = row.span_s ? std::optional(now_s + *row.span_s) : std::nullopt;
  checkpoints_.on_line(line_s_);
  outputs_.on_line(line_s_, iteration.number, row.metrics.at(trial_.spec.reading.metric));
  if (next_line_s_) checkpoints_.order().on_gone_on(now_s, *next_line_s_);
  has_reported_ = true;
  if (may_end_at(iteration.number)) execution_.halt();
  report_with_usage(iteration);
  const bool may_be_the_last = attempt_.is_over() || is_budget_near();
  holds_acknowledgements_ = !next_line_s_ && (uses_checkpoints() || may_be_the_last);
  next_look_s_ = now_s + polling_period_s(0, 0);
  if (!may_be_the_last) return outputs_.stop_copying();
  // Files that are first seen now may be the next iteration's already.
  const bool is_too_late = execution_.has_ended() || (next_line_s_ && now_s - line_s_ > latency_s);
  if (!is_too_late) outputs_.start_copying(waits_);
  if (outputs_.copies()) outputs_.date_copies();
  if (outputs_.copies() && next_line_s_) outputs_.copies()->order.on_gone_on(now_s, *next_line_s_);
  if (!attempt_.is_at_limit()) return;
  if (const std::string known = attempt_.agree(goes_on_key, ""); !known.empty())
    saves_for_s_ = std::stod(known);
}

void RunFollower::report_with_usage(const Iteration& iteration) {
  tune::Metrics metrics = execution_.measure();
  add_earlier_attempts(attempt_.begin(), metrics);
  metrics.insert(iteration.row.metrics.begin(), iteration.row.metrics.end());
  attempt_.report_at(iteration.number, metrics, {}, false);
}

void RunFollower::store_if_settled() {
  const SaveOrder::Choice choice = checkpoints_.order().if_settled(execution_.now_s());
  if (choice.save > 0) attempt_.offer_to_leave();
  if (!checkpoints_.wants(choice)) return;
  execution_.halt();
  checkpoints_.store(choice);
  if (!attempt_.is_over()) holds_acknowledgements_ = false;
}

void RunFollower::acknowledge_if_due() {
  const double now_s = execution_.now_s();
  if (holds_acknowledgements_) {
    const bool is_saving = checkpoints_.order().is_saving() &&
                           now_s - checkpoints_.watch().changed_at_s() < later_hold_s;
    if (now_s - line_s_ < (waits_ ? later_hold_s : first_hold_s) || is_saving) return;
    // A program that is to pause need not begin another iteration.
    if (attempt_.is_pausing() && (waits_ || checkpoints_.is_current())) return;
  }
  if (!execution_.owes_acknowledgements()) return;
  holds_acknowledgements_ = false;
  checkpoints_.order().on_acknowledged(now_s);
  if (outputs_.copies()) outputs_.copies()->order.on_acknowledged(now_s);
  execution_.acknowledge();
}

bool RunFollower::has_settled(double most_s) {
  const double now_s = execution_.now_s();
  const SaveOrder& order = checkpoints_.order();
  const double quiet_s = now_s - std::max({line_s_, checkpoints_.watch().changed_at_s(),
                                           outputs_.copies()->watch.changed_at_s()});
  const bool is_held_up = waits_ && execution_.owes_acknowledgements();
  return !outputs_.copies()->order.is_saving() &&
         quiet_s >= (is_held_up ? later_hold_s : std::min(order.time_to_settle_s(), most_s));
}

bool RunFollower::is_a_line_overdue(double line_s) const {
  return execution_.now_s() - line_s > 1 + 2 * iteration_s_;
}

bool RunFollower::is_time_to_stop() {
  const double since_s = execution_.now_s() - line_s_;
  if (checkpoints_.order().at_end(execution_.now_s(), false).is_tentative &&
      !is_a_line_overdue(line_s_))
    return false;
  if (attempt_.is_pausing()) {
    // Pausing without a checkpoint would lose the iteration, so let the program run on and save.
    const bool has_nothing_to_show =
        checkpoints_.order().knows_the_order() && !checkpoints_.order().is_saving() &&
        trial_.spec.checkpoint_order != CheckpointOrder::print_then_save;
    return has_settled(INFINITY) &&
           (checkpoints_.is_current() || has_nothing_to_show || is_a_line_overdue(line_s_));
  }
  if (!attempt_.has_reached_its_end())
    return has_settled(quiet_when_cut_short_s) &&
           (!waits_ || !execution_.owes_acknowledgements() || since_s >= later_hold_s);
  if (saves_for_s_ && since_s >= 2 * *saves_for_s_ && has_settled(quiet_when_it_goes_on_s))
    return true;
  if (since_s < trial_.spec.wrap_up_s) return false;
  attempt_.remark(
      fmt::format("was ended {} s after its last iteration, when the command had not "
                  "finished. Its files may be incomplete. Raise {}.",
                  trial_.spec.wrap_up_s, wrap_up_limit.variable));
  outputs_.stop_copying();  // It may be writing its results, so keep the files as they are.
  return true;
}

RunFollower::End RunFollower::stop(std::optional<double> next_line_s) {
  const double now_s = execution_.now_s();
  const auto choose = [&](const SaveOrder& order) {
    return next_line_s ? order.if_next_line_at(*next_line_s) : order.at_end(now_s, false);
  };
  const SaveOrder::Choice files =
      outputs_.copies() ? choose(outputs_.copies()->order) : SaveOrder::Choice{};
  // No checkpoint where the program was restarted after its last iteration, to write results.
  const SaveOrder::Choice checkpoint =
      has_reported_ ? choose(checkpoints_.order()) : SaveOrder::Choice{};
  if (next_line_s || checkpoint.doubtful_file.empty()) {
    execution_.halt();
    checkpoints_.store(checkpoint);
  }
  if (next_line_s && checkpoint.is_tentative) {
    confirm_order(*next_line_s);
  } else if (checkpoint.save > 0 && checkpoint.doubtful_file.empty() &&
             checkpoints_.order().knows_the_order()) {
    // So that later trials learn what this last iteration has shown.
    checkpoints_.on_line(next_line_s.value_or(std::max(line_s_ + iteration_s_, now_s)));
  }
  for (const std::filesystem::path& file : execution_.finish().unflushed) {
    attempt_.remark(
        fmt::format("was ended with {} open, which may lack what it had buffered. Flush that in "
                    "each iteration.",
                    printable(file.filename().native())));
  }
  outputs_.keep(files, next_line_s.has_value());
  if (attempt_.is_pausing() && (checkpoint.is_too_quick || files.is_too_quick))
    keep_from_resuming();
  if (!attempt_.is_pausing() && !checkpoints_.is_current()) outputs_.remark_on_an_old_model(files);
  if (attempt_.has_reached_its_end() && checkpoints_.is_empty() && outputs_.lacks_a_model()) {
    std::ignore =
        attempt_.agree(tune::detail::note_key,
                       "the command had saved nothing that looks like a model when it was ended. "
                       "What it saves at its own end was not saved: for that, give it the number "
                       "of epochs in its arguments.");
  }
  if (has_reported_ && next_line_s && attempt_.is_at_limit() && !saves_for_s_) {
    std::ignore = attempt_.agree(goes_on_key,
                                 std::to_string(std::max(files.trailed_s, checkpoint.trailed_s)));
  }
  return End::stopped;
}

void RunFollower::keep_from_resuming() {
  const bool has_a_checkpoint = checkpoints_.has_stored() || attempt_.begin().iteration() > 0;
  if (!has_a_checkpoint || !outputs_.has_saved()) return;
  attempt_.disown_checkpoint();
  attempt_.remark(
      fmt::format("ran on too quickly to be paused at iteration {}, so it can go on only from its "
                  "start. Let it read a line from descriptor 3 after each line with the metric.",
                  attempt_.iteration()));
}

void RunFollower::confirm_order(double line_s) {
  checkpoints_.on_line(line_s);
  while (!execution_.has_ended() && !is_a_line_overdue(line_s)) {
    execution_.acknowledge();
    go_on();
    read();
    for (const Iteration& next : take_iterations()) {
      if (next.amends) continue;
      require_certain(checkpoints_.order().if_next_line_at(next.row.time_s).doubtful_file);
      return checkpoints_.on_line(next.row.time_s);
    }
  }
}

RunFollower::End RunFollower::on_exit() {
  const Kind kind = execution_.finish().kind;
  if (kind == Kind::succeeded) return End::its_own;
  if (kind == Kind::out_of_time && attempt_.is_over()) {
    if (!attempt_.has_reached_its_end()) return stop(std::nullopt);
    attempt_.remark(
        "was ended at its time limit after its last iteration, when the command had "
        "not finished. Its files may be incomplete.");
    outputs_.stop_copying();
    return stop(std::nullopt);
  }
  const SaveOrder::Choice choice = checkpoints_.order().at_end(execution_.now_s(), true);
  if (choice.doubtful_file.empty()) checkpoints_.store(choice);
  if (const std::optional<Iteration> held = iterations_.release(); held && !attempt_.is_over()) {
    report_with_usage(*held);
  } else if (kind == Kind::out_of_time && (outputs_.copies() || is_budget_near())) {
    outputs_.keep_at_budget();
  }
  return End::its_own;
}

}  // namespace tuned::program
