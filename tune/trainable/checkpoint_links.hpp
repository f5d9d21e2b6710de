#pragma once

#include <filesystem>

namespace tuned::tune::detail {

/// Replaces each link to something inside `checkpoint` with a copy, since links are not
/// transferred. Throws Error for any other link, and for what cannot be read.
void replace_links(const std::filesystem::path& checkpoint);

}  // namespace tuned::tune::detail
