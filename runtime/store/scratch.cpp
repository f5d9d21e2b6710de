#include "runtime/store/scratch.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <tuned/error.hpp>
#include <vector>

#include "runtime/store/disk.hpp"
#include "runtime/store/names.hpp"

namespace tuned::runtime::store {
namespace {

constexpr int max_depth = 256;
// Before the umask.
constexpr mode_t open_mode = S_IRWXU | S_IRWXG | S_IRWXO;
constexpr mode_t plain_mode = open_mode & ~mode_t{S_IXUSR | S_IXGRP | S_IXOTH};

bool is_absent(int error) { return error == ENOENT || error == ENOTDIR || error == ELOOP; }

/// None where `name` is not a real folder.
net::Fd enter(int folder, const std::string& name) {
  net::Fd inner(openat(folder, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (const int error = errno; !inner && !is_absent(error)) fail(error, "cannot open " + name);
  return inner;
}

std::vector<std::string> names_in(const net::Fd& folder) {
  net::Fd own = enter(folder.get(), ".");
  if (!own) return {};
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(fdopendir(own.get()), &closedir);
  if (!stream) fail(errno, "cannot list a folder");
  std::ignore = own.release();
  std::vector<std::string> names;
  while (const dirent* entry = readdir(stream.get())) {
    std::string name(static_cast<const char*>(entry->d_name));
    if (name != "." && name != "..") names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  return names;
}

void check_depth(int depth) {
  if (depth <= max_depth) return;
  throw Error(ErrorCode::limit_exceeded, "folders are nested more than 256 levels deep");
}

void remove_tree(int folder, const std::string& name, int depth = 0) {
  check_depth(depth);
  if (unlinkat(folder, name.c_str(), 0) == 0 || errno == ENOENT) return;
  if (errno == EISDIR) {
    fchmodat(folder, name.c_str(), S_IRWXU, AT_SYMLINK_NOFOLLOW);  // It may be read-only.
    if (const net::Fd inner = enter(folder, name)) {
      for (const std::string& each : names_in(inner)) remove_tree(inner.get(), each, depth + 1);
    }
    if (unlinkat(folder, name.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT) return;
  }
  const int error = errno;
  fail(error, "cannot remove " + name);
}

/// Gives a file or folder back the permissions that its owner needs to take it away. False for
/// anything else, and for what another user keeps closed.
bool open_up(int folder, const std::string& name, struct stat& status) {
  if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return false;
  const bool is_folder = S_ISDIR(status.st_mode);
  if (!is_folder && !S_ISREG(status.st_mode)) return false;
  if (status.st_uid != geteuid()) {
    return faccessat(folder, name.c_str(), is_folder ? R_OK | X_OK : R_OK, AT_EACCESS) == 0;
  }
  const mode_t needed = is_folder ? S_IRWXU : S_IRUSR;
  if ((status.st_mode & needed) != needed) {
    fchmodat(folder, name.c_str(), (status.st_mode & open_mode) | needed, AT_SYMLINK_NOFOLLOW);
  }
  return true;
}

/// False where the folder holds something, but nothing that is listed.
bool list_tree(const net::Fd& folder, const std::string& prefix, proto::StoreAnswer& answer,
               int depth = 0) {
  check_depth(depth);
  const int before = answer.entries_size();
  const std::vector<std::string> names = names_in(folder);
  for (const std::string& name : names) {
    struct stat status {};
    if (!open_up(folder.get(), name, status)) continue;
    proto::StoreEntry& entry = *answer.add_entries();
    entry.set_path(prefix + name);
    entry.set_is_folder(S_ISDIR(status.st_mode));
    if (!entry.is_folder()) {
      entry.set_executable((status.st_mode & S_IXUSR) != 0);
      entry.set_size(static_cast<std::uint64_t>(status.st_size));
    } else if (const net::Fd inner = enter(folder.get(), name)) {
      if (!list_tree(inner, prefix + name + '/', answer, depth + 1)) {
        answer.mutable_entries()->RemoveLast();
      }
    }
  }
  return names.empty() || answer.entries_size() > before;
}

/// The way from the root to a place.
struct Route {
  std::vector<std::string> folders;
  std::string last;

  Route(const std::string& user, const proto::StorePath& place) : folders(steps_of(place.path())) {
    check_name(user, "user");
    check_name(place.scope(), "scope");
    folders.insert(folders.begin(), {user, place.scope()});
    last = std::move(folders.back());
    folders.pop_back();
  }

  /// The folder that holds the place, or none.
  [[nodiscard]] net::Fd walk(const std::filesystem::path& root, bool make = false) const {
    net::Fd folder = enter(AT_FDCWD, root / ".");
    for (const std::string& name : folders) {
      if (!folder) break;
      if (make && mkdirat(folder.get(), name.c_str(), open_mode) != 0 && errno != EEXIST) {
        const int error = errno;
        fail(error, "cannot make the folder " + name);
      }
      folder = enter(folder.get(), name);
    }
    return folder;
  }
};

}  // namespace

/// Written out of sight, so that the file appears whole.
class Scratch::Arrival final : public Intake {
 public:
  Arrival(const Scratch& scratch, Route route, bool executable)
      : scratch_(scratch),
        route_(std::move(route)),
        draft_(scratch.root_ / ".incoming", executable ? open_mode : plain_mode) {}

  void write(std::string_view bytes) override { draft_.write(bytes); }

  void finish() override {
    const net::Fd folder = route_.walk(scratch_.root_, true);
    if (!folder) {
      throw Error(ErrorCode::invalid_argument,
                  "cannot write " + route_.last + ": a file or a symbolic link is in the way");
    }
    draft_.move_to(folder.get(), route_.last);
  }

  void take_whole(net::Fd source) override {
    draft_.copy(source.get(), scratch_.stop_);
    finish();
  }

 private:
  const Scratch& scratch_;
  Route route_;
  TemporaryFile draft_;
};

Scratch::Scratch(std::filesystem::path root, std::stop_token stop)
    : root_(std::move(root)), stop_(std::move(stop)) {
  make_private_folder(root_);
  const net::Fd folder = open_to_read(root_);
  for (const std::string& name : names_in(folder)) {
    try {
      remove_tree(folder.get(), name);
    } catch (const Error&) {
      continue;  // What a worker left behind must not keep a node from starting.
    }
  }
}

std::filesystem::path Scratch::make_folder(const std::string& user, const std::string& scope) {
  check_name(user, "user");
  check_name(scope, "scope");
  std::filesystem::path folder = root_ / user / scope;
  make_private_folder(folder);
  return folder;
}

void Scratch::remove_scope(const std::string& scope) {
  if (!is_name(scope)) return;
  try {
    const net::Fd root = open_to_read(root_);
    for (const std::string& user : names_in(root)) {
      if (!is_name(user)) continue;
      if (const net::Fd folder = enter(root.get(), user)) remove_tree(folder.get(), scope);
    }
  } catch (const Error&) {
    return;  // The rest goes when the node next starts.
  }
}

void Scratch::list(const std::string& user, const proto::StorePath& place,
                   proto::StoreAnswer& answer) {
  const Route route(user, place);
  const net::Fd parent = route.walk(root_);
  struct stat status {};
  if (!parent || !open_up(parent.get(), route.last, status)) return;
  if (const net::Fd folder = enter(parent.get(), route.last)) list_tree(folder, "", answer);
}

net::Fd Scratch::open(const std::string& user, const proto::StorePath& place) {
  const Route route(user, place);
  if (const net::Fd folder = route.walk(root_)) {
    net::Fd file(openat(folder.get(), route.last.c_str(),
                        O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (const int error = errno; !file && !is_absent(error)) {
      fail(error, "cannot read " + place.path());
    }
    if (file && S_ISREG(status_of(file.get()).st_mode)) return file;
  }
  throw Error(ErrorCode::not_found, "there is no file " + place.path() + " on the node");
}

std::unique_ptr<Intake> Scratch::receive(const std::string& user, const proto::StorePath& place,
                                         bool executable) {
  if (steps_of(place.path()).empty()) {
    throw Error(ErrorCode::invalid_argument, "a file needs a name inside its scope's folder");
  }
  return std::make_unique<Arrival>(*this, Route(user, place), executable);
}

void Scratch::remove(const std::string& user, const proto::StorePath& place) {
  const Route route(user, place);
  if (const net::Fd folder = route.walk(root_)) remove_tree(folder.get(), route.last);
}

}  // namespace tuned::runtime::store
