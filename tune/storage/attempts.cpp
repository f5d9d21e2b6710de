#include "tune/storage/attempts.hpp"

#include <tuple>
#include <utility>

#include "runtime/base/files/disk.hpp"
#include "runtime/base/files/files.hpp"
#include "runtime/base/text.hpp"
#include "runtime/proto/convert.hpp"
#include "tune/proto/layout.hpp"
#include "tune/proto/words.hpp"

namespace tuned::tune::detail {

Attempts::Attempts(Home home, StoreAt store_at, std::function<void()> wake,
                   proto::FromStorage& answer)
    : home_(std::move(home)),
      store_at_(std::move(store_at)),
      answer_(answer),
      transfer_queue_(std::in_place, std::move(wake)) {}

template <class Work, class Then>
void Attempts::move_files(int trial_id, Work work, Then then) {
  const std::shared_ptr<Transfer> transfer = active_.at(trial_id).transfer;
  transfer_queue_->run(
      {trial_id, &transfer->scratch(),
       [transfer, work](const TransferOptions& effort) { return work(*transfer, effort); },
       [this, trial_id, then = std::move(then)](const std::optional<Error>& fault) {
         if (Active& active = active_.at(trial_id); !active.fault) active.fault = fault;
         then();
       }});
}

void Attempts::clone(const proto::Clone& request) {
  if (!request.has_iteration()) return home_.record.add_clone(request);
  const proto::TrialRow& trial = request.trial();
  const std::string name = checkpoint_name(trial.newest_checkpoint());
  const std::filesystem::path dir = trial_dir(home_.dir, trial.id());
  const std::filesystem::path partial = dir / std::string(partial_prefix).append("checkpoint");
  const auto held = tell_mirror(trial.id(), false);
  remove_tree(dir);  // What a crash has left of a clone that was never recorded.
  std::filesystem::create_directories(dir);
  link_tree(trial_dir(home_.dir, trial.cloned_from()) / name, partial);
  flush_tree(partial);
  std::filesystem::rename(partial, dir / name);
  StoredFiles(trial_dir(home_.dir, trial.cloned_from())).link_into(dir);
  flush({dir, dir.parent_path()});
  home_.record.add_clone(request);
  home_.record.commit();
}

void Attempts::start(const proto::Start& request) {
  const int id = request.trial();
  Active& active = activate(id);
  home_.record.start_attempt(request);
  if (home_.mirror != nullptr && (request.attempt() > 0 || !active.folder.is_new())) {
    home_.mirror->note_restart(id);
  }
  if (!active.folder.is_new()) {
    const auto held = tell_mirror(id, false);
    home_.record.commit();
    active.folder.drop_iterations_after(request.iteration());
    if (request.iteration() == 0) StoredFiles(active.folder.dir()).start_afresh();
  }
  active.transfer =
      std::make_shared<Transfer>(scratch_at(request.place()), ScratchNames(id, request.attempt()),
                                 active.folder.dir(), active.folder.is_new(), home_.max_log_bytes);
  if (request.iteration() == 0) return;
  active.is_restoring = true;
  const auto send = [iteration = request.iteration()](Transfer& transfer,
                                                      const TransferOptions& effort) {
    return transfer.restore(iteration, effort);
  };
  move_files(id, send, [this, id, attempt = request.attempt(), &active] {
    active.is_restoring = false;
    add_receipt(proto::Receipt::STARTED, id, attempt, active.fault);
  });
}

void Attempts::add(const proto::Iteration& row) {
  home_.record.add_iteration(row);
  active_.at(row.trial()).folder.add(row);
}

void Attempts::secure(const proto::Secure& request) {
  Active& active = active_.at(request.trial());
  if (!request.has_checkpoint() || active.fault) return on_secured(request);
  require_space(home_.dir);
  home_.record.commit();
  active.folder.make();
  const auto fetch = [request, &flusher = home_.flusher](Transfer& transfer,
                                                         const TransferOptions& effort) {
    if (!effort.may_wait) return false;
    transfer.fetch_checkpoint(request.iteration(), request.checkpoint_files(), effort.stop);
    // Flush the checkpoint's report, so that it can replace the older checkpoint after a crash.
    flusher.flush_record();
    return true;
  };
  move_files(request.trial(), fetch, [this, request] { on_secured(request); });
}

void Attempts::on_secured(const proto::Secure& request) {
  Active& active = active_.at(request.trial());
  proto::Receipt& receipt =
      add_receipt(proto::Receipt::SECURED, request.trial(), request.attempt(), active.fault);
  receipt.set_iteration(request.iteration());
  if (!request.has_checkpoint() || active.fault) return;
  receipt.set_has_checkpoint(true);
  const auto held = tell_mirror(request.trial(), false);
  home_.record.set_checkpoint(request.trial(), request.iteration());
  active.folder.add_checkpoint(request.iteration());
  active.folder.keep_checkpoints(home_.retention, request.scored());
}

void Attempts::conclude(const proto::Conclude& request) {
  // Where scratch folders share the disk, that may be why the attempt has ended as it has.
  require_space(home_.dir);
  const int id = request.trial().id();
  Active& active = activate(id);
  if (!active.transfer) return on_collected(request);
  const bool collects = !request.node_lost();
  if (!collects || active.is_restoring) transfer_queue_->cancel(id);
  if (collects) {
    if (active.folder.is_new() && !active.folder.is_made()) active.transfer->adopt_scratch_folder();
    active.folder.make();
  }
  const auto collect = [collects](Transfer& transfer, const TransferOptions& effort) {
    return !collects || transfer.collect(effort);
  };
  move_files(id, collect, [this, request] { on_collected(request); });
}

void Attempts::on_collected(const proto::Conclude& request) {
  proto::TrialRow trial = request.trial();
  Active& active = active_.at(trial.id());
  if (const std::string tail =
          active.transfer && request.quote_log() ? active.transfer->error_tail() : "";
      !tail.empty()) {
    trial.set_error(trial.error() + "\nThe end of its stderr.log:\n" + as_utf8(tail));
  }
  if (!request.needs_files()) active.fault.reset();
  proto::Receipt& receipt =
      add_receipt(proto::Receipt::CONCLUDED, trial.id(), request.attempt(), active.fault);
  if (active.fault) {
    active.folder.write_tables();
  } else {
    const bool has_finished = is_finished(static_cast<TrialState>(trial.state()));
    const auto held = tell_mirror(trial.id(), has_finished);
    trial.set_has_scored_checkpoint(active.folder.has_checkpoint(trial.iteration()));
    home_.record.conclude(trial);
    if (request.starts_afresh() && !has_finished) home_.record.set_checkpoint(trial.id(), 0);
    if (has_finished) active.folder.keep_checkpoints(home_.retention, trial.iteration());
    active.folder.write_tables();  // It commits first.
    if (!trial.error().empty()) active.folder.add_error(trial.error());
    if (has_finished) active.folder.finish();
    if (has_finished && (!active.folder.is_new() || active.folder.has_checkpoints())) {
      StoredFiles(active.folder.dir()).finish(home_.mirror != nullptr);
    }
    if (has_finished && request.node_lost() && !trial.error().empty()) {
      // Its error says what was left behind on the node.
      OutputFile(active.folder.dir() / doubt_name, OutputFile::Keep::nothing)
          .write(trial.error() + '\n');
    }
    receipt.set_error(trial.error());
    receipt.set_has_checkpoint(trial.has_scored_checkpoint());
    ++concluded_;
  }
  home_.flusher.add_logs(trial.id());
  if (active.transfer && request.node_lost()) sweep(active.transfer);
  active_.erase(trial.id());
}

void Attempts::refresh() {
  transfer_queue_->check_nodes();
  for (auto& [trial_id, active] : active_) {
    active.folder.write_tables();
    home_.flusher.add_logs(trial_id);
    follow_logs(trial_id, active);
  }
}

bool Attempts::await(std::chrono::steady_clock::time_point deadline) {
  for (const int id : sweeps_)
    transfer_queue_->cancel(id);  // The scope's end removes those files anyway.
  return transfer_queue_->await(deadline);
}

void Attempts::abandon() {
  transfer_queue_.reset();
  for (const auto& entry : active_) std::ignore = tell_mirror(entry.first, false);
  active_.clear();
}

void Attempts::sweep(const std::shared_ptr<Transfer>& transfer) {
  const int id = *sweeps_.insert(sweeps_.empty() ? -1 : *sweeps_.begin() - 1).first;
  transfer_queue_->run(
      {id, &transfer->scratch(),
       [transfer](const TransferOptions& effort) { return transfer->clear_node(effort); },
       [this, id](const std::optional<Error>& /*fault*/) { sweeps_.erase(id); }});
}

void Attempts::follow_logs(int trial_id, const Active& active) {
  const std::shared_ptr<Transfer>& transfer = active.transfer;
  if (!transfer || transfer_queue_->is_busy(trial_id)) return;
  transfer_queue_->run(
      {trial_id, &transfer->scratch(),
       [transfer](const TransferOptions& effort) { return transfer->follow_logs(effort); },
       [](const std::optional<Error>& /*tried again next time*/) {}});
}

std::unique_lock<std::mutex> Attempts::tell_mirror(int trial_id, bool has_finished) {
  Mirror* const mirror = home_.mirror;
  return mirror != nullptr ? mirror->change(trial_id, has_finished)
                           : std::unique_lock<std::mutex>();
}

Attempts::Active& Attempts::activate(int trial_id) {
  if (const auto found = active_.find(trial_id); found != active_.end()) return found->second;
  return active_.emplace(trial_id, Active{StoredTrial(home_.record, home_.dir, trial_id)})
      .first->second;
}

std::shared_ptr<Scratch> Attempts::scratch_at(const proto::Place& place) {
  std::shared_ptr<Scratch>& scratch = scratches_[place.SerializeAsString()];
  if (!scratch || scratch->is_stale()) {
    NodeStore store = store_at_(runtime::from_proto(place.store()));
    scratch = visible_scratch(store, place.scope_folder(), home_.dir);
    if (!scratch) scratch = distant_scratch(std::move(store), home_.scope);
  }
  return scratch;
}

proto::Receipt& Attempts::add_receipt(proto::Receipt::Kind kind, int trial_id, int attempt,
                                      const std::optional<Error>& fault) {
  proto::Receipt& receipt = *answer_.add_receipts();
  receipt.set_kind(kind);
  receipt.set_trial(trial_id);
  receipt.set_attempt(attempt);
  if (fault) *receipt.mutable_fault() = runtime::to_proto(*fault);
  return receipt;
}

}  // namespace tuned::tune::detail
