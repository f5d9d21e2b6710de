#pragma once

#include <filesystem>

#include "runtime/process/launcher/leftovers.hpp"

namespace tuned::runtime {

/// Marks the new `folder` as a node's temporary folder, and locks it while the node or its launcher
/// lives. Then removes the sibling folders that this Unix user has marked on this host, and that
/// nobody has locked. Throws Error.
[[nodiscard]] Leftovers claim_temporary_folder(const std::filesystem::path& folder);

}  // namespace tuned::runtime
