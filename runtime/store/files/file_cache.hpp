#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "runtime/proto/base.pb.h"
#include "runtime/store/disk_quota.hpp"
#include "runtime/store/files/system_files.hpp"
#include "runtime/store/intake.hpp"

namespace tuned::runtime::store {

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
