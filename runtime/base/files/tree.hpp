// For folders that others may change meanwhile. Only entries_of() follows a symbolic link.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "net/fd.hpp"

namespace tuned {
inline namespace base {

/// Whether this errno says that nothing of the wanted kind has that name.
[[nodiscard]] bool is_absent(int error);
/// None where `name` is not a real folder. Throws Error.
[[nodiscard]] net::Fd enter(int folder, const std::string& name);
/// Sorted. Throws Error.
[[nodiscard]] std::vector<std::string> names_in(int folder);
/// For a folder that may vanish meanwhile: what could be listed of it, with no error.
[[nodiscard]] std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);

}  // namespace base
}  // namespace tuned
