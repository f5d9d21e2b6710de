// The manual page and other forms of --help, generated so that they stay up to date.
#pragma once

#include <string>
#include <vector>

namespace tuned::cli {

struct Topic {
  struct Option {
    std::string names;  ///< Such as "-q,--quiet", or "FILE" for an argument.
    std::string value;  ///< Empty where it takes none.
    std::string summary;
    bool is_required = false;
  };

  std::string name;
  std::string summary;
  std::string example;
  std::vector<Option> options{};
  std::vector<Topic> commands{};
};

[[nodiscard]] std::string man_page(const Topic& program);
/// In Markdown.
[[nodiscard]] std::string reference(const Topic& program);
[[nodiscard]] std::string completion_script(const Topic& program);

}  // namespace tuned::cli
