#include "runtime/node/workers/worker_folder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <tuned/error.hpp>

#include "runtime/base/files/file_io.hpp"
#include "runtime/base/files/files.hpp"
#include "runtime/base/files/remove_tree.hpp"
#include "runtime/extension/shared_files.hpp"
#include "runtime/extension/shipped_files.hpp"
#include "runtime/store/files/file_times.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

fs::path checked_name(const std::string& text) {
  fs::path name = text;
  if (name.empty() || name.is_absolute() || std::ranges::find(name, "..") != name.end() ||
      text.find('\0') != std::string::npos) {
    throw Error(ErrorCode::invalid_argument, "a file's name leaves the working directory.");
  }
  return name;
}

void place_file(const fs::path& cached, const proto::File& file, const FileTime& time,
                const fs::path& folder) {
  const fs::path name = checked_name(file.name());
  const fs::path original = originals_of(folder) / name;
  fs::create_directories(original.parent_path());
  std::error_code refused;
  // Hard-link only cached files: a worker with the node's id could write to a host file by a link.
  const bool is_the_hosts = !cached.filename().native().starts_with(file.hash());
  if (!is_the_hosts) fs::create_hard_link(cached, original, refused);
  if (is_the_hosts || refused) {
    fs::copy_file(cached, original);
    fs::last_write_time(original, fs::last_write_time(cached));  // With its seal, whole or broken.
  }
  if (is_shared_file(file.name())) return;
  fs::create_directories((folder / name).parent_path());
  if (time.is_shared) {
    fs::create_hard_link(original, folder / name, refused);
    if (!refused) return;
  }
  // A copy, so that a worker that changes its file changes nobody else's.
  fs::copy_file(cached, folder / name);
  fs::permissions(folder / name, fs::perms::owner_write, fs::perm_options::add);
  set_written(folder / name, time.written_ns);
}

std::vector<FileTime> times_of(const proto::Launch& launch, const fs::path& new_folder,
                               bool is_for_root) {
  std::vector<FileTime> times;
  for (const proto::File& file : launch.files()) {
    times.push_back({file.written_ns(), file.size() >= min_uncopied_bytes && !is_for_root});
  }
  // By the clock of the file system, which may be coarse, or another host's.
  const auto now = std::chrono::file_clock::to_sys(fs::last_write_time(new_folder));
  fit_times(times, std::chrono::nanoseconds(now.time_since_epoch()).count());
  return times;
}

void fill(const fs::path& folder, const proto::Launch& launch, const FetchFile& fetch, uid_t user) {
  fs::create_directory(folder);
  for (const std::string& name : launch.empty_folders()) {
    fs::create_directories(folder / checked_name(name));
  }
  if (launch.files().empty()) return;
  int index = 0;
  for (const FileTime& time : times_of(launch, folder, user == 0)) {
    const proto::File& file = launch.files(index++);
    place_file(fetch(file), file, time, folder);
  }
}

void give(const fs::path& path, uid_t owner) {
  if (::lchown(path.c_str(), owner, owner) == 0) return;
  const int error = errno;
  fail(error, "cannot set the owner of " + path.string());
}

/// Makes the originals' folders readable. The files stay root's, since they are the cache's own.
void open_to_reading(const fs::path& originals) {
  constexpr fs::perms readable = fs::perms::others_read | fs::perms::others_exec;
  fs::permissions(originals, readable, fs::perm_options::add);
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(originals)) {
    if (entry.is_directory()) fs::permissions(entry, readable, fs::perm_options::add);
  }
}

void give_all(const fs::path& files, uid_t owner) {
  for (const fs::path& path : fs::recursive_directory_iterator(files)) {
    // A file with a second hard link is the cache's own, and stays root's.
    if (fs::is_directory(path) || fs::hard_link_count(path) == 1) give(path, owner);
  }
  give(files, owner);
}

/// The user's other workers could turn any name in the scope's folder into a link. So the node
/// works where they cannot enter, and then only renames, which follows no link.
void fill_for(std::optional<uid_t> owner, const fs::path& folder, const fs::path& draft,
              const proto::Launch& launch, const FetchFile& fetch) {
  const fs::path files = draft / "files";
  make_private_folder(draft);
  fill(files, launch, fetch, owner.value_or(::geteuid()));
  if (owner) {
    give_all(files, *owner);
    give(folder.parent_path(), *owner);
  }
  if (!launch.files().empty()) {
    if (owner) open_to_reading(originals_of(files));
    fs::rename(originals_of(files), originals_of(folder));
  }
  fs::rename(files, folder);
}

}  // namespace

void make_worker_folder(const fs::path& folder, const proto::Launch& launch, const FetchFile& fetch,
                        std::optional<uid_t> owner) {
  if (!owner && launch.files().empty()) return fill(folder, launch, fetch, ::geteuid());
  const fs::path draft = (folder.parent_path().parent_path() / ".") += folder.filename();
  try {
    fill_for(owner, folder, draft, launch, fetch);
  } catch (...) {
    remove_tree(AT_FDCWD, draft.c_str());
    throw;
  }
  ::rmdir(draft.c_str());
}

bool has_files_to_collect(const fs::path& scopes) {
  constexpr int in_a_scope = 2;
  std::error_code changed;
  for (fs::recursive_directory_iterator entry(scopes, changed), end; !changed && entry != end;
       entry.increment(changed)) {
    const std::string name = entry->path().filename();
    const bool is_the_nodes = name.starts_with('.') || name.starts_with("worker-");
    if (entry.depth() == in_a_scope && !is_the_nodes) return true;
    if (is_the_nodes) entry.disable_recursion_pending();
  }
  return static_cast<bool>(changed);
}

}  // namespace tuned::runtime
