#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include "runtime/proto/base.pb.h"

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

}  // namespace tuned::runtime::store
