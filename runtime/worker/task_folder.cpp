#include "runtime/worker/task_folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/base/files/files.hpp"
#include "runtime/base/files/remove_tree.hpp"
#include "runtime/base/files/tree.hpp"
#include "runtime/extension/shipped_files.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

std::int64_t in_ns(const timespec& time) {
  return std::int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

fs::perms permissions_of(mode_t mode) { return static_cast<fs::perms>(mode) & fs::perms::mask; }

[[noreturn]] void cannot_restore(const fs::path& path) {
  throw fs::filesystem_error("cannot restore", path, std::make_error_code(std::errc::io_error));
}

void remove_whole(const fs::path& path) {
  if (!remove_tree(AT_FDCWD, path.c_str())) cannot_restore(path);
}

}  // namespace

TaskFolder::Stamp TaskFolder::Entry::look() const {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0) return {};
  return {status.st_dev,  status.st_ino,         status.st_mode,
          status.st_size, in_ns(status.st_mtim), is_shared ? 0 : in_ns(status.st_ctim)};
}

/// Takes the stamp. Backdates a fresh mtime, or a write in the same clock tick would not show.
void TaskFolder::Entry::watch() {
  stamp = look();
  if (is_shared || stamp == Stamp() || stamp.written_ns < stamp.changed_ns) return;
  set_written(path, stamp.written_ns - 1000);
  stamp = look();
}

TaskFolder::TaskFolder(fs::path folder, const std::map<std::string, std::uint64_t>& files)
    : folder_(std::move(folder)) {
  std::error_code unknown;
  if (!fs::equivalent(".", folder_, unknown)) start_ = fs::current_path(unknown);
  std::map<fs::path, std::uint64_t> sizes{{fs::path(), 0}};
  for (const auto& [name, size] : files) {
    fs::path path = fs::path(name).lexically_normal();
    if (path.has_filename()) sizes[path] = size;
    while (path.has_parent_path()) sizes.emplace(path = path.parent_path(), 0);
  }
  // With ".", one lstat() of the folder also shows whether it is still the working directory.
  const fs::path top = start_.empty() ? "." : folder_;
  for (const auto& [name, size] : sizes) {
    Entry entry{.name = name, .path = name.empty() ? top : top / name, .shipped_bytes = size};
    entry.is_shared = size >= min_uncopied_bytes && fs::hard_link_count(entry.path, unknown) > 1;
    entry.watch();
    if (S_ISDIR(entry.stamp.mode)) {
      for (const fs::path& child : entries_of(entry.path)) entry.children.insert(child.filename());
    }
    if (entry.stamp != Stamp() || name.empty()) entries_.push_back(std::move(entry));
  }
}

bool TaskFolder::restore() try {
  if (!start_.empty()) fs::current_path(start_);
  const auto has_changed = [](const Entry& entry) { return entry.look() != entry.stamp; };
  if (std::ranges::none_of(entries_, has_changed)) return true;

  fs::permissions(folder_, permissions_of(entries_.front().stamp.mode));
  if (start_.empty()) fs::current_path(folder_);
  if (entries_.front().look().inode != entries_.front().stamp.inode) return false;
  for (const Entry& entry : entries_) {
    if (!has_changed(entry)) continue;
    S_ISDIR(entry.stamp.mode) ? restore_folder(entry) : restore_file(entry);
  }
  for (Entry& entry : entries_) {
    if (has_changed(entry)) entry.watch();
  }
  return true;
} catch (const fs::filesystem_error&) {
  return false;
}

void TaskFolder::restore_folder(const Entry& entry) {
  if (const Stamp now = entry.look(); !S_ISDIR(now.mode)) {
    if (now != Stamp()) remove_whole(entry.path);
    fs::create_directory(entry.path);
  }
  fs::permissions(entry.path, permissions_of(entry.stamp.mode));
  for (const fs::path& child : entries_of(entry.path)) {
    if (!entry.children.contains(child.filename())) remove_whole(child);
  }
}

void TaskFolder::restore_file(const Entry& entry) const {
  const fs::path original = originals_of(folder_) / entry.name;
  if (!store::is_intact(original, entry.shipped_bytes)) cannot_restore(original);
  if (entry.look() != Stamp()) remove_whole(entry.path);
  if (entry.is_shared) return fs::create_hard_link(original, entry.path);
  fs::copy_file(original, entry.path);
  fs::permissions(entry.path, permissions_of(entry.stamp.mode));
  set_written(entry.path, entry.stamp.written_ns);
}

}  // namespace tuned::runtime
