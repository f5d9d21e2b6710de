#pragma once

#include <filesystem>
#include <fstream>
#include <string>

namespace tuned::testing {

inline std::string text_of(const std::filesystem::path& file) {
  std::ifstream stream(file);
  return {std::istreambuf_iterator<char>(stream), {}};
}

/// Writes a shell script, and gives its path.
inline std::string script(const std::filesystem::path& file, const std::string& body) {
  std::ofstream(file) << "#!/bin/sh\n" << body << '\n';
  std::filesystem::permissions(
      file, std::filesystem::perms::owner_exec | std::filesystem::perms::others_exec,
      std::filesystem::perm_options::add);
  return file;
}

}  // namespace tuned::testing
