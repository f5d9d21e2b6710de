// The folder in which a node shows a program's files, as install() makes it and a worker reads it.
#pragma once

#include <filesystem>

#include "runtime/proto/base.pb.h"

namespace tuned::runtime {

/// Inside it: each file as it travelled, where the one that the loader sees was edited.
inline constexpr const char* originals_folder = ".originals";

/// Throws Error (invalid_argument) unless each file has a name of its own inside the folder.
void check_names(const proto::Code& code);

/// In a worker: the folder from which it was started.
[[nodiscard]] const std::filesystem::path& own_code_folder();

}  // namespace tuned::runtime
