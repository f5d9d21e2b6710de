#include "runtime/node/host/state_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "runtime/base/files/disk.hpp"
#include "runtime/base/files/file_io.hpp"
#include "runtime/base/files/remove_tree.hpp"
#include "runtime/base/files/tree.hpp"
#include "runtime/base/log.hpp"
#include "runtime/process/confine/privileges.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds patience_with_last_launcher{60};
constexpr std::chrono::milliseconds pause_between_tries{10};

bool allows(const fs::path& folder, fs::perms what) {
  return (fs::status(folder).permissions() & what) != fs::perms::none;
}

fs::path first_closed(const fs::path& folder) {
  fs::path way;
  for (const fs::path& step : folder) {
    way /= step;
    if (!allows(way, fs::perms::others_exec)) return way;
  }
  return {};
}

void warn_if_anyone_can_replace(const fs::path& folder) {
  fs::path way;
  for (const fs::path& step : folder) {
    way /= step;
    if (allows(way, fs::perms::others_write) &&
        (way == folder || !allows(way, fs::perms::sticky_bit))) {
      log().warn("any worker can write in {0}, and so replace this node's files: chmod o-w {0}",
                 way.string());
    }
  }
}

/// Tests a mount over `closed`, on a throwaway thread. Root in a container usually may not mount.
bool can_cover(const fs::path& closed) {
  bool can = false;
  std::thread([&] { can = show_only(closed.c_str(), {}); }).join();
  return can;
}

fs::path temporary_parent() {
  std::error_code unusable;
  const fs::path parent = fs::temp_directory_path(unusable);
  return unusable ? "/tmp" : fs::absolute(parent);
}

fs::path make_temporary_folder(const fs::path& parent) {
  std::string name = parent / "tuned-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) {
    throw Error(ErrorCode::unavailable,
                fmt::format("cannot make the folder {}: {}. Set TMPDIR to one that can be written.",
                            name, std::generic_category().message(errno)));
  }
  return name;
}

StateFolder temporary_for_users() {
  fs::path parent = fs::canonical(temporary_parent());
  fs::path closed = first_closed(parent);
  if (!closed.empty() && !can_cover(closed)) {
    log().warn("users' workers cannot enter {}, so /tmp is used in its place", parent.string());
    parent = fs::canonical("/tmp");
    closed.clear();
  }
  const fs::path folder = make_temporary_folder(parent);
  fs::permissions(folder, fs::perms::group_exec | fs::perms::others_exec, fs::perm_options::add);
  return {.path = folder, .is_temporary = true, .closed = closed};
}

/// A link to the host's name. A folder's lock does not show on another host that shares the disk.
constexpr const char* mark_name = ".temporary";

bool is_marked_here(int folder) {
  const std::string host = net::host_name();
  std::string target(host.size() + 1, '\0');
  return ::readlinkat(folder, mark_name, target.data(), target.size()) == std::ssize(host) &&
         target.starts_with(host);
}

void remove_if_abandoned(const fs::path& path) {
  const net::Fd folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (!folder || ::fstat(folder.get(), &status) != 0 || status.st_uid != ::geteuid() ||
      !is_marked_here(folder.get()) || ::flock(folder.get(), LOCK_EX | LOCK_NB) != 0) {
    return;
  }
  // The mark goes last, since this process may be killed too.
  for (const fs::path& entry : entries_of(path)) {
    if (entry.filename() != mark_name) remove_tree(folder.get(), entry.filename().c_str());
  }
  remove_tree(AT_FDCWD, path.c_str());
}

/// Marks the new `folder` as a node's temporary folder, and locks it while the node or its launcher
/// lives. Then removes the sibling folders that this Unix user has marked on this host, and that
/// nobody has locked. Throws Error.
Leftovers claim_temporary_folder(const fs::path& folder) {
  net::Fd lock = open_to_read(folder);
  // Mark the folder only once it is locked. An unmarked folder is never removed as abandoned.
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) {
    std::error_code ignored;
    fs::create_symlink(net::host_name(), folder / mark_name, ignored);
  }
  for (const fs::path& other : entries_of(folder.parent_path())) {
    const fs::path name = other.filename();
    if (name.native().starts_with("tuned-") && name != folder.filename())
      remove_if_abandoned(other);
  }
  // The large parts first, so that they go while the mark is there.
  return {.folders = {folder / "scopes", folder / "code", folder / "cache", folder},
          .lock = std::move(lock)};
}

}  // namespace

StateFolder choose_state_folder(const NodeOptions& options) try {
  if (!options.separates_users) {
    const bool is_temporary = options.state.empty();
    const fs::path path = is_temporary ? make_temporary_folder(temporary_parent()) : options.state;
    // A link on the way may lie where a confined worker cannot see it.
    return {.path = options.confines_users ? fs::canonical(path) : fs::absolute(path),
            .is_temporary = is_temporary};
  }
  if (options.state.empty()) return temporary_for_users();

  const fs::path folder = fs::canonical(options.state);
  const fs::path closed = first_closed(folder);
  if (closed.empty()) warn_if_anyone_can_replace(folder);
  if (closed.empty() || can_cover(closed)) return {.path = folder, .closed = closed};
  StateFolder instead = temporary_for_users();
  log().warn(
      "users' workers cannot enter {}, and this node may not mount, so it keeps workers' files in "
      "{} until it stops. To avoid that, give a --state such as /var/lib/tuned.",
      closed.string(), instead.path.string());
  return instead;
} catch (const fs::filesystem_error& error) {
  throw Error(ErrorCode::unavailable,
              fmt::format("cannot use {}: {}.", error.path1().string(), error.code().message()));
}

std::optional<std::string> find_fault(const StateFolder& folder) {
  const char* const move =
      folder.is_temporary ? "set TMPDIR to another folder" : "give the node another --state";
  if (is_full(folder.path)) {
    return fmt::format("the disk of {} is full. Free some space, or {}", folder.path.string(),
                       move);
  }
  if (struct statvfs status{};
      ::statvfs(folder.path.c_str(), &status) == 0 && (status.f_flag & ST_NOEXEC) != 0) {
    return fmt::format(
        "no program can run in {}, which is mounted noexec. Mount it with exec, or {}",
        folder.path.string(), move);
  }
  for (const char* const name : {".", "cache", "code", "pins", "scopes"}) {
    // One that is missing is made when it is needed.
    const fs::path inner = folder.path / name / "";
    if (::faccessat(AT_FDCWD, inner.c_str(), W_OK, AT_EACCESS) == 0 || errno == ENOENT) continue;
    const std::string cause = std::generic_category().message(errno);
    return fmt::format("cannot write in {}: {}. Put that right, or {}",
                       inner.lexically_normal().string(), cause, move);
  }
  return std::nullopt;
}

Leftovers claim_leftovers(const StateFolder& folder) {
  if (folder.is_temporary) return claim_temporary_folder(folder.path);
  const fs::path scopes = folder.path / "scopes";
  make_private_folder(scopes);
  net::Fd lock = open_to_read(scopes);
  const auto deadline = std::chrono::steady_clock::now() + patience_with_last_launcher;
  // Some network file systems have no locks, which is no reason to refuse.
  while (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw Error(ErrorCode::unavailable,
                  fmt::format("the launcher of an earlier node is still emptying {}. Try again "
                              "when that tuned-launcher has ended.",
                              scopes.string()));
    }
    std::this_thread::sleep_for(pause_between_tries);
  }
  return {.folders = {scopes / ".", folder.path / "cache/.incoming"}, .lock = std::move(lock)};
}

}  // namespace tuned::runtime
