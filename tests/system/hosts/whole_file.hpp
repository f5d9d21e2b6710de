#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>

namespace tuned::testing {

/// Empty where it cannot be read.
inline std::string read_file(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path).rdbuf();
  return std::move(bytes).str();
}

inline void write_file(const std::filesystem::path& path, const std::string& bytes) {
  if (!(std::ofstream(path) << bytes << std::flush)) {
    throw std::runtime_error("cannot write " + path.string());
  }
}

}  // namespace tuned::testing
