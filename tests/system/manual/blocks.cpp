#include "tests/system/manual/blocks.hpp"

#include <algorithm>
#include <map>
#include <sstream>
#include <stdexcept>

#include "tests/system/hosts/whole_file.hpp"

namespace tuned::testing {

std::string source_text(const std::filesystem::path& path) {
  return read_file(SOURCE_FOLDER / path);
}

std::vector<std::string> pages() {
  std::vector<std::string> paths{"README.md"};
  for (const auto& file : std::filesystem::directory_iterator(SOURCE_FOLDER "/docs")) {
    if (file.path().extension() == ".md") paths.push_back("docs" / file.path().filename());
  }
  std::ranges::sort(paths);
  return paths;
}

std::vector<Block> blocks_of(const std::string& page) {
  const std::string fence = "```";
  std::vector<Block> blocks;
  std::map<std::string, std::size_t> counts;
  std::istringstream lines(source_text(page));
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(fence)) continue;
    Block& added = blocks.emplace_back();
    added.language = line.substr(fence.size());
    added.number = ++counts[added.language];
    while (std::getline(lines, line) && line != fence) added.text += line + '\n';
  }
  return blocks;
}

std::string block(const std::string& page, const std::string& language, std::size_t number) {
  for (const Block& each : blocks_of(page)) {
    if (each.language == language && each.number == number) return each.text;
  }
  throw std::out_of_range(page + " has too few blocks of " + language);
}

}  // namespace tuned::testing
