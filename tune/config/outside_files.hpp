// The code, settings and data that a command uses in place. They are not shipped, but a change to
// one still counts as a change of the trials' code.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "tune/config/search_file.hpp"

namespace tuned::config {

/// The programs that the command takes from PATH, by their names. By their paths: the files that it
/// or `env` names, but not as a log or an output, and the modules beside those or on a search path;
/// and the instances. It lists only so much of any folder, and nothing of the system's or of an
/// environment.
[[nodiscard]] std::map<std::string, std::filesystem::path> outside_files(const Search& search);

}  // namespace tuned::config
