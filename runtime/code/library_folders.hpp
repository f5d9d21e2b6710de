// A library such as Intel's MKL loads its other parts from its own folder, which on a node is the
// code's folder. So the node links them there.
#pragma once

#include <filesystem>
#include <string>

#include "runtime/proto/base.pb.h"

namespace tuned::runtime {

/// Whether the library in `fd`, which was loaded from `path`, may be one of those.
[[nodiscard]] bool may_load_from_its_folder(int fd, const std::filesystem::path& path);

/// Links into `code_folder` the files beside each such library: from the launch's files, or else
/// from its original folder, where the node has the same library there. Unless `is_trusted`, that
/// folder must be readable by all. Returns advice on missing folders, or an empty string.
[[nodiscard]] std::string link_library_folders(const proto::Launch& launch,
                                               const std::filesystem::path& code_folder,
                                               bool is_trusted);

}  // namespace tuned::runtime
