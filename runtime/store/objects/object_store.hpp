#pragma once

#include <compare>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "runtime/base/files/file_io.hpp"
#include "runtime/store/disk_quota.hpp"
#include "runtime/store/intake.hpp"
#include "runtime/store/objects/spill_order.hpp"

namespace tuned::runtime::store {

struct StoredObject {
  std::string user;
  std::string id;
  std::string scope;

  auto operator<=>(const StoredObject& other) const = default;
};

/// A node's objects, each in shared memory or in a file. For any thread. Members throw Error.
class ObjectStore {
 public:
  struct Options {
    std::filesystem::path spill_folder;
    std::uint64_t memory_bytes = 0;
    std::uint64_t user_memory_bytes = 0;  ///< 0: the default.
    std::function<void(const std::string& scope)> on_scope_used;
    std::stop_token stop;
  };

  enum class Kind { original, copy };

  ObjectStore(Options options, DiskQuota& disk);

  /// From then on, a user's objects beyond their bound move to the disk.
  void set_shared(bool is_shared) { arriving_.set_shared(is_shared); }

  /// An object that is already here stays as it is, but a copy may become the original.
  [[nodiscard]] std::unique_ptr<Intake> receive(const std::string& user, const std::string& id,
                                                const std::string& scope, Kind kind);
  /// None where it is not here.
  [[nodiscard]] net::Fd open(const std::string& user, const std::string& id);
  void drop(const std::string& user, const std::string& id);
  void drop_user(const std::string& user);
  /// Removes the scope's objects. Destroying the result frees their storage, which may be slow.
  [[nodiscard]] std::shared_ptr<void> drop_scope(const std::string& scope);
  /// From now on it takes only copies. That holds for an original which is still arriving, too.
  void refuse_originals();
  [[nodiscard]] bool has_originals();
  [[nodiscard]] std::vector<StoredObject> originals();
  /// The most that one user has in memory.
  [[nodiscard]] std::uint64_t memory_bytes() const;

 private:
  class Arrival;

  /// An object's bytes, in `memory` or in `file`.
  struct Content {
    net::Fd memory;
    DiskQuota::Room room{};
    std::unique_ptr<TemporaryFile> file;
  };
  struct Object {
    std::string scope;
    std::shared_ptr<const Content> content;
    Kind kind = Kind::original;
  };

  void add(const std::string& key, const std::string& scope, Kind kind, Content content);
  /// Spills objects to the disk until memory is within its bounds, after `user` has added one.
  void make_room(const std::string& user);
  /// Unlocks, and writes to the disk an object taken from `order_`. Puts it back if that throws.
  void spill(const std::string& key, std::unique_lock<std::mutex>& lock);
  void erase(const std::string& key);

  Options options_;
  DiskQuota& disk_;
  Quota arriving_;  ///< The memory of objects that are not yet whole.
  std::mutex announcing_;
  std::mutex mutex_;  // Guards the rest.
  std::unordered_map<std::string, Object> objects_;
  std::unordered_map<std::string, std::unordered_set<std::string>> scopes_;
  SpillOrder order_;
  bool takes_originals_ = true;
};

}  // namespace tuned::runtime::store
