#include "tune/storage/upload/mirror.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "net/keys.hpp"
#include "net/thread.hpp"
#include "runtime/base/files/disk.hpp"
#include "runtime/base/files/file_error.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/text.hpp"
#include "tune/proto/layout.hpp"
#include "tune/proto/words.hpp"
#include "tune/storage/database/record_file.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

/// Trials that end meanwhile go together.
constexpr std::chrono::milliseconds rest_between_uploads{1'000};
/// Each upload sends the whole record. Without a longer rest after a large one, that work would
/// grow with the square of the trials.
constexpr std::uintmax_t record_bytes_per_rest = std::uintmax_t{1} << 20U;
constexpr int max_doublings = 7;
constexpr int tries_at_the_end = 8;

ChangedTrials news_in(Record& record) {
  ChangedTrials trials;
  record.for_each_trial([&](const proto::TrialRow& trial) {
    auto& known = trials[trial.id()];
    known.has_finished = is_finished(static_cast<TrialState>(trial.state()));
    known.has_ever_finished = known.has_finished || trial.retries() > 0;
  });
  return trials;
}

std::size_t count_finished(const ChangedTrials& trials) {
  return static_cast<std::size_t>(std::ranges::count_if(
      trials, [](const auto& trial) { return trial.second.has_ever_finished; }));
}

std::chrono::milliseconds rest_after(std::uintmax_t record_bytes) {
  return rest_between_uploads * (1 + static_cast<int>(record_bytes / record_bytes_per_rest));
}

ErrorCode code_of(const std::exception& error) {
  const Error* own = classified(error);
  return own != nullptr ? own->code() : ErrorCode::unavailable;
}

std::string sentence(const std::exception& error) {
  std::string text = as_utf8(error.what());
  return text.ends_with('.') || text.ends_with("./") ? text : text + '.';
}

}  // namespace

Lineage::Lineage(const std::string& text) {
  std::istringstream words(text);
  for (Run run; words >> run.id >> run.finished_at_start;) runs_.push_back(run);
}

std::string Lineage::text() const {
  std::string lines;
  for (const Run& run : runs_) lines += fmt::format("{} {}\n", run.id, run.finished_at_start);
  return lines;
}

std::string Lineage::add_run(std::size_t finished_trials) {
  return runs_.emplace_back(Run{net::random_id(), finished_trials}).id;
}

bool Lineage::includes(const std::string& run, std::size_t finished_trials) const {
  auto found = std::ranges::find(runs_, run, &Run::id);
  if (found == runs_.end()) return false;
  // A copy that was taken during that run has only the part before its own next run.
  return ++found == runs_.end() || finished_trials <= found->finished_at_start;
}

Mirror::Mirror(const std::string& upload, const ExperimentLock& folder_lock, Record& record,
               std::chrono::milliseconds first_pause)
    : folder_lock_(folder_lock),
      id_line_(record.id() + '\n'),
      lineage_(record.lineage()),
      first_pause_(first_pause),
      known_(news_in(record)),
      changed_(known_) {  // An earlier run may not have uploaded them.
  run_ = lineage_.add_run(count_finished(known_));
  record.set_lineage(lineage_.text());
  record.commit();
  flush({write_ahead_log_in(folder_lock.pinned_dir())});  // Before a marker names these ids.
  try {
    target_ = is_remote(upload) ? rclone_target(upload, folder_lock.dir().filename())
                                : folder_target(upload, folder_lock.dir());
    take_place({});
  } catch (const std::exception& error) {
    if (!target_ && code_of(error) == ErrorCode::invalid_argument) throw;
    const ErrorCode code = code_of(error);
    throw Error(code == ErrorCode::unavailable ? ErrorCode::invalid_argument : code,
                fmt::format("cannot upload to {}: {}{}",
                            as_utf8(target_ ? target_->name() : upload), sentence(error),
                            code == ErrorCode::unavailable ? " Check the option upload." : ""));
  }
}

Mirror::~Mirror() {
  stop_.request_stop();
  stop_thread();
}

void Mirror::disown(const fs::path& experiment_dir) { fs::remove(experiment_dir / marker_name); }

void Mirror::note_run_without_upload(Record& record) {
  const std::string text = record.lineage();
  if (text.empty()) return;
  Lineage lineage(text);
  lineage.add_run(count_finished(news_in(record)));
  record.set_lineage(lineage.text());
}

void Mirror::begin() {
  if (!thread_.joinable()) thread_ = net::start_thread("tuned-upload", [this] { work(); });
}

void Mirror::note_restart(int trial_id) {
  const std::lock_guard lock(mutex_);
  known_[trial_id].has_restarted = true;
}

std::unique_lock<std::mutex> Mirror::change(int trial_id, bool has_finished) {
  std::unique_lock lock(mutex_);
  if (changed_.empty()) has_news_.notify_one();
  known_[trial_id].has_finished = has_finished;
  known_[trial_id].has_ever_finished |= has_finished;
  known_[trial_id].has_changed = true;
  changed_[trial_id] = known_[trial_id];
  return lock;
}

void Mirror::finish(bool in_haste) {
  stop_thread();
  for (int tries = 1;; ++tries) {
    const std::optional<Error> fault = upload({});
    if (!fault) return;
    const bool is_taken = fault->code() == ErrorCode::already_exists;
    if (in_haste || tries == tries_at_the_end || is_taken) {
      const std::string message =
          fmt::format("the upload to {} failed: {} All results are in {}{}.",
                      as_utf8(target_->name()), fault->what(), as_utf8(folder_lock_.dir().native()),
                      is_taken ? "" : "; a run with the same name uploads them");
      if (!in_haste) throw Error(fault->code(), message);
      return runtime::log().warn("{}", message);
    }
    std::this_thread::sleep_for(pause_after(tries));
  }
}

void Mirror::withdraw() {
  stop_.request_stop();
  stop_thread();
  try {
    if (is_untouched_ && target_->read_marker({}) == marker_for(0)) target_->remove_marker();
  } catch (const std::exception& error) {
    runtime::log().warn("cannot remove {} from {}: {}", marker_name, target_->name(), error.what());
  }
}

void Mirror::work() {
  int failures = 0;
  std::unique_lock lock(mutex_);
  while (true) {
    has_news_.wait(lock, [this] { return is_ending_ || !changed_.empty(); });
    if (is_ending_) return;
    lock.unlock();
    const std::optional<Error> fault = upload(stop_.get_token());
    failures = fault ? failures + 1 : 0;
    if (failures == 1 && !stop_.stop_requested()) {
      runtime::log().warn("the upload to {} failed, and will be tried again: {}", target_->name(),
                          fault->what());
    }
    lock.lock();
    has_news_.wait_for(lock, fault ? pause_after(failures) : rest_after(record_bytes_),
                       [this] { return is_ending_; });
  }
}

void Mirror::stop_thread() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  has_news_.notify_one();
  if (thread_.joinable()) thread_.join();
}

std::string Mirror::take_place(const std::stop_token& stop) {
  std::string found = target_->read_marker(stop);
  if (found.empty() && target_->is_empty(stop)) {
    target_->write_marker(marker_for(0), stop);
    {
      const std::lock_guard lock(mutex_);
      changed_ = known_;
    }
    is_untouched_ = true;
    found = target_->read_marker(stop);       // Another run may have found it empty too.
    if (found.empty()) return marker_for(0);  // Some remotes show a new file only after a while.
  }
  check_marker(found);
  return found;
}

void Mirror::check_marker(const std::string& marker) {
  if (!marker.starts_with(id_line_)) {
    throw Error(ErrorCode::already_exists,
                "it holds something other than this experiment, and is left as it is. Choose "
                "another name or upload; or, to continue the experiment that is there, copy it "
                "into storage.");
  }
  const auto [there, run] = progress_in(marker);
  if (lineage_.includes(run, there)) return;
  const std::lock_guard lock(mutex_);
  if (const std::size_t here = count_finished(known_); here < there) {
    throw Error(ErrorCode::already_exists,
                fmt::format("it holds a later state of this experiment, with {} finished trials "
                            "where storage has {}, and is left as it is. Copy it into another "
                            "storage to continue from there, or choose another upload.",
                            there, here));
  }
  if (run.empty()) return;
  throw Error(ErrorCode::already_exists,
              "another copy of this experiment has uploaded results there that storage lacks, and "
              "they are left as they are. Choose another upload for this copy.");
}

void Mirror::confirm(const std::string& marker, const std::stop_token& stop) {
  const std::string found = target_->read_marker(stop);
  if (found == marker) return;
  if (!found.empty() || !target_->is_empty(stop)) check_marker(found);
  throw Error(ErrorCode::unavailable, "the place has changed during the upload.");
}

Mirror::Progress Mirror::progress_in(const std::string& marker) const {
  Progress progress;
  std::istringstream(marker.substr(id_line_.size())) >> progress.finished_trials >> progress.run;
  return progress;
}

std::string Mirror::marker_for(std::size_t finished_trials) const {
  return fmt::format("{}{}\n{}\n", id_line_, finished_trials, run_);
}

std::optional<Error> Mirror::upload(const std::stop_token& stop) {
  ChangedTrials trials;
  try {
    // Each time, since the destination may have been emptied or taken meanwhile.
    std::string found = take_place(stop);
    std::size_t finished = 0;
    UploadBatch batch(folder_lock_.pinned_dir(), target_->has_links());
    {
      const std::lock_guard lock(mutex_);
      trials.swap(changed_);
      batch.freeze(trials);
      finished = count_finished(known_);
    }
    batch.fill(trials, stop);
    record_bytes_ = fs::file_size(batch.dir() / record_name);
    const std::unique_ptr<DirectoryLock> held = target_->lock();
    // Write the marker before any file, so that no other copy takes these files for its own. The
    // count of finished trials falls where trials run again.
    const std::string opening = marker_for(std::min(finished, progress_in(found).finished_trials));
    if (opening != found) {
      confirm(found, stop);
      found = opening;
      target_->write_marker(found, {});  // Not cancellable: a torn marker loses the destination.
    }
    confirm(found, stop);
    is_untouched_ = false;
    target_->deliver_trials(batch, stop);
    if (!held) confirm(found, stop);
    target_->deliver_record(batch, stop);
    // Last, so that it never counts more than the mirror's record has.
    const std::string marker = marker_for(finished);
    if (marker != found && target_->read_marker(stop) == found) target_->write_marker(marker, {});
    return std::nullopt;
  } catch (const std::exception& error) {
    const std::lock_guard lock(mutex_);
    changed_.merge(trials);
    return Error(code_of(error), folder_lock_.with_real_paths(sentence(error)));
  }
}

std::chrono::milliseconds Mirror::pause_after(int failures) const {
  return first_pause_ * (1 << std::min(failures - 1, max_doublings));
}

}  // namespace tuned::tune::detail
