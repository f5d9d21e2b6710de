// The folder with a program's files on a node, which install() makes and a worker reads.
#pragma once

#include <filesystem>

#include "runtime/proto/base.pb.h"

namespace tuned::runtime {

/// The subfolder with the unedited originals of the files that were edited for the loader.
inline constexpr const char* originals_folder = ".originals";

/// Throws Error (invalid_argument) unless each file has a name of its own inside the folder.
void check_names(const proto::Code& code);

/// In a worker: the folder from which it was started.
[[nodiscard]] const std::filesystem::path& own_code_folder();

}  // namespace tuned::runtime
