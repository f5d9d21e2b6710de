#include "tune/program/conversation.hpp"

#include <fmt/format.h>

#include <cmath>

namespace tuned::program {
namespace {

/// Bounds how far a command runs ahead of an order to stop.
constexpr int max_skipped_answers = 1000;

/// The command has failed or ended where it was to save, so its report does not count.
struct NotSaved : std::exception {};

[[noreturn]] void refuse_message(const char* why) {
  throw Error(ErrorCode::failed, fmt::format("the command broke the protocol: {}", why));
}

}  // namespace

Conversation::Conversation(CommandTrial& trial, Execution& execution, Mode mode, Run run)
    : trial_(trial),
      attempt_(trial.attempt),
      execution_(execution),
      socket_(execution.socket()),
      mode_(mode),
      run_(std::move(run)) {}

void Conversation::assign() {
  Assignment assignment{.trial_id = trial_.trial.id(),
                        .folder = trial_.folder.dir(),
                        .run = run_,
                        .is_done = is_done(),
                        .may_skip = may_skip()};
  if (mode_ != Mode::one_of_runs) {
    assignment.iteration = attempt_.iteration();
    assignment.checkpoint = trial_.trial.checkpoint();
  }
  if (assignment.checkpoint && mode_ == Mode::own_process)
    assignment.checkpoint = trial_.folder.checkpoint_dir();  // It has been moved there.
  socket_.send(trial_line(attempt_.begin(), assignment));
}

void Conversation::answer() {
  if (!execution_.speaks()) return;
  while (std::optional<Message> message = next_message()) hear(*std::move(message));
  if (!execution_.has_ended()) return;
  if (!error_.empty()) execution_.fail(error_);
  if (socket_.has_input() && execution_.finish().kind == Execution::Ending::Kind::succeeded)
    refuse_message("its last message lacks a line break.");
}

void Conversation::follow() {
  const double wrap_up_s = trial_.spec.wrap_up_s;
  for (answer(); !execution_.has_ended(); answer()) {
    if (wants_the_next_ && mode_ == Mode::kept_process) return;
    const double left_s = stopped_at_s_.value_or(HUGE_VAL) + wrap_up_s - execution_.now_s();
    if (left_s > 0) {
      execution_.read(left_s);
      continue;
    }
    attempt_.remark(
        fmt::format("was ended {} s after it was told to stop. Its files may be incomplete. "
                    "Raise {}.",
                    wrap_up_s, wrap_up_limit.variable));
    std::ignore = execution_.finish();
  }
}

std::optional<Message> Conversation::next_message() {
  while (const std::optional<std::string_view> line = socket_.next_line()) {
    if (line->find_first_not_of(" \t\r") != std::string_view::npos) return parse_message(*line);
  }
  return std::nullopt;
}

void Conversation::hear(Message message) {
  if (wants_the_next_) refuse_message("it went on after `next`, and had no trial.");
  switch (message.type) {
    case Message::Type::hello:
      // A process that serves many trials must not make the first seem slow.
      if (mode_ == Mode::kept_process && !has_reported_) attempt_.restart_clock();
      return assign();
    case Message::Type::report:
      return hear_report(std::move(message));
    case Message::Type::saved:
      refuse_message("it sent `saved`, and had not been asked to save.");
    case Message::Type::error:
      if (error_.empty()) error_ = std::move(message.text);
      return;
    case Message::Type::next:
      wants_the_next_ = true;
      if (mode_ != Mode::kept_process) socket_.end_sending();
  }
}

void Conversation::hear_report(Message report) try {
  if (has_said_stop()) refuse_message("it reported after its last iteration. End at `stop`.");
  const bool waits = report.waits;
  const bool goes_on = !is_done() && error_.empty() && record(std::move(report));
  has_reported_ = true;
  if (!goes_on) stopped_at_s_ = execution_.now_s();
  if (waits) socket_.send(goes_on ? continue_line(may_skip()) : std::string(stop_line));
} catch (const NotSaved&) {
  if (execution_.has_ended() && execution_.finish().kind == Execution::Ending::Kind::succeeded &&
      error_.empty()) {
    refuse_message("it ended where it was to save. Send `saved`.");
  }
}

bool Conversation::record(Message report) {
  const auto done = report.metrics.find("done");
  const bool is_last = done != report.metrics.end() && done->second != 0;
  if (mode_ == Mode::one_of_runs) {
    rows_.push_back({std::move(report.metrics)});
    return !is_last;
  }
  if (mode_ == Mode::own_process) {
    tune::Metrics measured = execution_.measure();
    add_earlier_attempts(attempt_.begin(), measured);
    measured.merge(report.metrics);
    report.metrics = std::move(measured);
  }
  if (report.is_afresh && !trial_.spec.names_the_checkpoint()) attempt_.note_fresh_start();
  tune::Trial::Save save;
  if (report.can_save) save = [this](const std::filesystem::path& folder) { await_save(folder); };
  return attempt_.report_at(0, report.metrics, save, is_last,
                            {.may_be_stopped = report.waits,
                             .must_save = report.must_save,
                             .saves_at_end = report.saves_at_end,
                             .as_reported = report.as_reported});
}

void Conversation::await_save(const std::filesystem::path& folder) {
  socket_.send(save_line(folder));
  std::optional<Message> message = next_message();
  for (; !message; message = next_message()) {
    if (execution_.has_ended()) throw NotSaved();
    execution_.read(HUGE_VAL);
  }
  if (message->type == Message::Type::saved) return;
  if (message->type != Message::Type::error) refuse_message("the answer to `save` is `saved`.");
  error_ = std::move(message->text);
  throw NotSaved();
}

bool Conversation::is_done() const {
  return mode_ != Mode::one_of_runs && (attempt_.is_over() || attempt_.begin().done());
}

int Conversation::may_skip() const {
  if (mode_ == Mode::one_of_runs) return max_skipped_answers;
  return is_done() ? 0 : std::min(attempt_.reports_without_a_decision(), max_skipped_answers);
}

}  // namespace tuned::program
