#include "tune/storage/repair.hpp"

#include <algorithm>
#include <vector>

#include "runtime/base/files/files.hpp"
#include "runtime/base/log.hpp"
#include "tune/proto/layout.hpp"
#include "tune/proto/words.hpp"
#include "tune/storage/database/damage.hpp"
#include "tune/storage/tables/stored_trial.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

/// Moves `work` away, or the next trial or iteration of that number would adopt or overwrite it.
void set_aside(const fs::path& work, const fs::path& dir) {
  fs::path target = dir / "unrecorded" / work.lexically_relative(dir / "trials");
  fs::create_directories(target.parent_path());
  while (fs::exists(fs::symlink_status(target))) target += "+";
  fs::rename(work, target);
  runtime::log().warn("the record has lost {}, whose files are now in {}.",
                      work.lexically_relative(dir).native(),
                      target.lexically_relative(dir).native());
}

void set_aside_later_checkpoints(Record& record, const proto::TrialRow& trial,
                                 const fs::path& dir) {
  const int last = std::max(record.last_iteration(trial.id()).value_or(proto::Iteration()).number(),
                            trial.newest_checkpoint());
  std::error_code missing;
  for (const fs::path& entry :
       std::vector<fs::path>(fs::directory_iterator(trial_dir(dir, trial.id()), missing), {})) {
    if (checkpoint_iteration(entry.filename().native()) > last) set_aside(entry, dir);
  }
}

}  // namespace

void repair(Record& record, const fs::path& dir) {
  std::vector<int> with_folders;
  int count = 0;
  record.for_each_trial([&](const proto::TrialRow& trial) {
    ++count;
    const fs::path folder = trial_dir(dir, trial.id());
    if (is_finished(static_cast<TrialState>(trial.state()))) {
      with_folders.push_back(trial.id());
    } else if (trial.attempts() > 0 || trial.newest_checkpoint() > 0) {
      set_aside_later_checkpoints(record, trial, dir);
      with_folders.push_back(trial.id());
    } else if (fs::exists(folder)) {
      set_aside(folder, dir);  // The record has lost its start.
    }
  });
  remove_partial_files(dir);
  for (const fs::path& folder : trial_dirs_from(dir, count)) set_aside(folder, dir);
  for (const int id : with_folders) StoredTrial(record, dir, id).repair();
  record.keep_log(false);
}

}  // namespace tuned::tune::detail
