#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include "runtime/proto/base.pb.h"
#include "runtime/store/disk_quota.hpp"
#include "runtime/store/intake.hpp"

namespace tuned::runtime::store {

/// Knows which of this node's own libraries can stand in for a file. For any thread.
class SystemFiles {
 public:
  explicit SystemFiles(std::stop_token stop) : stop_(std::move(stop)) {}

  /// The real path of the file at its `system_path`, if that is identical. Hashes it only when it
  /// has changed.
  [[nodiscard]] std::optional<std::filesystem::path> find(const std::string& user,
                                                          const proto::File& file);
  /// Whether `fd` is that same system file. If so, trusts its stated hash, for this user only.
  [[nodiscard]] bool vouch(const std::string& user, const proto::File& file, int fd);
  void forget(const std::string& user);

 private:
  /// Device, inode, size, and the time of the last change.
  using Identity = std::array<std::int64_t, 5>;
  struct Known {
    Identity identity{};
    std::string hash;
  };

  [[nodiscard]] std::optional<std::string> recall(const std::string& user, const std::string& path,
                                                  const Identity& identity);

  std::stop_token stop_;
  std::mutex mutex_;
  /// By user and path. What the node hashed itself is under the empty user.
  std::map<std::pair<std::string, std::string>, Known> known_;
};

/// Each user's read-only files, by the hash of their content. For any thread. Members throw Error.
class FileCache {
 public:
  using OnStored = std::function<void(const std::filesystem::path&)>;

  /// Removes what an earlier run left half written.
  FileCache(std::filesystem::path folder, const std::stop_token& stop, OnStored on_stored = {},
            DiskQuota* disk = nullptr);

  /// Its path in the cache, or that of an identical system library.
  [[nodiscard]] std::optional<std::filesystem::path> find(const std::string& user,
                                                          const proto::File& file);
  /// With `is_trusted`, a file that is taken whole is not hashed again.
  [[nodiscard]] std::unique_ptr<Intake> receive(const std::string& user, const proto::File& file,
                                                bool is_trusted = false);
  /// As far as it can. Does not throw.
  void remove_user(const std::string& user);
  /// Where it is, or will be.
  [[nodiscard]] std::filesystem::path path_of(const std::string& user,
                                              const proto::File& file) const;

 private:
  class Arrival;

  std::filesystem::path folder_;
  std::filesystem::path incoming_;
  std::stop_token stop_;
  OnStored on_stored_;
  DiskQuota* disk_;
  SystemFiles system_;
};

}  // namespace tuned::runtime::store
