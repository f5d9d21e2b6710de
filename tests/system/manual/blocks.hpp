// The manual's pages and their code blocks. Paths start at the top of the repository.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tuned::testing {

struct Block {
  std::string language;
  std::size_t number = 0;  ///< From 1, among its page's in that language.
  std::string text;
};

[[nodiscard]] std::string source_text(const std::filesystem::path& path);
[[nodiscard]] std::vector<std::string> pages();
[[nodiscard]] std::vector<Block> blocks_of(const std::string& page);
/// Throws where there is none.
[[nodiscard]] std::string block(const std::string& page, const std::string& language,
                                std::size_t number);

}  // namespace tuned::testing
