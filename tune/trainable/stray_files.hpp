#pragma once

#include <ctime>
#include <filesystem>

namespace tuned::tune::detail {

/// Finds what a trial has written above its nest, among the node's own folders. A file there is
/// lost when they go. Trials share them, so the file cannot be collected for any one.
class StrayFiles {
 public:
  StrayFiles();

  /// One such file or folder that has changed since this object was made, or nothing.
  [[nodiscard]] std::filesystem::path find(const std::filesystem::path& scope_folder) const;

 private:
  [[nodiscard]] bool has_changed(const std::filesystem::path& path) const;

  timespec since_{};
};

}  // namespace tuned::tune::detail
