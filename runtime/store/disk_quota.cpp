#include "runtime/store/disk_quota.hpp"

#include <sys/statvfs.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "runtime/base/files/disk.hpp"
#include "runtime/base/files/file_io.hpp"
#include "runtime/base/files/tree.hpp"

namespace tuned::runtime::store {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t block_bytes = 4096;
/// For a file system that has no limit, or does not tell it.
constexpr std::uint64_t plenty = std::uint64_t{1} << 60U;

DiskUse use_of(std::uint64_t bytes, std::uint64_t files) {
  return {static_cast<std::int64_t>(std::min(bytes, plenty)),
          static_cast<std::int64_t>(std::min(files, plenty))};
}

}  // namespace

DiskQuota::DiskQuota(fs::path state, const std::string& node, std::uint64_t bound_bytes,
                     Evict evict)
    : state_(std::move(state)), evict_(std::move(evict)) {
  bytes_.set_terms({.what = "of disk on " + node,
                    .remedy = "raise that node's --user-disk",
                    .is_in_bytes = true,
                    .bound = bound_bytes});
  files_.set_terms({.what = "files on the disk of " + node,
                    .remedy = "give that node a --state on a file system with more inodes"});
}

DiskQuota::DiskQuota(const fs::path& folder, const std::string& node)
    : state_(folder), has_state_(false), evict_([](const auto& /*user*/) {}) {
  const std::string place = folder.string() + " on " + node;
  const std::string remedy = "make that file system larger";
  bytes_.set_terms({.what = "of " + place, .remedy = remedy, .is_in_bytes = true});
  files_.set_terms({.what = "files in " + place, .remedy = remedy});
}

void DiskQuota::set_shared(bool is_shared) {
  if (is_shared == bytes_.is_shared()) return;
  if (is_shared) {
    // The old counts may be stale. Each user is measured again at their next file.
    const std::lock_guard lock(mutex_);
    measured_.clear();
    update_capacity();
  }
  bytes_.set_shared(is_shared);
  files_.set_shared(is_shared);
}

DiskQuota::Room& DiskQuota::measured(const std::string& user) {
  const auto [entry, is_new] = measured_.try_emplace(user);
  if (is_new) entry->second = {user, Charge(bytes_, user), Charge(files_, user)};
  return entry->second;
}

DiskQuota::Room DiskQuota::take(const std::string& user, std::uint64_t bytes) {
  std::unique_lock lock(mutex_);
  const bool is_known = measured_.contains(user);
  lock.unlock();
  if (!is_known && bytes_.is_shared()) {
    measure(user);
    update_capacity();
  }
  Room room{user, Charge(bytes_, user), Charge(files_, user)};
  add(room.files, user, 1);
  extend(room, std::max(bytes, block_bytes));
  return room;
}

DiskQuota::Room DiskQuota::take_to_start_work(const std::string& user, std::uint64_t bytes) try {
  return take(user, bytes);
} catch (const Error&) {
  const DiskUse wanted = use_of(std::max(bytes, block_bytes), 1);
  if ((held_by(user) + wanted).exceeds(bound_of(user) + bound_of(user) / 8)) throw;
  Room room{user, Charge(bytes_, user), Charge(files_, user)};
  room.bytes.set(static_cast<std::uint64_t>(wanted.bytes));
  room.files.set(1);
  return room;
}

void DiskQuota::extend(Room& room, std::uint64_t bytes) { add(room.bytes, room.user, bytes); }

void DiskQuota::add(Charge& charge, const std::string& user, std::uint64_t amount) {
  if (charge.try_add(amount)) return;
  measure(user);
  update_capacity();
  if (charge.try_add(amount)) return;
  reclaim(user);
  if (is_full(state_)) fail(ENOSPC, "cannot write in " + state_.string());
  charge.add(amount);
}

void DiskQuota::reclaim(const std::string& user) {
  if (bytes_.bound_of(user) < bytes_.bound()) {
    evict_(std::nullopt);
    measure_all();
  } else {
    evict_(user);
    measure(user);
  }
  update_capacity();
}

void DiskQuota::keep(Room room) {
  if (!bytes_.is_shared()) return;
  const std::lock_guard lock(mutex_);
  Room& all = measured(room.user);
  all.bytes.set(all.bytes.amount() + room.bytes.amount());
  all.files.set(all.files.amount() + room.files.amount());
}

void DiskQuota::forget(const std::string& user) {
  const std::lock_guard lock(mutex_);
  measured_.erase(user);
  unnamed_.erase(user);
  outside_.erase(user);
}

void DiskQuota::add_folder(const std::string& user, const WritableFolder& folder) {
  const std::lock_guard lock(mutex_);
  std::vector<WritableFolder>& folders = outside_[user];
  if (std::ranges::count(folders, folder.path, &WritableFolder::path) == 0)
    folders.push_back(folder);
}

std::vector<WritableFolder> DiskQuota::writable_folders(const std::string& user) {
  const std::lock_guard lock(mutex_);
  std::vector<WritableFolder> folders;
  if (outside_.contains(user)) folders = outside_.at(user);
  if (has_state_) {
    folders.push_back(
        {.path = state_ / "scopes" / user, .holds_scopes = true, .levels_of_the_node = 2});
    folders.push_back({.path = state_ / "user-homes" / user, .levels_of_the_node = 1});
  }
  return folders;
}

DiskUse DiskQuota::measure(const std::string& user) {
  DiskUse use;
  std::set<ino_t> linked;
  const auto count = [&](const std::string& /*path*/, const struct stat& file) {
    if (file.st_nlink > 1 && !linked.insert(file.st_ino).second) return;
    use = use + DiskUse::of(file);
  };
  // Walk the cache first, so that hard links to it from workers' folders count as cached.
  for (const char* kind : {"cache", "code"}) {
    if (has_state_) walk_folder(state_ / kind / user, count);
  }
  const DiskUse cached = use;
  for (const WritableFolder& folder : writable_folders(user)) {
    walk_folder(folder.path, count, folder.owner);
  }

  const std::lock_guard lock(mutex_);
  Room& all = measured(user);
  all.bytes.set(static_cast<std::uint64_t>(use.bytes));
  all.files.set(static_cast<std::uint64_t>(use.files));
  return use - cached;
}

void DiskQuota::measure_all() {
  std::vector<std::string> users;
  std::unique_lock lock(mutex_);
  users.reserve(measured_.size());
  for (const auto& entry : measured_) users.push_back(entry.first);
  lock.unlock();
  for (const std::string& user : users) measure(user);
}

void DiskQuota::set_unnamed(const std::string& user, DiskUse use) {
  const std::lock_guard lock(mutex_);
  unnamed_.erase(user);
  if (use.files == 0) return;
  Room& room = unnamed_[user] = {user, Charge(bytes_, user), Charge(files_, user)};
  room.bytes.set(static_cast<std::uint64_t>(use.bytes));
  room.files.set(static_cast<std::uint64_t>(use.files));
}

DiskUse DiskQuota::present_capacity() const {
  struct statvfs disk {};
  if (::statvfs(state_.c_str(), &disk) != 0) return use_of(plenty, plenty);
  return use_of(disk.f_blocks > 0 ? disk.f_bavail * disk.f_frsize + bytes_.total() : plenty,
                disk.f_files > 0 ? disk.f_ffree + files_.total() : plenty);
}

void DiskQuota::update_capacity() {
  const DiskUse all = present_capacity();
  bytes_.set_capacity(static_cast<std::uint64_t>(all.bytes));
  files_.set_capacity(static_cast<std::uint64_t>(all.files));
}

DiskUse DiskQuota::held_by(const std::string& user) const {
  return use_of(bytes_.held_by(user), files_.held_by(user));
}

DiskUse DiskQuota::bound_of(const std::string& user) const {
  return use_of(bytes_.bound_of(user), files_.bound_of(user));
}

DiskUse DiskQuota::capacity() const { return use_of(bytes_.capacity(), files_.capacity()); }

DiskUse DiskQuota::unaccounted() const { return capacity() - present_capacity(); }

Error DiskQuota::refusal(const std::string& user, DiskUse held) const {
  return (held.files > bound_of(user).files ? files_ : bytes_).refusal(user);
}

}  // namespace tuned::runtime::store
