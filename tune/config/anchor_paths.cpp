// A trial's folder holds only the shipped files, and has no parent folders of the user's. A
// relative path to anything else is made absolute, so that the file is used in place.
#include <re2/re2.h>

#include <cstdlib>

#include "runtime/base/files/files.hpp"
#include "runtime/base/files/tree.hpp"
#include "runtime/extension/environment.hpp"
#include "tune/config/search_file.hpp"

namespace tuned::config {
namespace {

namespace fs = std::filesystem;

bool leaves_the_folder(std::string_view path) {
  return path.starts_with('.') && *fs::path(path).lexically_normal().begin() == "..";
}

/// Whether `path` is in the search file's folder, and no part of it is shipped.
bool stays_behind(const fs::path& path, const Search& search) {
  if (path.empty() || path.is_absolute() || !is_there(search.folder / path)) return false;
  const fs::path whole = (search.folder / path / "").lexically_normal().parent_path();
  const auto meets = [&](const fs::path& name) {
    const fs::path there = search.folder / name;
    return is_within(there, whole) || is_within(whole, there);
  };
  const program::Layout& layout = search.spec.layout;
  return whole != search.folder &&
         std::ranges::none_of(search.files, meets, &runtime::NamedPaths::value_type::second) &&
         std::ranges::none_of(layout.links, meets, [](const auto& link) { return link.first; });
}

/// Such as PYTHONPATH. A program passes over a missing entry, and may then load other code.
bool is_a_search_path(const std::string& name) {
  static const RE2 names(R"(\w*PATH|PERL5?LIB|RUBYLIB|R_LIBS\w*|LD_PRELOAD)");
  return RE2::FullMatch(name, names);
}

/// `value` is a path, or several with colons between them. `name` is its variable or option.
std::string anchored(const std::string& name, std::string_view value, const Search& search) {
  std::string result;
  for (std::size_t start = 0; start <= value.size();) {
    const std::string_view entry = value.substr(start, value.find(':', start) - start);
    if (start > 0) result += ':';
    if (leaves_the_folder(entry) || (is_a_search_path(name) && stays_behind(entry, search)))
      result += search.folder.native() + '/';
    result += entry;
    start += entry.size() + 1;
  }
  return result;
}

void anchor_words(Words& words, const Search& search) {
  for (std::string& word : words) {
    word = with_home(word);
    if (attached_value(word).starts_with("../")) word.insert(2, search.folder.native() + '/');
    const std::size_t assigned = std::min(word.find("=../"), word.rfind('='));
    if (word.starts_with("../") || assigned == std::string::npos) {
      // Any other word with a colon may be a path on another host.
      if (word.starts_with('.')) word = anchored("", word, search);
      continue;
    }
    const std::string name = word.substr(0, assigned);
    word.replace(assigned + 1, std::string::npos,
                 anchored(name, std::string_view(word).substr(assigned + 1), search));
  }
}

}  // namespace

void anchor_paths(Search& search) {
  program::Spec& spec = search.spec;
  anchor_words(spec.words, search);
  anchor_words(spec.resume_args, search);
  for (auto& entry : spec.spellings) {
    for (program::Spelling& spelling : entry.second.listed) anchor_words(spelling.words, search);
  }
  Env& env = search.options.env;
  for (auto& [name, value] : env.vars) value = anchored(name, value, search);
  for (const auto& [name, value] :
       runtime::inheritable(runtime::current_variables(), {}, {}, env.inherit)) {
    // Not added to `vars`, which would override a node's own variables and its part of PATH.
    if (const std::string moved = anchored(name, value, search); moved != value)
      ::setenv(name.c_str(), moved.c_str(), 1);
  }
}

}  // namespace tuned::config
