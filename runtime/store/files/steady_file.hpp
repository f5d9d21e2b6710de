#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <string>

#include "net/fd.hpp"

namespace tuned::runtime {

/// Changes when the file does.
[[nodiscard]] std::string version_of(const struct stat& status);

/// A file's content and its hash. Of a file that is being written, it holds a copy as that was at
/// one moment. Members throw Error.
class SteadyFile {
 public:
  /// `path` is for errors.
  SteadyFile(net::Fd fd, std::filesystem::path path);

  /// Whether the file has changed since it was hashed. The other members then describe a new copy.
  bool copy_if_changed();

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] const std::string& hash() const { return hash_; }

 private:
  void copy();

  net::Fd fd_;
  std::filesystem::path path_;
  std::string version_;  ///< Empty for a copy.
  std::uint64_t size_ = 0;
  std::string hash_;
};

}  // namespace tuned::runtime
