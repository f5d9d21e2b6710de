#include "tune/storage/upload/upload_batch.hpp"

#include <algorithm>
#include <system_error>
#include <vector>

#include "runtime/base/files/disk.hpp"
#include "runtime/base/files/files.hpp"
#include "tune/proto/layout.hpp"
#include "tune/storage/database/record.hpp"
#include "tune/storage/database/record_file.hpp"
#include "tune/storage/tables/summary.hpp"
#include "tune/storage/transfer/stored_files.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;
using runtime::Locking;

bool grows(const std::string& name) {
  return name == "stdout.log" || name == "stderr.log" || name == "result.json" ||
         name == "progress.csv" || name == "error.txt" || name == events_name;
}

bool is_checkpoint(const std::string& name) { return checkpoint_iteration(name).has_value(); }

/// Leaves out links and special files, and what a new attempt replaces meanwhile.
void add_tree(const fs::path& source, const fs::path& target, bool copies,
              const std::stop_token& stop) try {
  throw_if_stopped(stop);
  const fs::file_status status = fs::symlink_status(source);
  if (fs::is_directory(status)) {
    fs::create_directory(target);
    for (const fs::directory_entry& entry : fs::directory_iterator(source)) {
      add_tree(entry.path(), target / entry.path().filename(), copies, stop);
    }
  } else if (fs::is_regular_file(status) &&
             (copies || ::link(source.c_str(), target.c_str()) != 0)) {
    copy_regular_file(source, target, stop);
  }
} catch (const std::exception& error) {
  if (errno_of(error).value() != ENOENT) throw;
}

/// Those in a trial's folder, less what is not whole yet. A person may have removed the folder.
std::vector<std::string> file_names_in(const fs::path& folder) {
  std::vector<std::string> names;
  if (!fs::is_directory(folder)) return names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    std::string name = entry.path().filename();
    if (!name.starts_with(partial_prefix)) names.push_back(std::move(name));
  }
  return names;
}

}  // namespace

UploadBatch::UploadBatch(const fs::path& experiment_dir, bool has_links)
    : source_(experiment_dir),
      dir_(experiment_dir / std::string(partial_prefix).append("upload")),
      has_links_(has_links) {
  remove_tree(dir_);
  fs::create_directory(dir_);
  fs::create_directory(dir_ / "trials");
}

UploadBatch::~UploadBatch() { try_remove_tree(dir_); }

void UploadBatch::freeze(const ChangedTrials& trials) {
  frozen_ = open_record_to_read(source_);
  for (const auto& [id, news] : trials) {
    if (news.has_finished) continue;
    for (const std::string& name : file_names_in(trial_dir(source_, id))) {
      if (!checkpoint_iteration(name)) continue;
      fs::create_directory(trial_dir(dir_, id));
      add_tree(trial_dir(source_, id) / name, trial_dir(dir_, id) / name, false, {});
    }
  }
}

void UploadBatch::fill(const ChangedTrials& trials, const std::stop_token& stop) {
  {
    runtime::Database copy(dir_ / record_name, Locking::none);
    copy.run_script("PRAGMA synchronous = OFF");
    frozen_->copy_to(copy);
  }
  frozen_.reset();
  // So that it is one file, also while someone reads it.
  runtime::Database(dir_ / record_name, Locking::none).run_script("PRAGMA journal_mode = DELETE");
  flush({write_ahead_log_in(source_)});  // So that no power cut sets storage behind its mirror.
  for (const auto& [id, news] : trials) add_trial(id, news, stop);
  add_tables(trials);
}

void UploadBatch::add_trial(int trial_id, const TrialNews& news, const std::stop_token& stop) {
  const bool has_finished = news.has_finished;
  const fs::path source = trial_dir(source_, trial_id);
  const fs::path target = trial_dir(dir_, trial_id);
  const std::vector<std::string> names = file_names_in(source);
  if (!names.empty()) fs::create_directory(target);
  for (const std::string& name : names) {
    if (!has_finished && checkpoint_iteration(name)) continue;
    add_tree(source / name, target / name, !has_finished && grows(name), stop);
  }
  if (names.empty()) return;
  const StoredFiles files(source);
  std::vector<fs::path> places = files.removed_places();
  for (const fs::path& place : files.link_places()) {
    add_link(trial_id, place, stop);
    // One that is left out may have led to a file before.
    if (!has_links_ && news.has_changed) places.push_back(place);
  }
  // Only a trial that has saved or restarted can have been uploaded before.
  if (news.has_changed && (news.has_restarted || std::ranges::any_of(names, is_checkpoint))) {
    std::ranges::move(files.former_index_places(), std::back_inserter(places));
    places.emplace_back("error.txt");
  }
  for (const fs::path& place : places) {
    if (!fs::exists(fs::symlink_status(target / place)))
      removed_.push_back(target.filename() / place);
  }
}

void UploadBatch::add_link(int trial_id, const fs::path& place, const std::stop_token& stop) const {
  const fs::path source = trial_dir(source_, trial_id);
  std::error_code broken;  // It dangles, or the trial has just replaced it.
  const fs::path file = fs::canonical(source / place, broken);
  const fs::path text = fs::read_symlink(source / place, broken);
  if (text.empty()) return;
  const fs::path link = make_way(trial_dir(dir_, trial_id), place);
  fs::remove(link);
  if (has_links_) {
    fs::create_symlink(text, link);
  } else if (fs::is_regular_file(file, broken) && is_within(file, fs::canonical(source))) {
    add_tree(file, link, grows(file.filename()), stop);
  }
}

void UploadBatch::add_tables(const ChangedTrials& trials) {
  Record record(runtime::Database(dir_ / record_name, ReadOnly{}, Locking::none));
  write_summary(record, record.description().value().identity, source_, dir_);
  for (const std::string_view name : {report_name, python_settings_name}) {
    if (fs::exists(source_ / name)) add_tree(source_ / name, dir_ / name, false, {});
  }
  for (const auto& [id, news] : trials) {
    const proto::TrialRow trial = record.trial(id);
    const fs::path folder = trial_dir(dir_, trial.id());
    if (!fs::exists(folder) || (trial.newest_checkpoint() == 0 && trial.attempts() < 2)) continue;
    std::set<int>& spared = pruning_[trial.id()];
    for (const int kept : record.kept_checkpoints(trial)) {
      if (!news.has_restarted || !fs::exists(folder / checkpoint_name(kept))) spared.insert(kept);
    }
  }
}

}  // namespace tuned::tune::detail
