#include "tune/storage/files/experiment_lock.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <chrono>
#include <ctime>
#include <system_error>
#include <thread>

#include "net/keys.hpp"
#include "runtime/base/files/files.hpp"
#include "tune/proto/layout.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

/// Another run may discard a folder above ours between two steps, but not again and again.
constexpr int max_tries = 4;
/// For unreachable storage. In steps, so that time in which the machine sleeps does not count.
constexpr std::chrono::milliseconds pause_between_looks{50};
constexpr int max_looks = 200;

std::string new_name() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  ::localtime_r(&now, &local);
  return fmt::format("{:%Y-%m-%d_%H-%M-%S}_{}", local, net::random_id().substr(0, 6));
}

/// Whether storage wrote that file. The user may have put others in the folder.
bool is_storages_own(const std::string& name) {
  return name.starts_with(record_name) || name.starts_with(partial_prefix) || name == "trials" ||
         name == "trials.csv" || name == "best.json" || name == report_name;
}

/// Lock files do not count, nor the names under which NFS and FUSE keep a removed file while open.
bool has_files(const fs::path& folder) {
  return std::ranges::any_of(fs::directory_iterator(folder), [](const fs::path& entry) {
    const std::string name = entry.filename();
    return !name.starts_with(DirectoryLock::file_name) && !name.starts_with(".nfs") &&
           !name.starts_with(".fuse_hidden") && name != python_settings_name;
  });
}

std::optional<ino_t> inode_of(const fs::path& file) {
  struct stat status {};
  return ::stat(file.c_str(), &status) == 0 ? std::optional(status.st_ino) : std::nullopt;
}

[[noreturn]] void refuse_without_record(const fs::path& dir) {
  throw Error(ErrorCode::already_exists,
              fs::exists(dir / "trials.csv") || fs::exists(trial_dir(dir, 0))
                  ? fmt::format("{} holds trials' files but no {}: the record is missing. Nothing "
                                "was changed. Put the record back, or choose another name.",
                                dir.native(), record_name)
                  : fmt::format("{} holds files but no {}, so it is not an experiment, and is left "
                                "as it is. Choose another name or storage.",
                                dir.native(), record_name));
}

[[noreturn]] void refuse(const fs::path& folder, int number) {
  const bool is_denied = number == EACCES || number == EPERM || number == EROFS;
  throw Error(is_denied ? ErrorCode::permission_denied : ErrorCode::invalid_argument,
              fmt::format("cannot keep results in {}: {}. Set storage to a folder that you can "
                          "write to.",
                          folder.native(), std::generic_category().message(number)));
}

}  // namespace

ExperimentLock::ExperimentLock(const fs::path& storage, const std::string& name) {
  try {
    fs::path root;
    for (const fs::path& part : fs::absolute(storage)) {
      if (part != "." && !part.empty()) root /= part;
    }
    do {
      dir_ = root / (name.empty() ? new_name() : name);
      is_new_ = make(dir_);
    } while (name.empty() && !is_new_);
    lock();
  } catch (...) {
    remove_parents();
    throw;
  }
}

std::string ExperimentLock::with_real_paths(std::string message) const {
  if (!lock_) return message;
  const std::string& pinned = pinned_dir().native();
  for (std::size_t at = 0; (at = message.find(pinned, at)) != std::string::npos;) {
    if (std::isdigit(static_cast<unsigned char>(message[at + pinned.size()])) != 0) {
      at += pinned.size();
    } else {
      message.replace(at, pinned.size(), dir_.native());
      at += dir_.native().size();
    }
  }
  return message;
}

void ExperimentLock::begin() {
  lock_->forget_last_owner();
  record_inode_ = inode_of(pinned_dir() / record_name);
}

void ExperimentLock::verify() {
  if (loss_) throw Error(*loss_);
  for (int looks = 1;; ++looks) {
    const DirectoryLock::State state = lock_->state();
    const std::optional<ino_t> record = inode_of(dir_ / record_name);
    if (state == DirectoryLock::State::held && (!record_inode_ || record == record_inode_)) return;
    if (lock_->is_removed()) lose("was removed");
    if (state == DirectoryLock::State::taken) lose("was replaced, or taken over by another run,");
    if (record && record_inode_ && record != record_inode_) lose("or its record was replaced");
    if (looks == max_looks) lose("or its record was removed, renamed or out of reach");
    std::this_thread::sleep_for(pause_between_looks);
  }
}

void ExperimentLock::discard() {
  if (loss_) return;
  std::error_code ignored;
  if (was_empty_) {
    for (const fs::path& entry :
         std::vector<fs::path>(fs::directory_iterator(pinned_dir(), ignored), {})) {
      const std::string name = entry.filename();
      if (name == DirectoryLock::file_name) continue;
      if (is_new_ || is_storages_own(name)) try_remove_tree(entry);
    }
  }
  lock_.reset();
  if (is_new_) ::rmdir(dir_.c_str());
  remove_parents();
}

bool ExperimentLock::make(const fs::path& folder) {
  for (int tries = 1; ::mkdir(folder.c_str(), 0777) != 0; ++tries) {
    if (errno == EEXIST) return false;
    if (errno != ENOENT || tries == max_tries) refuse(dir_.parent_path(), errno);
    if (make(folder.parent_path())) made_.push_back(folder.parent_path());
  }
  return true;
}

void ExperimentLock::lock() {
  if (::faccessat(AT_FDCWD, (dir_ / ".").c_str(), R_OK | W_OK, AT_EACCESS) != 0) {
    refuse(dir_, errno);
  }
  try {
    lock_.emplace(dir_);
  } catch (const std::exception& error) {
    if (is_new_ && errno_of(error)) ::rmdir(dir_.c_str());
    throw;
  }
  was_empty_ = !has_files(pinned_dir());
  is_new_ = is_new_ && was_empty_;  // A whole run may have come between mkdir and the lock.
  if (!was_empty_ && !fs::exists(dir_ / record_name)) refuse_without_record(dir_);
}

void ExperimentLock::lose(const char* what_happened) {
  lock_->revoke();
  loss_.emplace(ErrorCode::failed,
                fmt::format("the folder {} {} while its experiment ran. This run has stopped, and "
                            "writes nothing more there. If the folder was moved, run again with "
                            "its new storage and name to continue.",
                            dir_.native(), what_happened));
  throw Error(*loss_);
}

void ExperimentLock::remove_parents() const {
  std::for_each(made_.rbegin(), made_.rend(), [](const fs::path& made) { ::rmdir(made.c_str()); });
}

}  // namespace tuned::tune::detail
