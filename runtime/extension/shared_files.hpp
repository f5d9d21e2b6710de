#pragma once

#include <string_view>

namespace tuned::runtime {

/// A shipped file below this folder is not copied to a worker's working directory. It lies only
/// among the originals, and so once on each node.
constexpr std::string_view shared_files_folder = ".tuned-shared/";

[[nodiscard]] constexpr bool is_shared_file(std::string_view name) {
  return name.starts_with(shared_files_folder);
}

}  // namespace tuned::runtime
