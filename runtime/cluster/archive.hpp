// The archive of this program and all that it loads, which `tuned up` copies to hosts that lack it.
#pragma once

#include <filesystem>
#include <string>

namespace tuned::cluster {

/// The real path of this program.
[[nodiscard]] std::filesystem::path own_path();
/// A hash of this build of the program and its library.
[[nodiscard]] std::string archive_id();
/// A tar archive in which bin/tuned needs nothing of its host but the C library. Throws Error.
[[nodiscard]] std::string pack_archive();

}  // namespace tuned::cluster
