#include "runtime/store/files/cache_limit.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <fstream>
#include <string_view>
#include <vector>

#include "net/keys.hpp"
#include "runtime/base/files/file_io.hpp"
#include "runtime/base/files/remove_tree.hpp"
#include "runtime/base/files/tree.hpp"
#include "runtime/base/text.hpp"
#include "runtime/store/names.hpp"

namespace tuned::runtime::store {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::system_clock;
using std::chrono::nanoseconds;
using std::chrono::seconds;

constexpr std::array kinds{"cache", "code"};
/// Each line of a pins file is an entry's name, or this prefix and the creator's scope.
constexpr std::string_view creator_label = "creator ";
constexpr std::uint64_t list_block_bytes = 4096;
/// About what a pin takes in memory, which is several times its line in a list.
constexpr std::uint64_t pin_bytes = 512;

std::string user_of_file(const std::string& name) {
  return fs::path(name).parent_path().filename();
}

/// A list also takes a block of the disk.
std::uint64_t cost_of_pins(std::size_t count) { return list_block_bytes + count * pin_bytes; }

/// Adds the files under `path`. Each counts as at least a block, so that small files are bounded.
void add_parts(const fs::path& path, std::vector<EvictionOrder::Part>& parts) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0 || S_ISLNK(status.st_mode)) return;
  const auto size = static_cast<std::uint64_t>(std::max<off_t>(status.st_size, 1));
  parts.emplace_back(status.st_ino,
                     (size + list_block_bytes - 1) / list_block_bytes * list_block_bytes);
  if (!S_ISDIR(status.st_mode)) return;
  for (const fs::path& inner : entries_of(path)) add_parts(inner, parts);
}

// A file's last use is its time of access, since workers see when it was changed. A folder's is its
// time of change, since measuring it is an access.

Clock::time_point last_use(const fs::path& entry) {
  struct stat status {};
  ::lstat(entry.c_str(), &status);
  const timespec time = S_ISDIR(status.st_mode) ? status.st_mtim : status.st_atim;
  return Clock::time_point(seconds(time.tv_sec) + nanoseconds(time.tv_nsec));
}

void set_last_use(const fs::path& entry, Clock::time_point used) {
  const nanoseconds since = used.time_since_epoch();
  const timespec time{since / seconds(1), (since % seconds(1)).count()};
  std::error_code gone;
  const std::array times{time, fs::is_directory(entry, gone) ? time : timespec{0, UTIME_OMIT}};
  ::utimensat(AT_FDCWD, entry.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

void append(const fs::path& list, const std::string& lines) {
  make_private_folder(list.parent_path());
  const net::Fd file(
      ::open(list.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file && write_all(file.get(), lines)) return;
  const int error = errno;
  fail(error, "cannot write " + list.string());
}

}  // namespace

CacheLimit::CacheLimit(fs::path state, std::uint64_t limit_bytes, OnScopeUsed on_scope_used)
    : state_(std::move(state)), on_scope_used_(std::move(on_scope_used)), order_(limit_bytes) {
  if (!on_scope_used_) on_scope_used_ = [](const std::string& /*scope*/) {};
  for (const fs::path& list : entries_of(state_ / "pins")) read_pins(list);
  for (const char* kind : kinds) {
    for (const fs::path& user : entries_of(state_ / kind)) {
      if (!is_name(user.filename().native())) continue;
      for (const fs::path& entry : entries_of(user)) count(entry);
    }
  }
  evict();
}

std::string CacheLimit::name_of(const fs::path& entry) const {
  return entry.lexically_relative(state_);
}

void CacheLimit::read_pins(const fs::path& list) {
  const std::string scope = list.filename();
  std::string& creator = creators_[scope];
  std::map<std::string, std::size_t> counts;
  std::ifstream lines(list);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(creator_label)) {
      creator = line.substr(creator_label.size());
    } else if (!line.empty()) {
      order_.pin(scope, line);
      ++counts[user_of_file(line)];
    }
  }
  for (const auto& [user, count] : counts) {
    charges_.emplace(scope, Charge(pin_quota_, user))->second.set(cost_of_pins(count));
  }
}

void CacheLimit::count(const fs::path& entry) {
  const std::string name = entry.filename();
  if (name.starts_with(".draft-") || name.starts_with(".evicted-")) {
    remove_tree(AT_FDCWD, entry.c_str());
    return;
  }
  if (!is_id(name.substr(0, 32)))
    return;  // It has no hash for a name, so someone else put it there.
  std::vector<EvictionOrder::Part> parts;
  add_parts(entry, parts);
  order_.on_stored(name_of(entry), std::move(parts), last_use(entry));
}

void CacheLimit::pin(const std::string& scope, std::span<const fs::path> entries,
                     const std::string& creator) {
  check_name(scope, "scope");
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (const fs::path& entry : entries) names.push_back(name_of(entry));

  std::unique_lock lock(mutex_);
  std::erase_if(names, [&](const std::string& name) { return order_.has_pinned(scope, name); });
  if (names.empty()) return;
  Charge charge(pin_quota_, user_of_file(names.front()));
  charge.add(cost_of_pins(names.size()));
  const bool is_new = !creators_.contains(scope);
  const bool waits = is_new && creators_.contains(creator);
  // Each line begins with its break, since a full disk may have cut the last one short.
  std::string lines = waits ? '\n' + std::string(creator_label) + creator : "";
  for (const std::string& name : names) lines.append("\n").append(name);
  append(state_ / "pins" / scope, lines);
  for (const std::string& name : names) order_.pin(scope, name);
  charges_.emplace(scope, std::move(charge));
  if (is_new) creators_[scope] = waits ? creator : "";
  lock.unlock();
  if (is_new && !waits) on_scope_used_(scope);
}

std::uint64_t CacheLimit::edition(const fs::path& entry) {
  const std::lock_guard lock(mutex_);
  return order_.edition(name_of(entry));
}

void CacheLimit::announce_scopes() {
  std::unique_lock lock(mutex_);
  const std::map<std::string, std::string> creators = creators_;
  lock.unlock();
  for (const auto& [scope, creator] : creators) {
    if (!creators.contains(creator)) on_scope_used_(scope);
  }
}

void CacheLimit::on_user_removed(const std::string& user) {
  const std::lock_guard lock(mutex_);
  for (const char* kind : kinds) order_.on_removed(fs::path(kind) / user / "");
}

void CacheLimit::on_stored(const fs::path& entry) {
  std::vector<EvictionOrder::Part> parts;
  add_parts(entry, parts);
  const Clock::time_point now = Clock::now();
  set_last_use(entry, now);
  {
    const std::lock_guard lock(mutex_);
    order_.on_stored(name_of(entry), std::move(parts), now);
  }
  evict();
}

void CacheLimit::release(const std::string& scope) {
  const Clock::time_point now = Clock::now();
  std::unique_lock lock(mutex_);
  if (creators_.erase(scope) == 0) return;
  charges_.erase(scope);
  const std::vector<std::string> released = order_.release(scope, now);
  ::unlink((state_ / "pins" / scope).c_str());
  std::vector<std::string> created;
  for (auto& [other, creator] : creators_) {
    if (creator != scope) continue;
    creator.clear();
    created.push_back(other);
  }
  lock.unlock();
  for (const std::string& other : created) on_scope_used_(other);
  for (const std::string& name : released) set_last_use(state_ / name, now);
  evict();
}

void CacheLimit::evict() {
  while (true) {
    std::unique_lock lock(mutex_);
    const std::optional<std::string> name = order_.take_next();
    if (!name) return;
    remove(*name, lock);
  }
}

void CacheLimit::evict_unused(const std::optional<std::string>& user) {
  std::unique_lock lock(mutex_);
  for (const std::string& name : order_.unpinned()) {
    if (user && user_of_file(name) != *user) continue;
    if (!order_.take(name)) continue;
    remove(name, lock);
    lock.lock();
  }
}

void CacheLimit::remove(const std::string& name, std::unique_lock<std::mutex>& lock) {
  // Rename under the lock, so that nobody can pin the entry. The slow delete follows unlocked.
  const fs::path entry = state_ / name;
  const fs::path aside = entry.parent_path() / (".evicted-" + net::random_id());
  if (::rename(entry.c_str(), aside.c_str()) != 0) remove_tree(AT_FDCWD, entry.c_str());
  lock.unlock();
  remove_tree(AT_FDCWD, aside.c_str());
}

}  // namespace tuned::runtime::store
