#include "tune/cli/search_recipe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>

#include "tune/command/shell_words.hpp"
#include "tune/command/trainable.hpp"

namespace tuned::cli {
namespace {

namespace fs = std::filesystem;

/// Time and memory differ by about this share between two runs on a quiet machine.
constexpr double noise_of_a_measurement = 0.05;

constexpr std::array script_extensions{".py", ".sh", ".R", ".r",   ".jl", ".pl",
                                       ".rb", ".js", ".m", ".lua", ".jar"};

/// Not by its permissions: on some file systems all data is executable.
bool is_code(const fs::path& file) {
  std::error_code missing;
  if (!fs::is_regular_file(file, missing)) return false;
  std::string start(4, ' ');
  std::ifstream(file).read(start.data(), std::ssize(start));
  return start == "\177ELF" || start.starts_with("#!") ||
         std::ranges::count(script_extensions, file.extension().native()) > 0;
}

/// What a script may import from its own folder: scripts of its kind there, and in Python packages.
void add_modules(const fs::path& script, std::map<std::string, fs::path>& code) {
  if (std::ranges::count(script_extensions, script.extension().native()) == 0) return;
  std::error_code unreadable;
  for (fs::recursive_directory_iterator entry(script.parent_path(), unreadable);
       entry != end(entry); entry.increment(unreadable)) {
    const fs::path& path = entry->path();
    if (!fs::exists(path / "__init__.py", unreadable)) entry.disable_recursion_pending();
    if (path.extension() == script.extension() && is_code(path)) code[path] = path;
  }
}

/// The program on PATH, and those that the command names by an absolute path. Other files there may
/// be its outputs.
std::map<std::string, fs::path> outside_code(const file::Search& search) {
  std::map<std::string, fs::path> code;
  for (const std::string& word : search.spec.words) {
    if (!word.starts_with('/') || !is_code(word)) continue;
    code[word] = word;
    add_modules(word, code);
  }
  const std::string& program = search.spec.words.at(0);
  if (program.find('/') != std::string::npos) return code;
  const Variables& vars = search.options.env.vars;
  const char* const inherited = std::getenv("PATH");
  std::istringstream folders(vars.contains("PATH") ? vars.at("PATH")
                                                   : (inherited != nullptr ? inherited : ""));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (is_code(fs::path(folder) / program)) code.try_emplace(program, fs::path(folder) / program);
  }
  return code;
}

std::map<std::string, std::string> settings_of(const command::Spec& spec) {
  command::Words patterns;
  for (const auto& [name, pattern] : spec.reading.patterns)
    patterns.push_back(fmt::format("{}={}", name, pattern));
  const bool has_order = spec.checkpoint_order != command::CheckpointOrder::unknown;
  const std::string order =
      has_order ? std::to_string(static_cast<int>(spec.checkpoint_order)) : "";
  const auto text = [](std::optional<double> number) {
    return number ? fmt::to_string(*number) : "";
  };
  const std::set<int> exit_codes(spec.success_exit_codes.begin(), spec.success_exit_codes.end());
  return {{"run_timeout", text(spec.run_timeout_s)},
          {"failure_value", text(spec.failure_value)},
          {"success_exit_codes", fmt::to_string(fmt::join(exit_codes, " "))},
          {"parse", command::quoted_line(patterns)},
          {"iteration", spec.reading.iteration},
          {"metrics_file", spec.reading.metrics_file},
          {"checkpoint_order", order},
          {"templates", command::quoted_line(spec.layout.templates)},
          {"the score of a run", spec.best_of_a_run == 0 ? "last" : "best"}};
}

std::string arguments_of(const file::Search& search) {
  std::set<std::string> words;
  for (const command::Run& run : search.runs) words.insert(run.instance);
  for (const auto& entry : search.spec.spellings) {
    for (const command::Spelling& spelling : entry.second.listed) {
      words.insert(spelling.words.begin(), spelling.words.end());
    }
  }
  return fmt::format("{}", fmt::join(words, "\n"));
}

}  // namespace

tune::detail::Recipe recipe_of(const file::Search& search) {
  tune::detail::Recipe recipe = command::recipe(search.spec, search.runs, search.files);
  recipe.shared.at(1).name = "instances or repeats";
  recipe.settings = settings_of(search.spec);
  recipe.outside_code = outside_code(search);
  recipe.arguments = arguments_of(search);
  if (command::is_measured(search.options.metric)) recipe.noise = noise_of_a_measurement;
  return recipe;
}

}  // namespace tuned::cli
