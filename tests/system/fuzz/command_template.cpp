#include <cmath>
#include <cstdlib>
#include <cstring>

#include "runtime/base/shell_words.hpp"
#include "tests/system/fuzz/target.hpp"
#include "tune/program/arguments/placeholders.hpp"

namespace tuned::fuzz {
namespace {

using program::Filling;

Words check_splitting(std::string_view line) {
  const Words odd{std::string(line), "", std::string(line.substr(line.size() / 2))};
  require(split_words(quoted_line(odd)) == odd, "any word can be quoted");
  try {
    Words words = split_words(line);
    require(split_words(quoted_line(words)) == words, "words read back");
    return words;
  } catch (const Error& error) {
    require(error.code() == ErrorCode::invalid_argument, "a bad command is an invalid argument");
    return {std::string(line)};
  }
}

void check_filling(const Words& words, const std::string& value) {
  const program::Spellings parameters{{"a", {}}, {"odd name", {}}, {"idle", {}}};
  const Filling filling(parameters, {{"a", value}, {"odd name", value}}, {{"seed", value}});
  const auto stands_for_all = [](const std::string& word) {
    return word.find("{args}") != std::string::npos;
  };
  if (std::ranges::any_of(words, stands_for_all)) return;
  Words expected;
  bool has_all = true;
  for (const std::string& word : words) {
    std::string spelt;
    std::string& filled = expected.emplace_back();
    for (const program::Piece& piece : program::pieces_of(word, parameters)) {
      spelt += piece.is_name ? '{' + piece.text + '}' : piece.text;
      filled += piece.is_name ? value : piece.text;
      has_all = has_all && (!piece.is_name || piece.text == "a" || piece.text == "odd name" ||
                            piece.text == "seed");
    }
    require(spelt == word || word.find("{{") != std::string::npos, "the pieces make up the word");
    const std::optional<std::string> text = filling.fill_text(word);
    require(!text || filling.fill_lines(word) == text, "a template is filled as a word is");
  }
  const Words filled = filling.fill(words);
  require(has_all ? filled == expected : filled.size() < words.size(),
          "a value stays within its word as it is, and a word without its value is left out");
}

void check_real(std::string_view bytes) {
  double real = 0;
  if (bytes.size() < sizeof real) return;
  std::memcpy(&real, bytes.data(), sizeof real);
  if (!std::isfinite(real)) return;
  const std::string text = program::plain_text(real);
  require(text.find_first_not_of("-.0123456789") == std::string::npos &&
              std::strtod(text.c_str(), nullptr) == real,
          "a real is a plain decimal that reads back the same");
}

void check(std::string_view bytes) {
  Input input(bytes);
  const std::string value(input.text());
  check_filling(check_splitting(input.rest()), value);
  check_real(value);
}

}  // namespace

Target command_template() {
  return {"command_template",
          check,
          {counted("{seed} x") + "train --rate={a} -d {idle} '{odd name}' {{a}} ${HOME} {1,2}",
           counted("a'b\"c $(d)") + "sh -c \"echo \\\"{a}\\\" \\$x\" \\\n  {seed} # note\n -v",
           counted("") + "a | b > c; `d`\nsecond 'open"}};
}

}  // namespace tuned::fuzz
