// Folders that others may change meanwhile. Nothing here follows a symbolic link.
#pragma once

#include <string>
#include <vector>

#include "net/fd.hpp"

namespace tuned::runtime::store {

/// Whether this errno says that nothing of the wanted kind has that name.
[[nodiscard]] bool is_absent(int error);
/// None where `name` is not a real folder. Throws Error.
[[nodiscard]] net::Fd enter(int folder, const std::string& name);
/// Sorted. Throws Error.
[[nodiscard]] std::vector<std::string> names_in(int folder);

}  // namespace tuned::runtime::store
