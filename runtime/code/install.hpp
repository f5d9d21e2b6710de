#pragma once

#include <filesystem>
#include <functional>
#include <tuned/env.hpp>

#include "runtime/process/launcher/spawner.hpp"
#include "runtime/proto/base.pb.h"

namespace tuned::runtime {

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
