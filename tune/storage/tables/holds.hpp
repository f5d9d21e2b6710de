#pragma once

#include <fcntl.h>

#include <filesystem>
#include <string>

#include "net/fd.hpp"
#include "runtime/base/files/hash.hpp"

namespace tuned::tune::detail {

/// Whether `file` is a regular file whose content has that hash.
[[nodiscard]] inline bool holds(const std::filesystem::path& file, const std::string& hash) {
  if (!std::filesystem::is_regular_file(std::filesystem::symlink_status(file))) return false;
  const net::Fd fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  return fd && runtime::hash_file(fd.get()) == hash;
}

}  // namespace tuned::tune::detail
