#include "runtime/node/users/user_folders.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "runtime/base/files/file_io.hpp"
#include "runtime/base/files/hash.hpp"
#include "runtime/base/files/remove_tree.hpp"
#include "runtime/base/files/tree.hpp"
#include "runtime/store/names.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

/// Every user but the admin has one, so this also records who has been here.
constexpr const char* homes_name = "user-homes";
constexpr std::array kinds{"code", "scopes", homes_name};
constexpr mode_t only_owner = S_IRWXU;
constexpr mode_t open_to_group = only_owner | S_IXGRP;
constexpr auto unchanged = static_cast<uid_t>(-1);

/// Makes `folder` with exactly this mode and owner, whatever the umask or an earlier run left.
void make_folder(const fs::path& folder, mode_t mode, uid_t owner, gid_t group) {
  make_private_folder(folder);
  if (::chown(folder.c_str(), owner, group) != 0 || ::chmod(folder.c_str(), mode) != 0) {
    const int error = errno;
    fail(error, "cannot set the owner of " + folder.string());
  }
}

std::optional<uid_t> owner_of(const fs::path& path) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0) return std::nullopt;
  return status.st_uid;
}

}  // namespace

std::vector<fs::path> temporary_folders() {
  std::vector<fs::path> folders;
  for (const char* name : {"/tmp", "/var/tmp", "/dev/shm"}) {
    std::error_code missing;
    const fs::path real = fs::canonical(name, missing);
    if (!missing && std::ranges::count(folders, real) == 0) folders.push_back(real);
  }
  return folders;
}

std::optional<Account> UserFolders::open(const std::string& user, std::uint32_t number) {
  if (!ids_ || number == 0) return std::nullopt;
  const std::lock_guard lock(mutex_);
  auto known = accounts_.find(user);
  if (known == accounts_.end()) {
    store::check_name(user, "user");
    known = accounts_.emplace(user, open_for(user, ids_->id_of(number))).first;
  }
  return known->second;
}

Account UserFolders::open_for(const std::string& user, uid_t id) const {
  const fs::path homes = state_.path / homes_name / user;
  // A home with another owner is left from another cluster's user of this name.
  if (owner_of(homes / "home") != id) {
    remove_tree(AT_FDCWD, homes.c_str());
    remove_tree(AT_FDCWD, code(user).c_str());
  }
  remove_tree(AT_FDCWD, (homes / "tmp").c_str());

  Account account{.id = id, .closed = state_.closed};
  for (const char* kind : kinds) {
    make_folder(account.folders.emplace_back(state_.path / kind / user), open_to_group, 0, id);
    fs::permissions(state_.path / kind, fs::perms::others_exec, fs::perm_options::add);
  }
  for (const char* name : {"home", "tmp"}) make_folder(homes / name, only_owner, id, id);
  return account;
}

void UserFolders::close(const std::string& user, std::uint32_t number) const {
  store::check_name(user, "user");
  if (number != 0) make_private_folder(state_.path / homes_name / user);
  if (number != 0 && !ids_) claim_home(user);
  for (const char* kind : {"code", "scopes"}) {
    make_folder(state_.path / kind / user, only_owner, ids_ ? 0 : unchanged, ids_ ? 0 : unchanged);
  }
}

/// Marks the home as this cluster's, and first empties one left by another cluster's user.
void UserFolders::claim_home(const std::string& user) const {
  remove_tree(AT_FDCWD, temporary(user).c_str());
  const fs::path mark = home(user).parent_path() / ("of-" + hash_bytes(cluster_));
  if (fs::exists(mark)) return;
  remove_tree(AT_FDCWD, mark.parent_path().c_str());
  make_private_folder(mark.parent_path());
  make_private_folder(mark);
}

std::set<std::string> UserFolders::present() const {
  std::set<std::string> users;
  for (const fs::path& entry : entries_of(state_.path / homes_name)) users.insert(entry.filename());
  return users;
}

std::optional<uid_t> UserFolders::id_of(const std::string& user) const {
  const std::optional<uid_t> id = owner_of(state_.path / homes_name / user / "home");
  return id && ids_ && ids_->range() && ids_->range()->holds(*id) ? id : std::nullopt;
}

void UserFolders::remove(const std::string& user, std::optional<uid_t> id) {
  if (!store::is_name(user)) return;
  {
    const std::lock_guard lock(mutex_);
    accounts_.erase(user);
  }
  for (const char* kind : kinds) remove_tree(AT_FDCWD, (state_.path / kind / user).c_str());
  if (!id) return;
  for (const fs::path& shared : temporary_folders()) {
    for (const fs::path& entry : entries_of(shared)) {
      if (owner_of(entry) == id) remove_tree(AT_FDCWD, entry.c_str());
    }
  }
}

fs::path UserFolders::code(const std::string& user) const { return state_.path / "code" / user; }

fs::path UserFolders::home(const std::string& user) const {
  return state_.path / homes_name / user / "home";
}

fs::path UserFolders::temporary(const std::string& user) const {
  return state_.path / homes_name / user / "tmp";
}

void UserFolders::adapt(Variables& node, const std::string& user) const {
  const std::string name = user.substr(0, user.rfind('-'));
  const Variables own{{"USERNAME", name},
                      {"TMPDIR", temporary(user)},
                      {"TMP", temporary(user)},
                      {"TEMP", temporary(user)},
                      {"XDG_RUNTIME_DIR", temporary(user)},
                      {"XDG_CACHE_HOME", home(user) / ".cache"},
                      {"XDG_CONFIG_HOME", home(user) / ".config"},
                      {"XDG_DATA_HOME", home(user) / ".local/share"},
                      {"XDG_STATE_HOME", home(user) / ".local/state"}};
  for (const auto& [variable, value] : own) {
    if (node.contains(variable)) node[variable] = value;
  }
  // Without these, programs would look up no account, or that of the node's owner.
  node["HOME"] = home(user);
  node["USER"] = node["LOGNAME"] = name;
}

}  // namespace tuned::runtime
