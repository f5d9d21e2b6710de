#pragma once

#include <filesystem>

namespace tuned::runtime {

/// A head writes its `key` once its journal is on the disk. So where the key is there, this throws
/// Error, with what to do, unless the head can recover from `journal`. It changes no file.
void check_journal(const std::filesystem::path& journal, const std::filesystem::path& key);

}  // namespace tuned::runtime
