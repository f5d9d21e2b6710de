#pragma once

#include <filesystem>

namespace tuned::tune::detail {

/// Links do not travel, so each one to something inside `checkpoint` becomes a copy of it. Throws
/// Error for any other link, and for what cannot be read.
void replace_links(const std::filesystem::path& checkpoint);

}  // namespace tuned::tune::detail
