// The folder with a program's files on a node, which install() makes and a worker reads.
#pragma once

#include <filesystem>
#include <functional>
#include <tuned/env.hpp>

#include "runtime/process/launcher/spawner.hpp"
#include "runtime/proto/base.pb.h"

namespace tuned::runtime {

/// The subfolder with the unedited originals of the files that were edited for the loader.
inline constexpr const char* originals_folder = ".originals";

/// Throws Error (invalid_argument) unless each file has a name of its own inside the folder.
void check_names(const proto::Code& code);

/// In a worker: the folder from which it was started.
[[nodiscard]] const std::filesystem::path& own_code_folder();

/// Gives the path of a file on this node, and may wait or throw Error.
using FetchFile = std::function<std::filesystem::path(const proto::File&)>;

/// The folder in which install() puts `code`.
[[nodiscard]] std::filesystem::path folder_of(const proto::Code& code,
                                              const std::filesystem::path& root);

/// Installs `code` in a folder under `root` that equal code shares, and returns how to run it so
/// that the loader takes these libraries and no others. For any thread. Throws Error.
[[nodiscard]] Program install(const proto::Code& code, Variables environment,
                              const std::filesystem::path& root, const FetchFile& fetch);

}  // namespace tuned::runtime
