#include "tune/storage/mending.hpp"

#include <charconv>
#include <fstream>
#include <vector>

#include "tune/disk/files.hpp"
#include "tune/disk/layout.hpp"
#include "tune/storage/stored_trial.hpp"
#include "tune/terms/rules.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

/// Otherwise the next trials to get these ids would take the files for their own.
void set_aside_from(int first_id, const fs::path& dir) {
  std::error_code none;
  const std::vector<fs::path> folders(fs::directory_iterator(dir / "trials", none), {});
  for (const fs::path& folder : folders) {
    const std::string name = folder.filename();
    int id = -1;
    std::from_chars(name.data(), name.data() + name.size(), id);
    if (id < first_id || folder != trial_dir(dir, id)) continue;
    fs::create_directory(dir / "unrecorded");
    fs::path target = dir / "unrecorded" / name;
    while (fs::exists(fs::symlink_status(target))) target += "+";
    fs::rename(folder, target);
  }
}

}  // namespace

std::string boot_id() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
}

void mend(Record& record, const fs::path& dir) {
  std::vector<int> with_folders;
  int count = 0;
  record.for_each_trial([&](const proto::TrialRow& trial) {
    ++count;
    if (trial.attempts() > 0 || is_finished(static_cast<TrialState>(trial.state()))) {
      with_folders.push_back(trial.id());
    }
  });
  remove_partial_files(dir);
  set_aside_from(count, dir);
  for (const int id : with_folders) StoredTrial(record, dir, id).mend();
}

}  // namespace tuned::tune::detail
