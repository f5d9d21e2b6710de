#include "runtime/base/shell_words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <tuned/error.hpp>

#include "runtime/base/text.hpp"

namespace tuned {
namespace {

constexpr std::size_t none = std::string_view::npos;
constexpr std::string_view no_break_space = "\u00a0";

[[noreturn]] void refuse_operator(std::string_view what) {
  throw Error(ErrorCode::invalid_argument,
              fmt::format("{} needs a shell, and none runs. Put the command in a script, or write "
                          "it as [sh, -c, '...']; to pass it on as text, quote it.",
                          what));
}

/// Takes a quoted stretch, with its quotes, off the front.
std::string take_quoted(std::string_view& line) {
  const char quote = line.front();
  std::string text;
  for (std::size_t at = 1; at < line.size(); ++at) {
    if (line[at] == quote) {
      line.remove_prefix(at + 1);
      return text;
    }
    const bool escapes = quote == '"' && line[at] == '\\' && at + 1 < line.size() &&
                         std::string_view("\"\\$`\n").find(line[at + 1]) != none;
    if (escapes) ++at;
    if (!escapes || line[at] != '\n') text += line[at];
  }
  throw Error(ErrorCode::invalid_argument, fmt::format("a {} is never closed.", quote));
}

/// Whether a new line starts here, and is no continuation: not indented, and not an option.
bool starts_another_command(std::string_view line) {
  return line.size() > 1 && line[0] == '\n' && std::string_view(" \t\n#-{").find(line[1]) == none;
}

std::string take_word(std::string_view& line) {
  std::string word;
  while (!line.empty() && std::isspace(static_cast<unsigned char>(line.front())) == 0) {
    const char letter = line.front();
    if (letter == '\'' || letter == '"') {
      word += take_quoted(line);
      continue;
    }
    if (std::string_view("|&;<>`").find(letter) != none)
      refuse_operator(fmt::format("`{}`", letter));
    if (line.starts_with("$(")) refuse_operator("`$(`");
    if (line.starts_with(no_break_space)) {
      throw Error(
          ErrorCode::invalid_argument,
          fmt::format("a no-break space follows \"{}\". Type a plain space in its place; to "
                      "pass it on as text, quote it.",
                      printable(word)));
    }
    const bool escapes = letter == '\\' && line.size() > 1;
    if (!escapes || line[1] != '\n') word += line[escapes ? 1 : 0];
    line.remove_prefix(escapes ? 2 : 1);
  }
  return word;
}

}  // namespace

Words split_words(std::string_view line) {
  Words words;
  while (!line.empty()) {
    // YAML folds the end of a line into a space, also after a shell's backslash.
    if (line.starts_with("\\\n") || (line.starts_with("\\ ") && !words.empty())) {
      line.remove_prefix(2);
    } else if (!words.empty() && starts_another_command(line)) {
      refuse_operator("a second line");
    } else if (std::isspace(static_cast<unsigned char>(line.front())) != 0) {
      line.remove_prefix(1);
    } else if (line.front() == '#') {
      line.remove_prefix(std::min(line.find('\n'), line.size()));
    } else {
      words.push_back(take_word(line));
    }
  }
  return words;
}

std::string quoted_line(const Words& words) {
  const auto is_safe = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || (letter & 0x80) != 0 ||
           std::string_view("_-+=:,./@%").find(letter) != none;
  };
  std::string line;
  for (const std::string& word : words) {
    if (!line.empty()) line += ' ';
    if (!word.empty() && std::ranges::all_of(word, is_safe) && word.find(no_break_space) == none) {
      line += word;
      continue;
    }
    line += '\'';
    for (const char letter : word) line += letter == '\'' ? "'\\''" : std::string(1, letter);
    line += '\'';
  }
  return line;
}

}  // namespace tuned
