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

/// A file system can run out of either.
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
  /// In either.
  [[nodiscard]] bool exceeds(DiskUse other) const {
    return bytes > other.bytes || files > other.files;
  }
};

/// A folder in which a user's workers can write.
struct WritableFolder {
  std::filesystem::path path;
  std::optional<uid_t> owner{};  ///< Where all users share it: the id whose files count.
  bool holds_scopes = false;
  int levels_of_the_node = 0;  ///< The folders down to this depth are made by the node.
};

/// What each user has on a node's disk. The store asks before it writes. What is in a user's own
/// folders is measured. For any thread.
class DiskQuota {
 public:
  /// Room for one file that is in none of its user's folders.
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

  /// Gives the part that workers can write.
  DiskUse measure(const std::string& user);
  void measure_all();
  /// What the user's workers have removed, and still hold open.
  void set_unnamed(const std::string& user, DiskUse use);
  /// After measuring: takes what is free, and what users hold, for all that there is.
  void update_capacity();
  /// Makes room for the user, as far as eviction can.
  void reclaim(const std::string& user);

  /// Adds one that is on the same file system, and outside the state.
  void add_folder(const std::string& user, const WritableFolder& folder);
  [[nodiscard]] std::vector<WritableFolder> writable_folders(const std::string& user);
  [[nodiscard]] DiskUse held_by(const std::string& user) const;
  [[nodiscard]] DiskUse bound_of(const std::string& user) const;
  [[nodiscard]] DiskUse capacity() const;
  /// What has been written since update_capacity(), other than by the store. Negative for less.
  [[nodiscard]] DiskUse unaccounted() const;
  /// For a user who would have `held`.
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
