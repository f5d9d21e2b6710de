#include "tune/storage/files/file_kinds.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <string>

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::array code_extensions{".py",    ".sh", ".R",   ".r", ".jl",  ".pl",  ".pm",
                                     ".rb",    ".js", ".mjs", ".m", ".lua", ".jar", ".so",
                                     ".class", ".a",  ".hpp", ".h", ".cuh"};
constexpr std::array settings_extensions{".yaml", ".yml", ".toml", ".json", ".ini",
                                         ".cfg",  ".gin", ".conf", ".env",  ".properties"};
constexpr std::array output_words{"out",  "log",     "result",  "metric", "score", "report",
                                  "stat", "summary", "history", "best",   "pred",  "bench"};

}  // namespace

bool is_named_like_code(const fs::path& file) {
  return std::ranges::count(code_extensions, file.extension().native()) > 0 ||
         file.filename().native().find(".so.") != std::string::npos;
}

// Ignores permissions: on some file systems all data is executable.
bool is_code(const fs::path& file) {
  std::error_code missing;
  if (!fs::is_regular_file(file, missing)) return false;
  if (is_named_like_code(file)) return true;
  std::string start(4, ' ');
  std::ifstream(file).read(start.data(), std::ssize(start));
  return start == "\177ELF" || start.starts_with("#!");
}

bool is_named_like_settings(const fs::path& file) {
  const std::string stem = file.stem();
  return std::ranges::count(settings_extensions, file.extension().native()) > 0 &&
         std::ranges::none_of(output_words, [&stem](const char* word) {
           return stem.find(word) != std::string::npos;
         });
}

bool is_an_environment(const fs::path& folder) {
  std::error_code unreadable;
  return fs::exists(folder / "pyvenv.cfg", unreadable) ||
         fs::exists(folder / "conda-meta", unreadable);
}

}  // namespace tuned::tune::detail
