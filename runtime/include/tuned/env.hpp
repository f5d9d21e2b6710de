#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace tuned {

using Variables = std::map<std::string, std::string>;

/// What a new process gets on top of the environment that it inherits from its creator.
struct Env {
  Variables vars{};
  std::vector<std::filesystem::path> files{};  ///< Files and folders for its working directory.
  /// Name patterns, as in a shell; one that starts with `!` excludes. Empty inherits nothing.
  std::vector<std::string> inherit{"*"};
};

}  // namespace tuned
