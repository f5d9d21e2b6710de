#pragma once

#include <filesystem>

#include "runtime/process/launcher/leftovers.hpp"

namespace tuned::runtime {

/// Marks `folder`, a new one, as a node's temporary folder, and locks it for as long as the node or
/// its launcher lives. Then removes those beside it that this Unix user has marked on this host,
/// and whose processes are all gone. Throws Error.
[[nodiscard]] Leftovers claim_temporary_folder(const std::filesystem::path& folder);

}  // namespace tuned::runtime
