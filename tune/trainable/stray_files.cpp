#include "tune/trainable/stray_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <map>
#include <string>

#include "runtime/base/files/tree.hpp"

namespace tuned::tune::detail {

namespace fs = std::filesystem;

namespace {

/// No file system's clock has longer ticks.
constexpr std::time_t longest_time_step_s = 2;

/// The ctimes that folders had when they held only the node's own entries. A new entry changes that
/// time, so until then a folder need not be listed again. A worker runs one trial at a time.
std::map<std::string, std::time_t>& tidy_folders() {
  static auto* const folders = new std::map<std::string, std::time_t>();  // Also used during exit.
  return *folders;
}

}  // namespace

// File systems take their times from the coarse clock.
StrayFiles::StrayFiles() { ::clock_gettime(CLOCK_REALTIME_COARSE, &since_); }

// The node's folders are STATE/scopes/USER/SCOPE.
fs::path StrayFiles::find(const fs::path& scope_folder) const {
  fs::path stray;
  const auto search = [&](const fs::path& folder,
                          const std::function<bool(const std::string&)>& is_the_nodes) {
    struct stat status {};
    const bool is_settled = ::stat(folder.c_str(), &status) == 0 &&
                            status.st_ctime + longest_time_step_s < since_.tv_sec;
    std::time_t& tidy_at = tidy_folders()[folder.native()];
    if (is_settled && tidy_at == status.st_ctime) return;
    tidy_at = is_settled ? status.st_ctime : 0;
    for (const fs::path& entry : entries_of(folder)) {
      const std::string name = entry.filename();
      if (name.starts_with('.') || is_the_nodes(name)) continue;
      tidy_at = 0;
      if (has_changed(entry)) stray = entry;
    }
  };
  const auto exists = [](const fs::path& path) {
    return ::faccessat(AT_FDCWD, path.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) == 0 || errno != ENOENT;
  };
  const fs::path user = scope_folder.parent_path();
  const fs::path state = user.parent_path().parent_path();
  search(scope_folder, [](const std::string& name) {
    return name.starts_with("trial-") || name.starts_with("worker-");
  });
  search(user, [length = scope_folder.filename().native().size()](const std::string& name) {
    return name.size() == length && name.find_first_not_of("0123456789abcdef") == std::string::npos;
  });
  search(user.parent_path(), [&](const std::string& name) {
    return name == user.filename() || exists(state / "code" / name);
  });
  // Search the state folder only if it is temporary: any other stays, with its files.
  if (exists(state / ".temporary")) {
    search(state, [](const std::string& name) {
      return name == "scopes" || name == "code" || name == "cache" || name == "pins" ||
             name == "user-homes";
    });
  }
  return stray;
}

bool StrayFiles::has_changed(const fs::path& path) const {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0 || status.st_uid != ::geteuid()) return false;
  if (std::pair(status.st_ctim.tv_sec, status.st_ctim.tv_nsec) >=
      std::pair(since_.tv_sec, since_.tv_nsec))
    return true;
  return S_ISDIR(status.st_mode) &&
         std::ranges::any_of(entries_of(path),
                             [this](const fs::path& inner) { return has_changed(inner); });
}

}  // namespace tuned::tune::detail
