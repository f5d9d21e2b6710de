// A worker's working directory.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>

#include "runtime/code/install.hpp"

namespace tuned::runtime {

/// Makes `folder`, directly in a scope's folder, with the files of `launch` and their originals.
/// With `owner`, both folders become that id's. Throws.
void make_worker_folder(const std::filesystem::path& folder, const proto::Launch& launch,
                        const FetchFile& fetch, std::optional<uid_t> owner);

/// Whether the folder of any user's scope under `scopes` holds more than workers' own folders.
[[nodiscard]] bool has_files_to_collect(const std::filesystem::path& scopes);

}  // namespace tuned::runtime
