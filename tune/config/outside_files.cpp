#include "tune/config/outside_files.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <sstream>

#include "runtime/base/files/files.hpp"
#include "runtime/base/files/tree.hpp"
#include "runtime/extension/environment.hpp"
#include "tune/proto/layout.hpp"
#include "tune/storage/files/file_kinds.hpp"

namespace tuned::config {
namespace {

namespace fs = std::filesystem;
using tune::detail::is_an_environment;
using tune::detail::is_code;
using Filter = std::function<bool(const fs::path&)>;

// Limits on one directory walk. A subfolder with too many entries is taken for data.
constexpr std::size_t max_entries = 50'000;
constexpr std::size_t max_entries_in_a_subfolder = 2'000;
constexpr std::uintmax_t max_bytes = std::uintmax_t{256} << 20U;
constexpr std::size_t max_fillings_of_a_word = 1'000;

// How many levels of folders are searched. A Python package does not count as one.
constexpr int levels_beside_a_script = 1;
constexpr int levels_on_a_search_path = 3;

Words split(const std::string& text, char separator) {
  Words parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

/// Whether a package manager fills it.
bool is_installed(const fs::path& folder) {
  static const RE2 places(
      R"(^(/usr)?/(s?bin|lib\w*|include|share)/|/(site-packages|dist-packages|node_modules)/)");
  const fs::path normal = (folder / "").lexically_normal();
  return RE2::PartialMatch(normal.native(), places) || is_an_environment(folder) ||
         is_an_environment(folder / "..");
}

bool is_a_library(const fs::path& file) {
  return file.extension() == ".so" || file.filename().native().find(".so.") != std::string::npos;
}

/// Whether the path after that option, variable or shell word is an output. Not for --save or
/// --log, which may be flags before an input.
bool announces_an_output(const std::string& word) {
  static const RE2 names(R"((?i)tee|[12&]?>>?|(.*[-_.])?(out|output|)"
                         R"((out|output|log|save|results?|report)[-_.]?(file|path|to|json|csv)))");
  return RE2::FullMatch(word, names);
}

class Finder {
 public:
  explicit Finder(const Search& search) : search_(search) {}

  std::map<std::string, fs::path> find() && {
    const Env& env = search_.options.env;
    for (const auto& [name, value] :
         runtime::inheritable(runtime::current_variables(), {}, {}, env.inherit)) {
      if (!env.vars.contains(name)) add_inherited(name, value);
    }
    for (const auto& [name, value] : env.vars) add_value(name, value);
    add_programs();
    add_words(search_.spec.words);
    add_words(search_.spec.resume_args);
    return std::move(files_);
  }

 private:
  /// Adds only entries that are relative, or in or above the search's folder; not the site's.
  void add_inherited(const std::string& name, const std::string& value) {
    for (const fs::path entry : split(value, ':')) {
      if (entry.is_absolute() && entry.has_relative_path() &&
          (is_within(entry, search_.folder) ||
           is_within(search_.folder, (entry / "").parent_path())))
        add_search_path(name, entry);
    }
  }

  /// Adds the command's first word and, where that is `env`, the program that `env` starts.
  void add_programs() {
    const Variables& vars = search_.options.env.vars;
    const char* const inherited = std::getenv("PATH");
    std::string path = inherited != nullptr ? inherited : "";
    if (vars.contains("PATH")) path = vars.at("PATH");
    for (const std::string& word : search_.spec.words) {
      if (word.starts_with("PATH=")) path = word.substr(word.find('=') + 1);
      if (word.find('=') != std::string::npos) continue;
      if (word.find('/') != std::string::npos) return;
      for (const fs::path folder : split(path, ':')) {
        if (folder.is_absolute() && is_code(folder / word)) files_.try_emplace(word, folder / word);
      }
      if (word != "env") return;
    }
  }

  void add_words(const Words& words) {
    std::string before;
    for (const std::string& word : words) {
      for (const std::string& filled : fillings_of(word)) add_word(before, filled);
      // It may be a line for a shell.
      if (const Words parts = split(word, ' '); parts.size() > 1 && !word.starts_with('/'))
        add_words(parts);
      before = word;
    }
  }

  /// With each listed value in place of its parameter's name.
  [[nodiscard]] Words fillings_of(const std::string& word) const {
    Words fillings{word};
    for (const auto& [name, notation] : search_.spec.spellings) {
      const std::string placeholder = '{' + name + '}';
      if (word.find(placeholder) == std::string::npos) continue;
      Words filled;
      for (const program::Spelling& spelling : notation.listed) {
        for (const std::string& value : spelling.words) {
          if (filled.size() >= max_fillings_of_a_word) break;
          for (const std::string& text : fillings)
            filled.push_back(replaced(text, placeholder, value));
        }
      }
      fillings = std::move(filled);
    }
    return fillings;
  }

  static std::string replaced(std::string text, const std::string& from, const std::string& to) {
    for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
      text.replace(at, from.size(), to);
    return text;
  }

  void add_word(const std::string& before, const std::string& word) {
    if (attached_value(word).starts_with('/')) return add_value(word.substr(0, 2), word.substr(2));
    const std::size_t equals = word.find('=');
    if (word.starts_with('/') || equals == std::string::npos) {
      const bool is_an_option = before.starts_with('-') || before == "tee" || before.ends_with('>');
      return add_value(is_an_option ? before : "", word.substr(word.starts_with('@') ? 1 : 0));
    }
    add_word('-' + word.substr(0, equals), word.substr(equals + 1));
    for (const std::string& entry : split(word.substr(equals + 1), ':'))
      add_search_path(word.substr(0, equals), entry);
  }

  /// `name` is its option or variable, if any.
  void add_value(const std::string& name, const std::string& value) {
    for (const std::string& entry : is_there(value) ? Words{value} : split(value, ':')) {
      add_search_path(name, entry);
      add_named(name, entry);
    }
  }

  void add_named(const std::string& name, const fs::path& path) {
    static const RE2 of_the_kernel("^/(proc/|sys/|dev/(std|fd/))");
    static const RE2 logs(R"(\.(log(\.\d+)?|out|err|stdout|stderr)$)");
    static const RE2 settings("(?i)conf|cfg");
    if (!path.is_absolute() || RE2::PartialMatch(path.native(), of_the_kernel)) return;
    std::error_code missing;
    if (is_code(path)) {
      add_code(path);
    } else if (fs::is_regular_file(path, missing)) {
      if (!announces_an_output(name) && !RE2::PartialMatch(path.native(), logs))
        files_[path] = path;
    } else if (RE2::PartialMatch(name, settings)) {
      add_folder(path, levels_on_a_search_path, tune::detail::is_named_like_settings);
    }
  }

  /// Adds the code beside `path` too: a script may import it, and a program load libraries.
  void add_code(const fs::path& path) {
    files_[path] = path;
    if (!tune::detail::is_named_like_code(path))
      return add_folder(path.parent_path(), 0, is_a_library);
    add_folder(path.parent_path(), levels_beside_a_script, [&path](const fs::path& file) {
      return file.extension() == path.extension() || is_a_library(file);
    });
  }

  void add_search_path(const std::string& variable, const fs::path& folder) {
    static const RE2 of_modules(
        R"([A-Z]+PATH|(NODE|OCTAVE|LUA|JULIA_LOAD|\w+_INCLUDE)_PATH|PERL5?LIB|RUBYLIB|)"
        R"(-+(I|cp|libs?|include|(class|python|module|load)[-_]?path))");
    if (!folder.is_absolute()) return;
    if (variable == "PATH") {
      add_folder(folder, 0, is_code);
    } else if (variable.ends_with("LIBRARY_PATH")) {
      add_folder(folder, 0, tune::detail::is_named_like_code);
    } else if (RE2::FullMatch(variable, of_modules)) {
      add_folder(folder, levels_on_a_search_path, tune::detail::is_named_like_code);
    }
  }

  /// Not the search's own folder, which is shipped and so is recorded already.
  [[nodiscard]] bool may_hold_modules(const fs::path& subfolder) const {
    std::error_code unreadable;
    return !subfolder.filename().native().starts_with('.') && !is_installed(subfolder) &&
           !is_there(subfolder / tune::detail::record_name) &&
           !fs::equivalent(subfolder, search_.folder, unreadable);
  }

  void add_folder(const fs::path& top, int levels, const Filter& is_wanted) {
    if (is_installed(top)) return;
    std::vector<fs::path> found;
    std::size_t entries_left = max_entries;
    std::deque<std::pair<fs::path, int>> open{{top, levels}};
    for (; !open.empty() && entries_left > 0; open.pop_front()) {
      const auto [folder, levels_left] = open.front();
      const bool is_top = entries_left == max_entries;
      const auto entries = entries_of(
          folder, is_top ? max_entries : std::min(entries_left, max_entries_in_a_subfolder));
      entries_left -= entries.size();
      if (!is_top && entries.size() == max_entries_in_a_subfolder) continue;
      for (const fs::directory_entry& entry : entries) {
        std::error_code dangles;
        if (entry.is_regular_file(dangles) && is_wanted(entry)) found.push_back(entry);
        if (levels == 0 || !entry.is_directory(dangles)) continue;
        const int below = levels_left - (is_there(entry.path() / "__init__.py") ? 0 : 1);
        if (below >= 0 && may_hold_modules(entry)) open.emplace_back(entry, below);
      }
    }
    add_newest(found);
  }

  /// Where there are too many files to hash at each start, adds the newest: the user edits those.
  void add_newest(const std::vector<fs::path>& found) {
    std::error_code gone;
    std::multimap<fs::file_time_type, const fs::path*, std::greater<>> newest_first;
    for (const fs::path& file : found) newest_first.emplace(fs::last_write_time(file, gone), &file);
    std::uintmax_t bytes = 0;
    for (const auto& [time, file] : newest_first) {
      if (bytes >= max_bytes) return;
      const std::uintmax_t size = fs::file_size(*file, gone);
      if (gone) continue;
      bytes += size;
      files_[*file] = *file;
    }
  }

  const Search& search_;
  std::map<std::string, fs::path> files_;
};

}  // namespace

std::map<std::string, fs::path> outside_files(const Search& search) {
  std::map<std::string, fs::path> files = Finder(search).find();
  for (const fs::path instance : search.instances) {
    if (std::error_code gone; instance.is_absolute() && fs::is_regular_file(instance, gone))
      files[instance] = instance;
  }
  return files;
}

}  // namespace tuned::config
