#include "tune/command/selector.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "tune/space/text.hpp"

namespace tuned::command {
namespace {

using tune::detail::printable;

constexpr std::size_t max_quoted_bytes = 300;
constexpr std::size_t max_words_tried = 30;
constexpr const char* value = R"(([-+]?[.\d]+|nan|inf))";

std::string in_yaml(std::string text) {
  static const RE2 plain(R"(\pL[\pL\d _./@-]*)");
  if (RE2::FullMatch(text, plain)) return text;
  RE2::GlobalReplace(&text, "'", "''");
  return '\'' + text + '\'';
}

std::string literal(std::string_view text) {
  static const RE2 special(R"([\\.^$|?*+()\[\]{}])", RE2::Latin1);
  std::string pattern(text);
  RE2::GlobalReplace(&pattern, special, R"(\\\0)");
  return pattern;
}

/// A pattern for `text`, with any other numbers and spaces.
std::string skeleton(std::string_view text) {
  static const RE2 number(R"((?:\s*-?\d+(?:\\\.\d*)?(?:e\\?[-+]\d+)?)+)", RE2::Latin1);
  static const RE2 spaces(R"([ \t]+)", RE2::Latin1);
  std::string pattern = literal(text);
  RE2::GlobalReplace(&pattern, number, R"(\\s*[-+.\\w]+)");
  RE2::GlobalReplace(&pattern, spaces, R"(\\s*)");
  return pattern;
}

Words words_in(std::string_view text) {
  static const RE2 word(R"(\b([A-Za-z]\w+)\b)", RE2::Latin1);
  Words words;
  re2::StringPiece rest = text;
  for (std::string found;
       words.size() < max_words_tried && RE2::FindAndConsume(&rest, word, &found);)
    words.push_back(found);
  return words;
}

/// The name with as few of the words just before it as `other` lacks.
std::string longer_name(const Mention& wanted, const Mention& other) {
  static const RE2 last_word(
      R"((?:^|[^\w\x80-\xff./@'-])([A-Za-z\x80-\xe1\xe3-\xef][\w\x80-\xff'-]*(?: \d+)? )$)",
      RE2::Latin1);
  const std::string_view others = std::string_view(other.line).substr(0, other.pair.name_at);
  std::string_view lead = std::string_view(wanted.line).substr(0, wanted.pair.name_at);
  std::string label;
  for (std::string word; RE2::PartialMatch(lead, last_word, &word);
       lead.remove_suffix(word.size())) {
    const bool has_a_number = word.find(' ') + 1 < word.size();
    if (has_a_number && !wanted.kind.contains(word.substr(0, word.size() - 1))) break;
    label.insert(0, word);
    if (!others.ends_with(label)) return label + wanted.pair.name;
  }
  return {};
}

/// From the plainest to the strictest.
Words patterns_for(const Mention& mention, const Mention& other) {
  const Pair& pair = mention.pair;
  const std::string_view line = mention.line;
  const std::size_t name_end = pair.name_at + pair.name.size();
  const std::string_view lead = line.substr(0, pair.name_at);
  const std::string core = literal(pair.name) +
                           skeleton(line.substr(name_end, pair.number_at - name_end)) + R"(\s*)" +
                           value;
  static const RE2 doubled(R"((?:\\s\*){2,})");
  const std::string bounded = (is_in_a_name(pair.name.front()) ? R"(\b)" : "") + core;
  Words patterns;
  // A word that tells the two kinds apart is likelier to keep out a third.
  Words words = words_in(lead);
  std::ranges::stable_partition(words, [&](const std::string& word) {
    return !RE2::PartialMatch(other.line, R"(\b)" + word + R"(\b)");
  });
  for (const std::string& word : words) {
    // On one line, only the sign or the place tells the two apart.
    if (mention.line != other.line)
      patterns.push_back(fmt::format(R"(\b{}\b.*?{})", word, bounded));
  }
  patterns.push_back(bounded);
  static const RE2 total(R"(^\s*\d+(/\d+) )", RE2::Latin1);
  if (std::string batches; RE2::PartialMatch(lead, total, &batches))
    patterns.push_back(batches + R"(\b.*?)" + bounded);
  patterns.push_back(R"(^\W*)" + core);
  patterns.push_back('^' + skeleton(lead) + core);
  for (const std::string& word : words_in(line.substr(pair.number_at)))
    patterns.push_back(fmt::format(R"({}.*\b{}\b)", bounded, word));
  patterns.push_back(".*" + bounded);
  patterns.push_back(bounded + R"(\W*$)");
  for (std::string& pattern : patterns) RE2::GlobalReplace(&pattern, doubled, R"(\\s*)");
  return patterns;
}

std::string excerpt(const Mention& mention) {
  const std::size_t end = mention.pair.number_at + max_quoted_bytes / 3;
  const std::size_t start = end - std::min(end, max_quoted_bytes);
  return printable(
      (start > 0 ? "..." : "") +
      std::string(trimmed(std::string_view(mention.line).substr(start, max_quoted_bytes))));
}

}  // namespace

std::string selector(const std::string& metric, const Mention& wanted, const Mention& other) {
  if (wanted.pair.name != other.pair.name && wanted.pair.name != metric)
    return "metric: " + in_yaml(wanted.pair.name);
  if (!wanted.section.empty() && wanted.section != other.section)
    return "metric: " + in_yaml(wanted.section + metric);
  if (wanted.pair.number_at == 0) return {};  // It has no place in a line.
  const std::string name = wanted.is_read ? longer_name(wanted, other) : "";
  if (!name.empty()) return "metric: " + in_yaml(name);
  for (const std::string& text : patterns_for(wanted, other)) {
    const RE2 pattern(text, RE2::Quiet);
    if (!pattern.ok()) continue;
    const std::optional<Pair> own = captured(metric, pattern, wanted.line);
    if (own && own->number_at == wanted.pair.number_at &&
        (wanted.line == other.line || !captured(metric, pattern, other.line))) {
      return "parse: " + in_yaml(text);
    }
  }
  return {};
}

std::string two_readings(const std::string& metric, const Mention& first, const Mention& second) {
  std::string text = fmt::format("\"{}\" can be read in two ways.", printable(metric));
  bool renames = false;
  for (const auto& [wanted, other] : {std::pair(&first, &second), std::pair(&second, &first)}) {
    const std::string line = selector(metric, *wanted, *other);
    renames = renames || line.starts_with("metric");
    text += fmt::format(
        "\n  As {}{} in\n    {}\n  {}", wanted->pair.number.value,
        wanted->pair.number.unit.empty() ? "" : ' ' + printable(wanted->pair.number.unit),
        excerpt(*wanted),
        line.empty() ? "To choose that, let the command give it a name of its own."
                     : "To choose that, write in the search file:\n    " + printable(line));
  }
  return text + (renames && metric == "loss"
                     ? "\nA metric with another name than loss also needs `mode`."
                     : "");
}

}  // namespace tuned::command
