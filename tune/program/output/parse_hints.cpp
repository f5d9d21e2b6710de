#include "tune/program/output/parse_hints.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "runtime/base/text.hpp"
#include "tune/program/output/patterns.hpp"
#include "tune/program/output/text/pieces.hpp"

namespace tuned::program {
namespace {

std::string in_yaml(std::string text) {
  static const RE2 plain(R"(\pL[\pL\d _./@-]*)");
  if (RE2::FullMatch(text, plain)) return text;
  RE2::GlobalReplace(&text, "'", "''");
  return '\'' + text + '\'';
}

/// The metric's name, extended by the fewest preceding words that set it apart from `other`.
std::string longer_name(const Mention& wanted, const Mention& other) {
  static const RE2 last_word(
      R"((?:^|[^\w\x80-\xff./@'-])([A-Za-z\x80-\xe1\xe3-\xef][\w\x80-\xff'-]*(?: \d+)? )$)",
      RE2::Latin1);
  const std::string_view others = std::string_view(other.line).substr(0, other.pair.name_at);
  std::string_view lead = std::string_view(wanted.line).substr(0, wanted.pair.name_at);
  std::string label;
  for (std::string word; RE2::PartialMatch(as_piece(lead), last_word, &word);
       lead.remove_suffix(word.size())) {
    const bool has_a_number = word.find(' ') + 1 < word.size();
    if (has_a_number && !wanted.kind.contains(word.substr(0, word.size() - 1))) break;
    label.insert(0, word);
    if (!others.ends_with(label)) return label + wanted.pair.name;
  }
  return {};
}

bool reads(const RE2& pattern, const Mention& mention) {
  const std::optional<Pair> pair = captured("", pattern, mention);
  return pair && pair->number_at == mention.pair.number_at;
}

/// A `parse` line with the simplest of the patterns that misread the fewest examples, or nothing.
std::string pattern_selector(const Mention& wanted, const Mention& other,
                             std::span<const Mention> examples) {
  if (wanted.pair.number_at == 0) return {};  // The mention has no position in a line.
  std::string best;
  std::size_t fewest = examples.size() + 1;
  for (const std::string& text : patterns_for(wanted, other)) {
    // Matching on a missing heading is the last resort: a section may only seem to go on.
    if (!best.empty() && wanted.heading.empty() && text.find(R"(\n)") != std::string::npos) break;
    const RE2 pattern(text, RE2::Quiet);
    if (!pattern.ok() || !reads(pattern, wanted) || reads(pattern, other)) continue;
    const auto wrong =
        static_cast<std::size_t>(std::ranges::count_if(examples, [&](const Mention& example) {
          return reads(pattern, example) != (example.kind == wanted.kind);
        }));
    if (wrong < fewest) std::tie(best, fewest) = std::pair(text, wrong);
    if (fewest == 0) break;
  }
  return best.empty() ? "" : "parse: " + in_yaml(best);
}

std::string heading_to_quote(const Mention& wanted, const Mention& other) {
  if (without_digits(wanted.heading) != without_digits(other.heading)) return wanted.heading;
  return wanted.title != other.title ? wanted.title : "";
}

}  // namespace

std::string start_of(std::string_view line) { return printable(line.substr(0, max_quoted_bytes)); }

std::string excerpt(const Mention& mention) {
  const std::size_t end = mention.pair.number_at + max_quoted_bytes / 3;
  const std::size_t start = end - std::min(end, max_quoted_bytes);
  return printable(
      (start > 0 ? "..." : "") +
      std::string(trimmed(std::string_view(mention.line).substr(start, max_quoted_bytes))));
}

std::string offer(const Mention& wanted, const Mention& other, std::span<const Mention> examples) {
  const std::string line = pattern_selector(wanted, other, examples);
  return line.empty() ? "say with `parse` where the number is."
                      : "write in the search file:\n    " + printable(line);
}

std::string unended_section(const Headings::Unended& section, const std::string& label) {
  std::string text =
      fmt::format(R"(nothing shows where the lines under "{}" end, and several have "{}":)",
                  start_of(section.heading), printable(label));
  for (const std::string& line : section.lines) text += "\n    " + start_of(line);
  const auto offer = [&](const char* choice, Below lines) {
    text += fmt::format("\n  To choose {}, write in the search file:\n    parse: {}", choice,
                        printable(in_yaml(pattern_below(section.heading, label, lines))));
  };
  offer("the first under each such heading", Below::first);
  offer("all others", Below::all_but_the_first);
  offer("all under it", Below::all);
  if (section.has_lines_outside) offer("only those under no heading", Below::none);
  return text + "\nOr let the command indent them, or give each value a name of its own.";
}

std::string selector(const std::string& metric, const Mention& wanted, const Mention& other,
                     std::span<const Mention> examples) {
  if (wanted.pair.name != other.pair.name && wanted.pair.name != metric)
    return "metric: " + in_yaml(wanted.pair.name);
  if (wanted.is_read && !wanted.is_an_entry && label_of(wanted) == metric) {
    if (!wanted.section.empty() && wanted.section != other.section)
      return "metric: " + in_yaml(wanted.section + metric);
    if (const std::string name = longer_name(wanted, other); !name.empty())
      return "metric: " + in_yaml(name);
  }
  return pattern_selector(wanted, other, examples);
}

std::string two_readings(const std::string& metric, const Mention& first, const Mention& second,
                         std::span<const Mention> examples) {
  std::string text = fmt::format("\"{}\" can be read in two ways.", printable(metric));
  bool renames = false;
  for (const auto& [wanted, other] : {std::pair(&first, &second), std::pair(&second, &first)}) {
    const std::string line = selector(metric, *wanted, *other, examples);
    const std::string above = heading_to_quote(*wanted, *other);
    renames = renames || line.starts_with("metric");
    text += fmt::format(
        "\n  As {}{} in\n    {}{}\n  {}", wanted->pair.number.value,
        wanted->pair.number.unit.empty() ? "" : ' ' + printable(wanted->pair.number.unit),
        above.empty() ? "" : start_of(above) + "\n    ", excerpt(*wanted),
        line.empty() ? "To choose that, let the command give it a name of its own."
                     : "To choose that, write in the search file:\n    " + printable(line));
  }
  return text + (renames && metric == "loss"
                     ? "\nA metric with another name than loss also needs `mode`."
                     : "");
}

}  // namespace tuned::program
