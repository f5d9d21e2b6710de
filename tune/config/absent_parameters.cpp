#include "tune/config/absent_parameters.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <span>

#include "runtime/base/text.hpp"
#include "tune/program/arguments/placeholders.hpp"

namespace tuned::config {
namespace {

using program::Spelling;

constexpr std::string_view mark = "\x01";

std::string doubt(const std::string& name, const std::string& outcome, const std::string& fix) {
  return printable(
      fmt::format("where {0} does not apply, {1}. Give {0} a value for that case with `otherwise`, "
                  "or {2}.",
                  name, outcome, fix));
}

bool starts_with_an_option(const Spelling& spelling) {
  return !spelling.words.empty() && program::is_option(spelling.words.front());
}

/// Whether a stretch of `shape` between two `separators` matches `setting`, and has no mark.
bool has_a_plain_part(std::string shape, const RE2& separators, const RE2& setting) {
  RE2::GlobalReplace(&shape, separators, "\n\\1");
  for (std::string_view rest = shape; !rest.empty();) {
    const std::string_view part = rest.substr(0, rest.find('\n'));
    if (part.find(mark) == std::string_view::npos && RE2::PartialMatch(std::string(part), setting))
      return true;
    rest.remove_prefix(std::min(part.size() + 1, rest.size()));
  }
  return false;
}

}  // namespace

std::string AbsentParameters::fault_in_words(const Words& words) const {
  std::vector<Text> parsed;
  for (const std::string& word : words) parsed.push_back(parse(word));
  for (std::size_t at = 0; at < parsed.size(); ++at) {
    if (parsed[at].absent.empty()) continue;
    std::string fault = fault_in_word(parsed[at]);
    if (fault.empty()) {
      const bool follows_an_option = at > 0 && program::may_take_a_value(parsed[at - 1].shape);
      fault = follows_an_option ? fault_after_option(parsed, at, words[at - 1])
                                : fault_in_position(parsed, at);
    }
    static const RE2 number(R"([-+]?\.?\d[\d.eE+-]*)");
    if (fault.empty() && parsed[at].shape == mark && at + 1 < words.size() &&
        RE2::FullMatch(words[at + 1], number) &&
        !program::has_lists(spellings_.at(parsed[at].absent))) {
      fault = doubt(parsed[at].absent, words[at + 1] + " would lose its option or its place",
                    "put it last");
    }
    if (!fault.empty()) return fault;
  }
  return {};
}

std::string AbsentParameters::fault_in_line(std::string_view line) const {
  static const RE2 comment(R"((?s)^\s*(?:#\s|//).*|\s(?:#|//|[;!%]\s).*)", RE2::Latin1);
  static const RE2 separators(R"([,;]|\s((?:--?[A-Za-z]|[\w.-]+=)))", RE2::Latin1);
  static const RE2 setting(
      R"([\w"']\s*[=:]\s*[^\s{(\[]|[\w"']\s*[=:]\s*[{(\[]\s*\S|^\s*--?[A-Za-z])", RE2::Latin1);
  static const RE2 bare_value(R"((?:^|[\s,;])[-+.]?\d[\w.+-]*[\s,;]+\x01|\x01[\s,;]+[-+.]?\d)",
                              RE2::Latin1);
  Text text = parse(line);
  if (text.absent.empty()) return {};
  RE2::Replace(&text.shape, comment, "");
  const auto outside_comments = static_cast<std::size_t>(std::ranges::count(text.shape, mark[0]));
  if (outside_comments == 0) return {};
  text.names.resize(std::min(outside_comments, text.names.size()));
  if (std::string fault = fault_in_names(text, "line"); !fault.empty()) return fault;
  if (!has_a_plain_part(text.shape, separators, setting) &&
      !RE2::PartialMatch(text.shape, bare_value))
    return {};
  return doubt(text.absent, "this line would be left out with the other settings in it",
               "put it in a line of its own");
}

AbsentParameters::Text AbsentParameters::parse(std::string_view text) const {
  Text parsed;
  for (const program::Piece& piece : program::pieces_of(text, spellings_)) {
    parsed.shape += piece.is_name ? mark : piece.text;
    if (!piece.is_name) continue;
    parsed.names.push_back(piece.text);
    if (parsed.absent.empty() && presence_.may_be_absent(piece.text)) parsed.absent = piece.text;
  }
  return parsed;
}

std::string AbsentParameters::fault_in_names(const Text& text, std::string_view kind) const {
  const auto fault = [&](const std::string& lost, const std::string& absent) {
    if (!presence_.may_come_without(lost, absent)) return std::string();
    return doubt(absent, fmt::format("its {} would be left out, and {{{}}} with it", kind, lost),
                 fmt::format("put it in a {} of its own", kind));
  };
  for (const std::string& name : text.names) {
    if (std::string found = fault(name, text.absent); !found.empty()) return found;
    if (std::string found = fault(text.absent, name); !found.empty()) return found;
  }
  return {};
}

std::string AbsentParameters::fault_in_word(const Text& word) const {
  static const RE2 separators(R"([\s,;&]|:([\w.-]+=))", RE2::Latin1);
  static const RE2 anything(R"(\w)", RE2::Latin1);
  if (std::string fault = fault_in_names(word, "word"); !fault.empty()) return fault;
  // In -Dgroup:name={x}, the colon is part of the name.
  std::string shape = word.shape;
  const auto name_end = static_cast<std::ptrdiff_t>(std::min(shape.find('='), shape.size()));
  std::replace(shape.begin(), shape.begin() + name_end, ':', '_');
  if (!has_a_plain_part(shape, separators, anything)) return {};
  return doubt(word.absent, "its word would be left out with all else that is in it",
               "put it in a word of its own");
}

std::string AbsentParameters::fault_after_option(const std::vector<Text>& words, std::size_t at,
                                                 const std::string& option) const {
  const Text& word = words[at];
  const std::string& name = word.absent;
  if (program::is_option(word.shape)) return {};
  std::string unclear =
      doubt(name, fmt::format("it is not clear whether {} goes with it or stays", option),
            fmt::format("join the two in one word, as in {}=..., if they belong together. With "
                        "`otherwise: []`, {} stays",
                        option, option));
  const Text& before = words[at - 1];
  if (!before.names.empty()) {  // That word is dropped only if it lacks a value too.
    const bool goes_too =
        !before.absent.empty() && !presence_.may_come_without(before.absent, name);
    return goes_too || gives_only_options(name) ? "" : unclear;
  }
  if (word.shape != mark) return unclear;
  const program::Notation& notation = spellings_.at(name);
  if (program::has_lists(notation)) {
    const auto is_empty = [](const Spelling& spelling) { return spelling.words.empty(); };
    const bool stands_alone =
        gives_only_options(name) || std::ranges::any_of(notation.listed, is_empty);
    return stands_alone ? "" : unclear;
  }
  if (std::ranges::any_of(notation.listed, starts_with_an_option)) return unclear;
  for (const std::string& next : followers(words, at, true)) {
    if (!presence_.may_come_without(next, name)) continue;
    return doubt(name, fmt::format("{} would be left out, though {{{}}} may need it", option, next),
                 fmt::format("move {{{}}} if it is no value of {}", next, option));
  }
  return {};
}

std::string AbsentParameters::fault_in_position(const std::vector<Text>& words,
                                                std::size_t at) const {
  const std::string& name = words[at].absent;
  const bool holds_a_place = words[at].shape == mark && !program::has_lists(spellings_.at(name)) &&
                             !gives_only_options(name);
  if (!holds_a_place) return {};
  for (const std::string& next : followers(words, at, false)) {
    if (presence_.may_come_without(next, name) && presence_.may_come_with(next, name))
      return doubt(name, fmt::format("{{{}}} would move into its place", next), "put it last");
  }
  return {};
}

std::vector<std::string> AbsentParameters::followers(const std::vector<Text>& words, std::size_t at,
                                                     bool counts_assignments) const {
  std::vector<std::string> names;
  for (const Text& word : std::span(words).subspan(at + 1)) {
    const bool is_named = program::is_option(word.shape) ||
                          (!counts_assignments && word.shape.find('=') != std::string::npos);
    if (word.names.empty() || is_named) break;
    if (word.shape == mark && gives_only_options(word.names.front())) break;
    for (const std::string& name : word.names) {
      if (spellings_.contains(name)) names.push_back(name);
    }
  }
  return names;
}

bool AbsentParameters::gives_only_options(const std::string& name) const {
  const auto found = spellings_.find(name);
  if (found == spellings_.end()) return name == program::all_parameters;
  const auto gives_no_value = [](const Spelling& spelling) {
    return spelling.words.empty() || starts_with_an_option(spelling);
  };
  // A range lists only its `otherwise`, which may be empty.
  return std::ranges::any_of(found->second.listed, starts_with_an_option) &&
         std::ranges::all_of(found->second.listed, gives_no_value);
}

}  // namespace tuned::config
