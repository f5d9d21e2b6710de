#include "tune/command/checkpoint_folder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "tune/disk/files.hpp"

namespace tuned::command {
namespace {

namespace fs = std::filesystem;

/// The kernel gives no read lease on such a file. Where it has no leases at all, none is.
bool is_being_written(const fs::path& file) {
  const net::Fd fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!fd) return false;
  ::fcntl(fd.get(), F_SETSIG, SIGURG);  // SIGIO, for a writer that comes just now, would be fatal.
  return ::fcntl(fd.get(), F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
}

}  // namespace

CheckpointFolder::CheckpointFolder(fs::path dir, const std::optional<fs::path>& restored)
    : dir_(std::move(dir)) {
  tune::detail::remove_tree(dir_);
  std::error_code cannot_move;
  if (restored) fs::rename(*restored, dir_, cannot_move);
  if (cannot_move) tune::detail::copy_tree(*restored, dir_);
  fs::create_directory(dir_);
  watch(stamps());
}

bool CheckpointFolder::is_empty() const {
  std::error_code missing;
  return fs::is_empty(dir_, missing) || missing;
}

tune::Trial::Save CheckpointFolder::if_complete(bool needs_no_change) {
  Stamps now = stamps();
  if (now.empty() || (now == known_ && !needs_no_change)) return {};
  for (const auto& entry : now) {
    if (!is_being_written(entry.first)) continue;
    if (!std::exchange(has_warned_, true)) {
      fmt::print(stderr, "[tuned: no checkpoint is taken while {} is open for writing]\n",
                 entry.first.lexically_relative(dir_).native());
    }
    return {};
  }
  watch(std::move(now));
  return [this](const fs::path& folder) { tune::detail::copy_tree(dir_, folder); };
}

CheckpointFolder::Stamps CheckpointFolder::stamps() const {
  Stamps stamps;
  if (is_empty()) return stamps;
  for (const fs::path& path : fs::recursive_directory_iterator(dir_)) {
    if (const auto stamp = Stamp::of(path)) stamps[path] = stamp;
  }
  return stamps;
}

void CheckpointFolder::watch(Stamps stamps) {
  for (auto& [path, stamp] : stamps) {
    const auto known = known_.find(path);
    if (known == known_.end() || known->second != stamp) stamp = Stamp::to_watch(path);
  }
  known_ = std::move(stamps);
}

}  // namespace tuned::command
