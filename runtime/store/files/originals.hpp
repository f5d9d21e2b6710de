#pragma once

#include <filesystem>

#include "runtime/base/files/seal.hpp"

namespace tuned::runtime {

/// Beside a worker's copies of Env::files lie the same files as they were shipped. These are the
/// node's cached files under another name, and must only be read. Missing where there are no files.
[[nodiscard]] inline std::filesystem::path originals_of(std::filesystem::path files_folder) {
  return files_folder += ".originals";
}

}  // namespace tuned::runtime
