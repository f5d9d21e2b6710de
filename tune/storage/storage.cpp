#include "tune/storage/storage.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "runtime/base/files/disk.hpp"
#include "runtime/base/files/file_error.hpp"
#include "runtime/base/log.hpp"
#include "runtime/proto/convert.hpp"
#include "tune/proto/layout.hpp"
#include "tune/proto/words.hpp"
#include "tune/storage/changes/code.hpp"
#include "tune/storage/continuation.hpp"
#include "tune/storage/database/identity.hpp"
#include "tune/storage/files/file_system.hpp"
#include "tune/storage/files/log_limit.hpp"
#include "tune/storage/tables/summary.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::size_t history_part_bytes = std::size_t{256} << 10U;
/// The summary takes longer with every trial, so it gets a share of the time and not a period.
constexpr int rest_per_summary_time = 50;
/// How long an experiment that ends early waits for transfers under way.
constexpr std::chrono::seconds patience_at_close{5};
constexpr int max_guiding_trials = 2000;

/// `place` reads like " in /a/b".
Error as_failure(const std::exception& error, const std::string& place) {
  if (const Error* known = classified(error)) return *known;
  const int number = errno_of(error).value();
  const bool is_full = number == ENOSPC || number == EDQUOT;
  return {ErrorCode::failed,
          fmt::format("{}: {}. With {}, the same name continues the experiment{}.",
                      is_full ? "storage is full" : "the results cannot be kept", error.what(),
                      is_full ? "space freed" : "that put right", place)};
}

}  // namespace

proto::FromStorage Storage::handle(const proto::ToStorage& request) {
  verify_folder();
  for (const proto::Entry& entry : request.entries()) {
    if (entry.has_close()) {
      close(entry.close());
    } else if (!has_failed_) {
      guard([&] { carry_out(entry); });
    }
  }
  return commit();
}

proto::FromStorage Storage::go_on() {
  verify_folder();
  if (attempts_) run_sequels();
  return commit();
}

void Storage::read_ahead() {
  if (!has_more_history_ || history_ahead_ || !record_ || has_failed_) return;
  guard([this] { history_ahead_ = record_->read_history(history_part_bytes); });
}

proto::FromStorage Storage::refresh() {
  if (!record_ || has_failed_) return {};
  guard([this] {
    lock_->verify();
    record_time();
    attempts_->refresh();
    flusher_->begin_round();
    const Clock::time_point now = Clock::now();
    if (summarized_ == attempts_->concluded() || now < next_summary_) return;
    write_summary(*record_, identity_, lock_->pinned_dir(), lock_->pinned_dir());
    summarized_ = attempts_->concluded();
    next_summary_ = now + (Clock::now() - now) * rest_per_summary_time;
  });
  return std::exchange(answer_, {});
}

void Storage::guard(const std::function<void()>& work) {
  std::optional<Error> failure;
  try {
    return work();
  } catch (const std::exception& error) {
    failure = as_failure(error, lock_ ? " in " + lock_->dir().native() : "");
  }
  try {
    if (record_) lock_->verify();
  } catch (const Error& cause) {
    failure = cause;
  }
  if (lock_) failure = Error(failure->code(), lock_->with_real_paths(failure->what()));
  if (record_) record_->roll_back();  // Nothing of a half-made change was acknowledged.
  if (!std::exchange(has_failed_, true)) *answer_.mutable_failure() = runtime::to_proto(*failure);
}

void Storage::verify_folder() {
  if (record_) guard([this] { lock_->verify(); });
}

proto::FromStorage Storage::commit() {
  if (record_ && !has_failed_) guard([this] { record_->commit(); });
  if (has_failed_) {
    answer_.clear_receipts();
    answer_.clear_stage();
    answer_.clear_history();
    answer_.clear_echo();
  }
  for (proto::Receipt& receipt : *answer_.mutable_receipts()) {
    if (!lock_ || !receipt.has_fault()) continue;
    receipt.mutable_fault()->set_message(lock_->with_real_paths(receipt.fault().message()));
  }
  return std::exchange(answer_, {});
}

void Storage::carry_out(const proto::Entry& entry) {
  if (entry.has_open() == record_.has_value()) {
    throw Error(ErrorCode::invalid_argument, "storage must be opened first, and once.");
  }
  if (entry.has_open()) open(entry.open());
  if (entry.has_next_stage()) begin_stage();
  if (entry.has_read_history()) read_history();
  if (entry.has_create()) record_->add_trial(entry.create());
  if (entry.has_clone()) attempts_->clone(entry.clone());
  // A trial whose worker could not start is pending, and the same name is to continue it.
  const bool is_set_back = entry.has_conclude() &&
                           !is_finished(static_cast<TrialState>(entry.conclude().trial().state()));
  if (entry.has_start() || is_set_back) {
    has_started_a_trial_ = true;
    if (mirror_) mirror_->begin();  // From here on, no failure discards the experiment.
  }
  if (entry.has_start()) attempts_->start(entry.start());
  if (entry.has_secure()) attempts_->secure(entry.secure());
  if (entry.has_conclude()) attempts_->conclude(entry.conclude());
  if (entry.has_convention()) record_->add_convention(entry.convention());
  if (entry.has_echo()) answer_.set_echo(true);
  if (entry.has_synced()) record_->set_synced(entry.synced());
  if (entry.has_iteration()) attempts_->add(entry.iteration());
  if (entry.has_confirmation()) record_confirmation(entry.confirmation());
}

void Storage::open(proto::Open request) {
  identity_ = request.identity();
  const std::uint64_t log_limit = max_log_bytes();
  if (!lock_) lock_.emplace(request.storage(), request.name());
  require_space(lock_->dir());
  Record record(lock_->dir());
  std::optional<Record::Description> description = record.description();
  // What a space forbids is not recorded, since it may be code. So each run checks the trials.
  const bool may_forbid_otherwise =
      description && (request.forbids_any() || !record.newest_outside(1).empty());
  if (!description) {
    record.describe(description.emplace(Record::Description{identity_, request.seed()}));
  }
  const bool has_new_objective =
      Continuation::check(record, description->identity, identity_, lock_->dir());
  if (!request.has_placed() &&
      (may_forbid_otherwise || !space_difference(description->identity, identity_).empty())) {
    *answer_.mutable_to_place() = record.placed_trials(identity_);
    return;  // With the lock held, until the next Open.
  }
  record.interrupt_trials();
  lock_->begin();
  Mirror::disown(lock_->pinned_dir());
  if (!request.upload().empty()) {
    mirror_ = std::make_unique<Mirror>(request.upload(), *lock_, record);
  } else {
    Mirror::note_run_without_upload(record);
  }
  flusher_.emplace(lock_->pinned_dir());
  record_.emplace(std::move(record));
  attempts_.emplace(Attempts::Home{lock_->pinned_dir(), request.scope(), *record_, *flusher_,
                                   mirror_.get(), log_limit, request.retention()},
                    store_at_, wake_, answer_);
  *request.mutable_code() = salted(request.code(), record_->salt());
  begin_run(request.code());
  if (!request.command_json().empty()) record_->set_command(request.command_json());
  continuation_.emplace(*record_, *lock_, mirror_.get(), request, has_new_objective);
  answer_.mutable_opened()->set_dir(lock_->dir());
  answer_.mutable_opened()->set_seed(description->seed);
  answer_.mutable_opened()->set_max_log_bytes(log_limit);
  for (proto::Convention& known : record_->conventions())
    *answer_.mutable_opened()->add_conventions() = std::move(known);
  for (proto::TrialRow& trial : record_->newest_outside(max_guiding_trials))
    *answer_.mutable_opened()->add_outside() = std::move(trial);
  begin_stage();
}

void Storage::begin_run(const proto::Code& code) {
  const Record::Past past = record_->begin_run(code);
  record_->commit();
  if (past.closed_in_boot.empty() || past.closed_in_boot != boot_id()) {
    std::error_code ignored;
    std::filesystem::remove(lock_->pinned_dir() / report_name,
                            ignored);  // It may lack that run's trials.
    repair(*record_, lock_->pinned_dir());
  }
  has_begun_ = true;
  record_confirmation("");  // This run may find other finalists.
  opened_at_ = net::AwakeClock::now();
  earlier_seconds_ = past.seconds;
  answer_.mutable_opened()->set_seconds(past.seconds);
}

void Storage::begin_stage() {
  *answer_.mutable_stage() = continuation_->next_stage();
  if (continuation_->take_has_changed()) {
    // These files would name a best trial that may no longer be the best.
    for (const std::string_view name : {report_name, std::string_view("best.json")}) {
      std::filesystem::remove(lock_->pinned_dir() / name);
    }
    record_->commit();
    write_summary(*record_, identity_, lock_->pinned_dir(), lock_->pinned_dir());
  }
  record_->rewind_history();
  read_history();
}

void Storage::record_time() {
  const std::chrono::duration<double> run = net::AwakeClock::now() - opened_at_;
  record_->set_seconds(earlier_seconds_ + run.count());
  record_->commit();
}

void Storage::record_confirmation(const std::string& json) {
  if (json == record_->confirmation()) return;
  record_->set_confirmation(json);
  std::filesystem::remove(lock_->pinned_dir() / report_name);  // It is written again at the close.
}

void Storage::read_history() {
  if (!history_ahead_) history_ahead_ = record_->read_history(history_part_bytes);
  *answer_.mutable_history() = *std::exchange(history_ahead_, std::nullopt);
  has_more_history_ = answer_.history().has_more();
  for (proto::History::Event& event : *answer_.mutable_history()->mutable_events()) {
    if (!event.has_trial() || is_finished(static_cast<TrialState>(event.trial().state()))) continue;
    proto::TrialRow& trial = *event.mutable_trial();
    const auto checkpoint =
        trial_dir(lock_->pinned_dir(), trial.id()) / checkpoint_name(trial.newest_checkpoint());
    if (trial.newest_checkpoint() == 0 || std::filesystem::is_directory(checkpoint)) continue;
    // A power cut may have kept this checkpoint's removal, and lost the commit of the next.
    trial.set_newest_checkpoint(
        StoredTrial(*record_, lock_->pinned_dir(), trial.id()).newest_usable_checkpoint());
  }
}

/// The results are whole without it, so its failure is not the experiment's.
void Storage::refresh_report() try {
  const std::filesystem::path file = lock_->pinned_dir() / report_name;
  if (has_started_a_trial_ || !exists(file)) write_report_(*record_, lock_->dir(), file);
} catch (const std::exception& error) {
  if (!errno_of(error)) throw;
  runtime::log().warn("{} was not written: {}. Use `tuned report`.", report_name,
                      errno_of(error).message());
}

void Storage::close(const proto::Close& request) {
  const bool discards = (request.failed() || has_failed_) && !has_started_a_trial_;
  if (attempts_) {
    if (!has_failed_) guard([this] { attempts_->refresh(); });
    const Clock::time_point deadline = Clock::now() + patience_at_close;
    while (!has_failed_ && attempts_->await(deadline)) run_sequels();
    attempts_->abandon();
    attempts_.reset();
  }
  verify_folder();
  if (record_ && lock_->is_lost()) {
    record_->keep_log(true);  // The log's path may be another record's by now.
    mirror_.reset();
    flusher_.reset();
  } else if (record_ && has_begun_) {
    guard([this] {
      record_->interrupt_trials();
      if (!has_failed_) record_->set_closed(boot_id());
      record_time();
      write_summary(*record_, identity_, lock_->pinned_dir(), lock_->pinned_dir());
      refresh_report();
    });
  }
  if (mirror_ && discards) mirror_->withdraw();
  if (mirror_ && !discards) guard([&] { mirror_->finish(request.failed() || has_failed_); });
  continuation_.reset();
  mirror_.reset();
  record_.reset();
  if (flusher_ && !discards) guard([this] { flusher_->finish(); });
  flusher_.reset();
  if (lock_ && discards) lock_->discard();
  lock_.reset();
  answer_.set_closed(true);
}

void Storage::run_sequels() {
  for (const TransferQueue::Completion& sequel : attempts_->take_sequels()) {
    if (!has_failed_) guard(sequel);
  }
}

}  // namespace tuned::tune::detail
