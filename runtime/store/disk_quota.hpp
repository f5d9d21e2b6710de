#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/quota.hpp"

namespace tuned::runtime::store {

/// Bytes and inodes, since a file system can run out of either.
struct DiskUse {
  std::int64_t bytes = 0;
  std::int64_t files = 0;

  [[nodiscard]] static DiskUse of(const struct stat& file) { return {file.st_blocks * 512, 1}; }
  [[nodiscard]] DiskUse operator+(DiskUse more) const {
    return {bytes + more.bytes, files + more.files};
  }
  [[nodiscard]] DiskUse operator-(DiskUse less) const {
    return {bytes - less.bytes, files - less.files};
  }
  [[nodiscard]] DiskUse operator/(int parts) const { return {bytes / parts, files / parts}; }
  /// Whether the bytes or the files exceed those of `other`.
  [[nodiscard]] bool exceeds(DiskUse other) const {
    return bytes > other.bytes || files > other.files;
  }
};

/// A folder in which a user's workers can write.
struct WritableFolder {
  std::filesystem::path path;
  std::optional<uid_t> owner{};  ///< Where all users share it: the id whose files count.
  bool holds_scopes = false;
  int levels_of_the_node = 0;  ///< The node makes the folders down to this depth.
};

/// Each user's disk use on a node. The store reserves room before it writes, and what workers write
/// is measured by walking the user's folders. For any thread.
class DiskQuota {
 public:
  /// Quota reserved for one file that is not in its user's folders.
  struct Room {
    std::string user;
    Charge bytes;
    Charge files;
  };
  /// Removes the cached files and code that no work needs: one user's, or everyone's.
  using Evict = std::function<void(const std::optional<std::string>& user)>;

  /// `bound_bytes` is 0 for the default.
  DiskQuota(std::filesystem::path state, const std::string& node, std::uint64_t bound_bytes,
            Evict evict);
  /// For the file system of `folder`, on which the node has no state.
  DiskQuota(const std::filesystem::path& folder, const std::string& node);

  void set_shared(bool is_shared);
  /// Both throw `limit_exceeded`, after eviction has not helped.
  [[nodiscard]] Room take(const std::string& user, std::uint64_t bytes);
  void extend(Room& room, std::uint64_t bytes);
  /// For code and shipped files, which may go an eighth past the bound: a user who is at it must be
  /// able to run the work that frees some.
  [[nodiscard]] Room take_to_start_work(const std::string& user, std::uint64_t bytes);
  /// The file is now in one of the user's folders, and counts until those are measured again.
  void keep(Room room);
  void forget(const std::string& user);

  /// Walks the user's folders to update their use. Returns the part in folders that workers write.
  DiskUse measure(const std::string& user);
  void measure_all();
  /// Records the files that the user's workers have unlinked, and still hold open.
  void set_unnamed(const std::string& user, DiskUse use);
  /// Call after measuring. Sets the capacity to the free space plus what users hold.
  void update_capacity();
  /// Makes room for the user, as far as eviction can.
  void reclaim(const std::string& user);

  /// Also measures `folder`, which is on the same file system but outside the state folder.
  void add_folder(const std::string& user, const WritableFolder& folder);
  [[nodiscard]] std::vector<WritableFolder> writable_folders(const std::string& user);
  [[nodiscard]] DiskUse held_by(const std::string& user) const;
  [[nodiscard]] DiskUse bound_of(const std::string& user) const;
  [[nodiscard]] DiskUse capacity() const;
  /// What has been written since update_capacity(), other than by the store. Negative for less.
  [[nodiscard]] DiskUse unaccounted() const;
  /// The quota error for a user who would hold `held`.
  [[nodiscard]] Error refusal(const std::string& user, DiskUse held) const;

 private:
  [[nodiscard]] DiskUse present_capacity() const;
  /// With the mutex held.
  Room& measured(const std::string& user);
  void add(Charge& charge, const std::string& user, std::uint64_t amount);

  std::filesystem::path state_;
  bool has_state_ = true;
  Evict evict_;
  Quota bytes_;
  Quota files_;
  std::mutex mutex_;
  std::map<std::string, Room> measured_;
  std::map<std::string, Room> unnamed_;
  std::map<std::string, std::vector<WritableFolder>> outside_;
};

}  // namespace tuned::runtime::store
