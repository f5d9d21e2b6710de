#include "tune/program/output/patterns.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>

#include "tune/program/output/text/pieces.hpp"

namespace tuned::program {
namespace {

constexpr std::size_t max_words_tried = 30;
/// Only the start of the number: the reader goes on to its exponent and unit.
constexpr const char* number_group = R"(([-+]?[.\d]+|-?(?i:nan|inf)))";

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

/// A pattern for `text` that is no part of a longer word or number.
std::string whole(std::string_view text) {
  static const RE2 word_byte(R"(\w)", RE2::Latin1);
  const auto edge = [](std::string_view byte) {
    return RE2::FullMatch(as_piece(byte), word_byte) ? R"(\b)" : "";
  };
  return edge(text.substr(0, 1)) + literal(text) + edge(text.substr(text.size() - 1));
}

/// Patterns for the words of `text`, and for its labels with a number, such as "rank 0". Those that
/// `other` lacks come first, since they are likelier to keep out a third kind of line too.
Words words_in(std::string_view text, const LineKind& kind, std::string_view other,
               const Subjects& subjects = {}) {
  static const RE2 word(R"((\pL[\pL\d_]+))");
  static const RE2 numbered(R"(\D\d|\d\D)", RE2::Latin1);
  Words words;
  re2::StringPiece rest = as_piece(text);
  for (std::string found;
       words.size() < max_words_tried && RE2::FindAndConsume(&rest, word, &found);)
    words.push_back(found);
  std::ranges::copy_if(kind, std::back_inserter(words), [text](const std::string& label) {
    return RE2::PartialMatch(label, numbered) && text.find(label) != std::string_view::npos;
  });
  // Any other word, such as a weekday, may change from line to line.
  std::ranges::stable_partition(words, [&kind](const std::string& each) {
    return kind.contains(each) || kind.contains(boost::to_lower_copy(each));
  });
  for (const std::string& subject : subjects) {
    if (text.find(subject) != std::string_view::npos &&
        other.find(subject) == std::string_view::npos)
      words.insert(words.begin(), subject);
  }
  for (std::string& each : words) each = whole(each);
  std::ranges::stable_partition(words, [&](const std::string& pattern) {
    return !RE2::PartialMatch(as_piece(other), RE2(pattern, RE2::Quiet));
  });
  return words;
}

/// The ends of `text` that start at a word, from the shortest.
std::vector<std::string_view> ends_of(std::string_view text) {
  std::vector<std::string_view> ends;
  for (std::size_t at = text.size(); at-- > 0 && ends.size() < max_words_tried;) {
    const auto is_blank = [text](std::size_t place) {
      return trimmed(text.substr(place, 1)).empty();
    };
    if (!is_blank(at) && (at == 0 || is_blank(at - 1))) ends.push_back(text.substr(at));
  }
  return ends;
}

bool differ_only_in_subjects(const Mention& one, const Mention& other) {
  const auto rest_of = [](const Mention& mention) {
    LineKind kind = mention.kind;
    std::erase_if(kind, [&](const std::string& word) { return mention.subjects.contains(word); });
    return kind;
  };
  return one.kind != other.kind && rest_of(one) == rest_of(other);
}

/// Each without an anchor at its start, unless that is `^`.
Words patterns_in_the_line(const Mention& wanted, const Mention& other) {
  const Pair& pair = wanted.pair;
  const std::string_view line = wanted.line;
  const std::string_view label = label_of(wanted);
  const std::size_t label_end = pair.name_at + label.size();
  const std::string_view lead = line.substr(0, pair.name_at);
  const std::string_view tail =
      line.substr(std::min(pair.number_at + pair.number.size, line.size()));
  const std::string start =
      literal(label) + skeleton(line.substr(label_end, pair.number_at - label_end)) + R"(\s*)";
  const std::string core = start + number_group;
  const std::string edge = whole(label).starts_with(R"(\b)") ? R"(\b)" : "";
  const std::string bounded = edge + core;
  // Where the kinds differ in more, a subject may be one that changes with the epoch.
  const Subjects rivalled = differ_only_in_subjects(wanted, other) ? wanted.subjects : Subjects{};
  const Words words = words_in(lead, wanted.kind, other.line, rivalled);
  Words patterns;
  const auto add_words_before = [&] {
    for (const std::string& word : words) patterns.push_back(fmt::format("{}.*?{}", word, bounded));
  };
  // On one line, the sign or the place is likelier to tell the two apart.
  if (line != other.line) add_words_before();
  patterns.push_back(bounded);
  if (line == other.line) add_words_before();
  patterns.push_back(R"(^\W*)" + core);
  static const RE2 total(R"(^\s*\d+(/\d+) )", RE2::Latin1);
  if (std::string batches; RE2::PartialMatch(as_piece(lead), total, &batches))
    patterns.push_back(batches + R"(\b.*?)" + bounded);
  for (const std::string_view end : ends_of(lead)) {
    if (end.find_first_of("0123456789") == std::string_view::npos)
      patterns.push_back(skeleton(end) + core);
  }
  patterns.push_back('^' + skeleton(lead) + core);
  // Only now, since some lines of a kind may lack a later pair.
  for (const std::string& word : words_in(tail, wanted.kind, other.line, rivalled))
    patterns.push_back(fmt::format("{}.*{}", bounded, word));
  patterns.push_back(".*" + bounded);
  const RE2 labelled(edge + start + R"([-+.\w])", RE2::Quiet);
  int before = 0;
  for (re2::StringPiece rest = as_piece(lead); RE2::FindAndConsume(&rest, labelled);) ++before;
  if (before > 0)
    patterns.push_back(fmt::format("(?:.*?{}{}){{{}}}{}", edge, start, before + 1, number_group));
  // What stands after the number: its exponent and unit, which may change, and then the line's end.
  const std::string unit = pair.number.unit.empty() ? "" : R"(\s*\S+)";
  if (trimmed(tail).empty()) patterns.push_back(bounded + R"([-+\w]*)" + unit + R"(\s*$)");
  for (const std::string_view end : ends_of(tail))
    patterns.push_back(bounded + ".*" + skeleton(end) + R"(\s*$)");
  const std::string ending = R"([-+\w]*)" + unit + skeleton(tail) + R"(\s*$)";
  patterns.push_back(bounded + ending);
  patterns.push_back('^' + skeleton(lead) + core + ending);
  return patterns;
}

}  // namespace

std::string_view label_of(const Mention& mention) {
  const std::string_view text = std::string_view(mention.line).substr(mention.pair.name_at);
  std::string_view name = mention.pair.name;
  while (!text.starts_with(name) && name.find('/') != std::string_view::npos)
    name.remove_prefix(name.find('/') + 1);
  return name;
}

std::string pattern_below(std::string_view heading, std::string_view label, Below lines) {
  const std::array<std::string, 4> above{skeleton(heading), R"((?:^|\.\.\.))",
                                         skeleton(heading) + R"((?: \.\.\.)?)", "^"};
  return fmt::format(R"({}\n.*?{}\s*[:=]\s*{})", above.at(static_cast<std::size_t>(lines)),
                     whole(label), number_group);
}

bool says_where_a_section_ends(std::string_view pattern) {
  return pattern.starts_with(R"(^\n)") || pattern.find(R"(\.\.\.)") != std::string_view::npos;
}

Words patterns_for(const Mention& wanted, const Mention& other) {
  const Words in_the_line = patterns_in_the_line(wanted, other);
  // Lines in other sections are no mentions then, and so no check could see that they match.
  const bool is_named_by_its_section =
      !wanted.section.empty() && label_of(wanted) != wanted.pair.name;
  Words patterns = is_named_by_its_section ? Words{} : in_the_line;
  Words headings = words_in(wanted.heading, {}, other.heading);
  for (std::string& word : headings) word += ".*";
  // An epoch's heading stands above its first line only.
  if (wanted.heading.empty()) headings.emplace_back(R"(^(?i:\W*epoch[\W\d]*)?)");
  headings.push_back('^' + skeleton(wanted.heading));
  if (!wanted.title.empty() && differ_only_in_subjects(wanted, other))
    headings.push_back('^' + literal(wanted.title));
  for (const std::string& heading : headings) {
    for (const std::string& pattern : in_the_line) {
      patterns.push_back(heading + R"(\n)" +
                         (pattern.starts_with('^') ? pattern.substr(1) : ".*?" + pattern));
    }
  }
  static const RE2 doubled(R"((?:\\s\*){2,})", RE2::Latin1);
  for (std::string& pattern : patterns) RE2::GlobalReplace(&pattern, doubled, R"(\\s*)");
  return patterns;
}

}  // namespace tuned::program
