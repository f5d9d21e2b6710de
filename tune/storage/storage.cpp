#include "tune/storage/storage.hpp"

#include <fmt/format.h>

#include <system_error>
#include <utility>

#include "runtime/proto/convert.hpp"
#include "tune/space/text.hpp"
#include "tune/storage/identity.hpp"
#include "tune/storage/layout.hpp"
#include "tune/storage/summary.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::size_t history_part_bytes = std::size_t{256} << 10U;
/// The summary takes longer with every trial, so it gets a share of the time and not a period.
constexpr int rest_per_summary_time = 50;

/// What `move` throws, unless that is storage's own fault, which no other attempt would cure.
std::optional<Error> fault_of(const std::function<void()>& move) {
  try {
    move();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::system_error& error) {
    const int number = error.code().value();
    if (number == ENOSPC || number == EDQUOT || number == EROFS || number == EIO) throw;
    return Error(ErrorCode::failed, error.what());
  }
}

}  // namespace

proto::FromStorage Storage::handle(const proto::ToStorage& request) {
  for (const proto::Entry& entry : request.entries()) {
    if (entry.has_close()) {
      close(entry.close());
    } else if (!has_failed_) {
      guard([&] { carry_out(entry); });
    }
  }
  if (record_ && !has_failed_) guard([this] { record_->commit(); });
  if (has_failed_) answer_.clear_receipts();
  return std::exchange(answer_, {});
}

proto::FromStorage Storage::refresh() {
  if (!record_ || has_failed_) return {};
  guard([this] {
    for (auto& entry : active_) {
      Active& active = entry.second;
      active.folder.write_tables();
      if (active.is_unreachable) continue;
      active.is_unreachable = fault_of([&] { active.transfer->follow_logs(); }).has_value();
    }
    const Clock::time_point now = Clock::now();
    if (!is_summary_stale_ || now < next_summary_) return;
    write_summary(*record_, identity_, claim_->dir());
    is_summary_stale_ = false;
    next_summary_ = now + (Clock::now() - now) * rest_per_summary_time;
  });
  return std::exchange(answer_, {});
}

void Storage::guard(const std::function<void()>& work) {
  std::optional<Error> failure;
  try {
    return work();
  } catch (const Error& error) {
    failure = error;
  } catch (const std::exception& error) {
    failure.emplace(ErrorCode::failed,
                    fmt::format("the results cannot be kept: {}. With that put right, the same "
                                "name continues the experiment{}.",
                                error.what(), claim_ ? " in " + claim_->dir().native() : ""));
  }
  if (!std::exchange(has_failed_, true)) *answer_.mutable_failure() = runtime::to_proto(*failure);
}

void Storage::carry_out(const proto::Entry& entry) {
  if (entry.has_open() == record_.has_value()) {
    throw Error(ErrorCode::invalid_argument, "storage must be opened first, and once.");
  }
  if (entry.has_open()) open(entry.open());
  if (entry.has_read_history()) read_history();
  if (entry.has_create()) record_->add_trial(entry.create());
  if (entry.has_start()) start(entry.start());
  if (entry.has_secure()) secure(entry.secure());
  if (entry.has_conclude()) conclude(entry.conclude());
  if (entry.has_synced()) record_->set_synced(entry.synced());
  if (entry.has_iteration()) {
    record_->add_iteration(entry.iteration());
    active_.at(entry.iteration().trial()).folder.add(entry.iteration());
  }
}

void Storage::open(const proto::Open& request) {
  scope_ = request.scope();
  identity_ = request.identity();
  claim_.emplace(request.storage(), request.name());
  Record record(claim_->dir());
  std::optional<Record::Description> description = record.description();
  if (!description) {
    record.describe(description.emplace(Record::Description{identity_, request.seed()}));
  } else if (const std::string found = difference(description->identity, identity_);
             !found.empty()) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("the experiment in {} cannot be continued: {}. Choose another name for "
                            "a new one.",
                            claim_->dir().native(), as_utf8(found)));
  }
  record.interrupt_trials();
  record_.emplace(std::move(record));
  answer_.mutable_opened()->set_dir(claim_->dir());
  answer_.mutable_opened()->set_seed(description->seed);
  read_history();
}

void Storage::read_history() {
  *answer_.mutable_history() = record_->read_history(history_part_bytes);
  for (proto::History::Event& event : *answer_.mutable_history()->mutable_events()) {
    if (!event.has_trial() || is_finished(static_cast<TrialState>(event.trial().state()))) continue;
    proto::TrialRow& trial = *event.mutable_trial();
    const auto checkpoint =
        trial_dir(claim_->dir(), trial.id()) / checkpoint_name(trial.newest_checkpoint());
    if (!std::filesystem::is_directory(checkpoint)) trial.clear_newest_checkpoint();
  }
}

void Storage::start(const proto::Start& request) {
  has_started_a_trial_ = true;
  Active& active = activate(request.trial());
  record_->start_attempt(request);
  active.folder.drop_checkpoints_after(request.iteration());
  active.transfer.emplace(scratch_at(request.place()),
                          ScratchNames(request.trial(), request.attempt()), active.folder.dir(),
                          active.folder.is_new());
  if (request.iteration() == 0) return;
  active.fault = fault_of([&] { active.transfer->send_checkpoint(request.iteration()); });
  add_receipt(proto::Receipt::STARTED, request.trial(), request.attempt(), active.fault);
}

void Storage::secure(const proto::Secure& request) {
  Active& active = active_.at(request.trial());
  if (request.has_checkpoint() && !active.fault) {
    active.folder.make();
    active.fault = fault_of([&] { active.transfer->fetch_checkpoint(request.iteration()); });
  }
  proto::Receipt& receipt =
      add_receipt(proto::Receipt::SECURED, request.trial(), request.attempt(), active.fault);
  receipt.set_iteration(request.iteration());
  if (!request.has_checkpoint() || active.fault) return;
  receipt.set_has_checkpoint(true);
  record_->set_checkpoint(request.trial(), request.iteration());
  record_->commit();  // Until now the record has named the one that goes next.
  active.folder.add_checkpoint(request.iteration());
  active.folder.keep_newest_checkpoint_and(request.scored());
}

void Storage::conclude(const proto::Conclude& request) {
  proto::TrialRow trial = request.trial();
  Active& active = activate(trial.id());
  if (active.transfer && !request.node_lost()) {
    if (active.folder.is_new() && !active.folder.is_made()) active.transfer->adopt_scratch_folder();
    active.folder.make();
    const std::optional<Error> fault = fault_of([&] { active.transfer->collect(); });
    if (!active.fault) active.fault = fault;
    if (const std::string tail = request.quote_log() ? active.transfer->error_tail() : "";
        !tail.empty()) {
      trial.set_error(trial.error() + "\nThe end of its stderr.log:\n" + as_utf8(tail));
    }
    active.transfer->clear_node();
  }
  active.folder.write_tables();
  if (!request.needs_files()) active.fault.reset();
  proto::Receipt& receipt =
      add_receipt(proto::Receipt::CONCLUDED, trial.id(), request.attempt(), active.fault);
  if (!active.fault) {
    if (!trial.error().empty()) active.folder.add_error(trial.error());
    if (is_finished(static_cast<TrialState>(trial.state()))) {
      active.folder.keep_newest_checkpoint_and(trial.iteration());
    }
    trial.set_has_scored_checkpoint(active.folder.has_checkpoint(trial.iteration()));
    record_->conclude(trial);
    receipt.set_error(trial.error());
    receipt.set_has_checkpoint(trial.has_scored_checkpoint());
    is_summary_stale_ = true;
  }
  active_.erase(trial.id());
}

void Storage::close(const proto::Close& request) {
  const bool discards = (request.failed() || has_failed_) && !has_started_a_trial_;
  if (record_) {
    guard([this] {
      record_->interrupt_trials();
      record_->commit();
      write_summary(*record_, identity_, claim_->dir());
      for (auto& entry : active_) {
        Active& active = entry.second;
        active.folder.write_tables();
        if (active.transfer && !active.is_unreachable) {
          fault_of([&] { active.transfer->follow_logs(); });
        }
      }
    });
  }
  active_.clear();
  scratches_.clear();
  record_.reset();
  if (claim_ && discards) claim_->discard();
  claim_.reset();
  answer_.set_closed(true);
}

Storage::Active& Storage::activate(int trial_id) {
  if (const auto found = active_.find(trial_id); found != active_.end()) return found->second;
  return active_.emplace(trial_id, Active{TrialFolder(*record_, claim_->dir(), trial_id)})
      .first->second;
}

std::shared_ptr<Scratch> Storage::scratch_at(const proto::Place& place) {
  std::shared_ptr<Scratch>& scratch = scratches_[place.SerializeAsString()];
  if (!scratch) {
    scratch = reach_scratch(store_at_(runtime::from_proto(place.store())), scope_,
                            place.scope_folder(), claim_->dir());
  }
  return scratch;
}

proto::Receipt& Storage::add_receipt(proto::Receipt::Kind kind, int trial_id, int attempt,
                                     const std::optional<Error>& fault) {
  proto::Receipt& receipt = *answer_.add_receipts();
  receipt.set_kind(kind);
  receipt.set_trial(trial_id);
  receipt.set_attempt(attempt);
  if (fault) *receipt.mutable_fault() = runtime::to_proto(*fault);
  return receipt;
}

}  // namespace tuned::tune::detail
