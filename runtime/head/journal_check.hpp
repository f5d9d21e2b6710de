#pragma once

#include <filesystem>

namespace tuned::runtime {

/// Throws Error, with advice, if the `key` file exists and the head cannot recover from `journal`.
/// A head writes its key only once its journal is on the disk. Changes no file.
void check_journal(const std::filesystem::path& journal, const std::filesystem::path& key);

}  // namespace tuned::runtime
