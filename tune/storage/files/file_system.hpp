// What differs between a local disk and storage that several hosts share.
#pragma once

#include <filesystem>
#include <string>

namespace tuned::tune::detail {

/// Whether `folder` is on a disk of this host's own, with locks that work. Only there do all
/// processes see each other's locks and mapped files.
[[nodiscard]] bool is_local_disk(const std::filesystem::path& folder);

/// Has a network file system drop the size and the time that it has cached for `file`. Gives
/// whether that exists.
bool refresh_attributes(const std::filesystem::path& file);

/// Changes whenever the machine starts, and so after every power cut. Empty where it is not known.
[[nodiscard]] std::string boot_id();

}  // namespace tuned::tune::detail
