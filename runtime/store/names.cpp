#include "runtime/store/names.hpp"

#include <algorithm>
#include <array>
#include <tuned/error.hpp>

namespace tuned::runtime::store {
namespace {

constexpr std::size_t max_name_bytes = 255;
constexpr std::size_t max_path_bytes = 4096;
constexpr std::size_t hash_digits = 64;

bool has(std::string_view text, char letter) { return text.find(letter) != std::string_view::npos; }

[[noreturn]] void refuse(std::string_view text, const std::string& why) {
  const std::string shown(text.substr(0, std::min(text.find('\0'), max_name_bytes)));
  throw Error(ErrorCode::invalid_argument, "\"" + shown + "\" " + why);
}

}  // namespace

bool is_name(std::string_view name) {
  return !name.empty() && name.size() <= max_name_bytes && !name.starts_with('.') &&
         !has(name, '/') && !has(name, '\0');
}

void check_name(std::string_view name, std::string_view what) {
  if (is_name(name)) return;
  refuse(name, "cannot name a " + std::string(what) +
                   ": use 1 to 255 characters, with no slash and no dot at the start");
}

void check_hash(std::string_view hash) {
  if (hash.size() != hash_digits ||
      hash.find_first_not_of("0123456789abcdef") != std::string_view::npos) {
    refuse(hash, "is not a hash of 64 hexadecimal digits");
  }
}

std::vector<std::string> steps_of(std::string_view path) {
  if (path.size() > max_path_bytes || has(path, '\0')) refuse(path, "is not a path");
  if (path.starts_with('/')) refuse(path, "must be relative to its scope's folder");
  std::vector<std::string> steps;
  for (std::size_t begin = 0; begin < path.size();) {
    const std::size_t end = std::min(path.find('/', begin), path.size());
    const std::string_view step = path.substr(begin, end - begin);
    if (step == "..") refuse(path, "must stay inside its scope's folder: leave out the ..");
    if (!step.empty() && step != ".") steps.emplace_back(step);
    begin = end + 1;
  }
  return steps;
}

bool is_system_path(std::string_view path) {
  constexpr std::array roots{"/usr/", "/lib/", "/lib32/", "/lib64/", "/libx32/"};
  return !has(path, '\0') && path.find("/../") == std::string_view::npos &&
         !path.ends_with("/..") &&
         std::ranges::any_of(roots, [&](const char* root) { return path.starts_with(root); });
}

}  // namespace tuned::runtime::store
