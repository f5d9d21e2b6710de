// Checks of what becomes part of a path. Those that return no bool throw `invalid_argument`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tuned::runtime::store {

/// Whether it can be one folder's name. Those that start with a dot are the store's own.
[[nodiscard]] bool is_name(std::string_view name);
/// `what` is "user", "scope" or the like.
void check_name(std::string_view name, std::string_view what);
void check_hash(std::string_view hash);
/// The names along a relative path that never goes up. None for the folder itself.
[[nodiscard]] std::vector<std::string> steps_of(std::string_view path);
/// Whether it is below /usr or one of the /lib folders, by its spelling alone.
[[nodiscard]] bool is_system_path(std::string_view path);

}  // namespace tuned::runtime::store
