#include "tune/storage/files/path_patterns.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <span>

namespace tuned::tune::detail {
namespace {

using Words = std::vector<std::string>;
using PathParts = std::span<const std::string>;

Words parts_of(const std::filesystem::path& path) {
  Words parts;
  for (const std::filesystem::path& part : path.relative_path()) {
    if (!part.empty() && part != ".") parts.push_back(part);
  }
  return parts;
}

bool matches_start(PathParts pattern, PathParts path, bool needs_more) {
  if (pattern.empty()) return !needs_more || !path.empty();
  if (pattern.front() == "**" && matches_start(pattern.subspan(1), path, needs_more)) return true;
  if (path.empty()) return false;
  if (pattern.front() == "**") return matches_start(pattern, path.subspan(1), needs_more);
  return (pattern.front() == path.front() ||
          ::fnmatch(pattern.front().c_str(), path.front().c_str(), 0) == 0) &&
         matches_start(pattern.subspan(1), path.subspan(1), needs_more);
}

}  // namespace

bool matches_path(const Words& patterns, const std::filesystem::path& path, bool is_folder) {
  const Words parts = parts_of(path);
  return std::ranges::any_of(patterns, [&](const std::string& text) {
    Words pattern = parts_of(text);
    if (text.empty()) return false;
    if (text.find('/') >= text.size() - 1) pattern.insert(pattern.begin(), "**");
    return matches_start(pattern, parts, text.ends_with('/') && !is_folder);
  });
}

}  // namespace tuned::tune::detail
