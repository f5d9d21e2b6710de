// For folders that others may change meanwhile. Only what takes a path follows a symbolic link.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "net/fd.hpp"

namespace tuned {

/// Whether this errno says that nothing of the wanted kind has that name.
[[nodiscard]] bool is_absent(int error);
/// None where `name` is not a real folder. Throws Error.
[[nodiscard]] net::Fd enter(int folder, const std::string& name);
/// Sorted. Throws Error.
[[nodiscard]] std::vector<std::string> names_in(int folder);
/// For a folder that may vanish meanwhile: what could be listed of it, with no error.
[[nodiscard]] std::vector<std::filesystem::directory_entry> entries_of(
    const std::filesystem::path& folder, std::size_t limit = SIZE_MAX);
/// False also where it cannot be looked at.
[[nodiscard]] bool is_there(const std::filesystem::path& path);

}  // namespace tuned
