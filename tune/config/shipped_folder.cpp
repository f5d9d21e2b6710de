#include "tune/config/shipped_folder.hpp"

#include <fmt/format.h>
#include <glob.h>

#include "runtime/base/files/files.hpp"
#include "runtime/base/files/tree.hpp"
#include "tune/proto/layout.hpp"
#include "tune/storage/files/file_kinds.hpp"
#include "tune/storage/files/path_patterns.hpp"

namespace tuned::config {
namespace {

namespace fs = std::filesystem;
using tune::detail::is_an_environment;

/// Judges by the file's content, not its name.
bool is_a_ticket(const fs::path& file) {
  constexpr std::size_t max_ticket_bytes = 4096;
  std::error_code unreadable;
  if (fs::file_size(file, unreadable) > max_ticket_bytes) return false;
  const fs::path real = fs::canonical(file, unreadable);
  const std::string text = unreadable ? "" : read_part(real, 0, max_ticket_bytes);
  return text.find("tuned-ticket") != std::string::npos &&
         text.find("secret-key") != std::string::npos;
}

/// For `above` + "**" + `below`, where the stars stand for any number of folders.
Words expand_at_any_depth(const fs::path& folder, const std::string& above,
                          const std::string& below) {
  constexpr int max_depth = 32;
  const std::string end = below.starts_with('/') ? below.substr(1) : '*' + below;
  Words paths;
  std::string levels = above;
  for (int depth = 0; depth < max_depth && !expand(folder, levels + '*').empty();
       ++depth, levels += "*/") {
    std::ranges::move(expand(folder, levels + end), std::back_inserter(paths));
  }
  if (below.empty())
    std::erase_if(paths, [&](const std::string& path) { return fs::is_directory(folder / path); });
  return paths;
}

}  // namespace

ShippedFolder::ShippedFolder(fs::path folder, Words exclude,
                             const std::vector<fs::path>& own_folders)
    : folder_(std::move(folder)), exclude_(std::move(exclude)) {
  for (const fs::path& own : own_folders) {
    std::error_code missing;
    if (fs::path real = fs::canonical(folder_ / own, missing); !missing)
      own_folders_.push_back(std::move(real));
  }
}

fs::path ShippedFolder::add(const fs::path& path) try {
  const fs::path source = folder_ / path;
  fs::path name = source.lexically_normal().lexically_relative(folder_);
  if (*name.begin() == "..") name = runtime::shipped_name(source);
  if (!name.has_filename()) name = name.parent_path();
  if (fs::is_directory(source)) {
    add_folder(source, name == "." ? "" : name, {});
  } else if (!fs::is_regular_file(source)) {
    throw Error(ErrorCode::invalid_argument, fmt::format("there is no file {}.", path.native()));
  } else if (is_a_ticket(source)) {
    left_out_[name] = "a ticket";
  } else {
    sources_[name] = source;
    left_out_.erase(name);
  }
  return name;
} catch (const std::exception& error) {
  if (!errno_of(error)) throw;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("a file cannot be shipped: {}. Add it to `exclude`.", error.what()));
}

void ShippedFolder::link_environments() {
  for (const fs::path& entry : fs::directory_iterator(folder_)) {
    if (is_an_environment(entry)) layout_.links[entry.filename()] = entry;
  }
}

void ShippedFolder::add_folder(const fs::path& source, const fs::path& name,
                               std::vector<fs::path> above) {
  if (!name.empty() && is_an_environment(source)) {
    layout_.links[name] = source.lexically_normal();
    return;
  }
  const fs::path real = fs::canonical(source);
  if (std::ranges::any_of(above, [&](const fs::path& each) { return is_within(each, real); })) {
    left_out_[name.native() + '/'] = "a link that leads in a circle";
    return;
  }
  above.push_back(real);
  const std::size_t before = sources_.size();
  for (const fs::directory_entry& entry : fs::directory_iterator(source)) {
    const fs::path inner = name / entry.path().filename();
    std::error_code dangles;
    const bool is_folder = entry.is_directory(dangles);
    if (!is_folder && !entry.is_regular_file(dangles)) continue;
    try {
      if (const char* reason = why_not(entry, inner, is_folder)) {
        left_out_[inner.native() + (is_folder ? "/" : "")] = reason;
      } else if (is_folder) {
        add_folder(entry, inner, above);
      } else {
        sources_[inner] = entry;
      }
    } catch (const fs::filesystem_error& error) {
      // Another program has just removed it.
      if (error.code() != std::errc::no_such_file_or_directory) throw;
    }
  }
  if (sources_.size() == before && !name.empty()) layout_.empty_folders.push_back(name);
}

const char* ShippedFolder::why_not(const fs::path& source, const fs::path& name,
                                   bool is_folder) const {
  if (is_folder && is_an_environment(source)) return nullptr;
  if (tune::detail::matches_path(exclude_, name, is_folder)) return "excluded";
  if (!is_folder && std::ranges::count(own_files_, source.lexically_normal()) > 0) return "results";
  if (!is_folder) return is_a_ticket(source) ? "a ticket" : nullptr;
  if (name.filename().native().starts_with('.')) return "its name starts with a dot";
  if (is_there(source / tune::detail::record_name) ||
      std::ranges::count(own_folders_, fs::canonical(source)) > 0) {
    return "results";
  }
  const bool is_a_state =
      is_there(source / "head.key") || (is_there(source / "scopes") && is_there(source / "cache"));
  return is_a_state ? "a cluster's state" : nullptr;
}

runtime::NamedPaths ShippedFolder::files() const {
  runtime::NamedPaths files;
  for (const auto& [name, source] : sources_) files.emplace_back(source, name);
  return files;
}

Words expand(const fs::path& folder, const std::string& pattern) {
  if (is_there(folder / pattern)) return {pattern};
  if (const std::size_t stars = ('/' + pattern).find("/**"); stars != std::string::npos) {
    return expand_at_any_depth(folder, pattern.substr(0, stars), pattern.substr(stars + 2));
  }
  std::string start;
  for (const char letter : pattern.starts_with('/') ? "" : folder.native() + '/') {
    start.append(letter == '/' ? "" : "\\").push_back(letter);
  }
  glob_t found{};
  ::glob((start + pattern).c_str(), GLOB_BRACE | GLOB_NOSORT, nullptr, &found);
  Words paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  for (std::string& path : paths) path.erase(0, start.empty() ? 0 : folder.native().size() + 1);
  std::ranges::sort(paths);
  return paths;
}

}  // namespace tuned::config
