#include "tune/storage/files/file_kinds.hpp"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <fstream>
#include <span>
#include <string>

#include "runtime/base/files/files.hpp"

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

constexpr std::uintmax_t max_script_bytes = std::uintmax_t{256} << 10U;

/// What nohup, screen, Slurm, PBS and LSF call a job's output.
constexpr std::array job_outputs{"nohup.out",   "screenlog.[0-9]*",  "slurm-*.out",
                                 "slurm-*.err", "*.[oe][0-9][0-9]*", "lsf.[oe]*"};
constexpr std::array log_names{"*.log",        "*.log.[0-9]*", "*.out", "*.err",
                               "*.stdout",     "*.stderr",     "log",   "log.txt",
                               "log[-_]*.txt", "*[-_.]log.txt"};
/// They name files without reading them.
constexpr std::array prose_names{"*.md", "*.rst", "README*", ".*ignore"};

bool is_named(const fs::path& file, std::span<const char* const> patterns) {
  const std::string name = file.filename();
  return std::ranges::any_of(
      patterns, [&name](const char* pattern) { return ::fnmatch(pattern, name.c_str(), 0) == 0; });
}

bool is_own_output(const struct stat& file) {
  return std::ranges::any_of(std::array{STDOUT_FILENO, STDERR_FILENO}, [&file](int fd) {
    struct stat output {};
    return ::fstat(fd, &output) == 0 && output.st_dev == file.st_dev &&
           output.st_ino == file.st_ino;
  });
}

/// Nothing of a file that has gone meanwhile.
std::string start_of(const fs::path& file, std::size_t max_bytes) {
  std::error_code gone;
  const fs::path real = fs::canonical(file, gone);
  return gone ? "" : read_part(real, 0, max_bytes);
}

bool is_program(const fs::path& file) { return start_of(file, 4) == "\177ELF"; }

/// Beside the search file or in a folder for logs. Elsewhere a program may read all of a folder.
bool is_placed_like_a_log(const fs::path& name) {
  return !name.has_parent_path() || name.parent_path().native().find("log") != std::string::npos;
}

bool is_in_a_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '.';
}

/// Whether `text` has that word, other than as the place for the output of a search or a job.
bool mentions(std::string_view text, const std::string& word) {
  for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    std::string_view before = text.substr(0, at);
    before.remove_prefix(before.rfind('\n') + 1);
    const std::string_view after = text.substr(at + word.size());
    if (!before.empty() && is_in_a_name(before.back())) continue;
    if (!after.empty() && is_in_a_name(after.front())) continue;
    const auto has = [before](const char* part) { return before.find(part) != std::string::npos; };
    if (!has("tuned run") && !has("#SBATCH")) return true;
  }
  return false;
}

bool may_read(std::string_view text, const fs::path& name) {
  return mentions(text, name.filename()) ||
         (name.has_extension() && mentions(text, '*' + name.extension().native()));
}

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

bool is_job_output(const fs::path& name) { return is_named(name, job_outputs); }

std::vector<fs::path> logs_among(const runtime::NamedPaths& files, std::string_view references) {
  std::vector<fs::path> logs;
  std::vector<fs::path> likely;
  std::vector<fs::path> scripts;
  for (const auto& [source, name] : files) {
    struct stat status {};
    if (::stat(source.c_str(), &status) != 0) continue;
    if (is_own_output(status) || is_job_output(name)) {
      logs.push_back(name);
    } else if (is_named(name, log_names) && is_placed_like_a_log(name) && !is_program(source)) {
      likely.push_back(name);
    } else if (static_cast<std::uintmax_t>(status.st_size) <= max_script_bytes &&
               !is_named(name, prose_names)) {
      scripts.push_back(source);
    }
  }
  const auto drop_those_read_by = [&likely](std::string_view text) {
    std::erase_if(likely, [text](const fs::path& name) { return may_read(text, name); });
  };
  drop_those_read_by(references);
  for (const fs::path& script : scripts) {
    if (!likely.empty()) drop_those_read_by(start_of(script, max_script_bytes));
  }
  logs.insert(logs.end(), likely.begin(), likely.end());
  return logs;
}

}  // namespace tuned::tune::detail
