#include "tune/command/reader.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "tune/command/numbers.hpp"
#include "tune/space/text.hpp"

namespace tuned::command {
namespace {

using tune::detail::printable;

constexpr std::size_t lines_quoted = 10;
constexpr std::size_t max_quoted_bytes = 300;
/// A program that prints a new name on each line, such as `item17: 3`, must not fill the record.
constexpr std::size_t max_names = 1000;
constexpr std::size_t names_listed = 30;

[[noreturn]] void refuse(const std::string& fault, std::string_view line) {
  throw Error(ErrorCode::failed,
              fmt::format("{}\n  {}", fault, printable(line.substr(0, max_quoted_bytes))));
}

/// Whether the start of a number that is captured after `before` may have been missed.
bool lacks_its_start(std::string_view before, const std::string& pattern) {
  static const RE2 digits(R"([\d.]$)", RE2::Latin1);
  static const RE2 sign(R"((?:^|[\s=:(,]|\d[eE])-$)", RE2::Latin1);
  static const RE2 meant(R"((?:-|\\\.)\()");
  const re2::StringPiece end =
      before.substr(before.size() - std::min<std::size_t>(before.size(), 3));
  return !before.ends_with("..") &&
         (RE2::PartialMatch(end, digits) || RE2::PartialMatch(end, sign)) &&
         !RE2::PartialMatch(pattern, meant);
}

/// What the pattern has captured in `line`, if it matches.
std::optional<Pair> captured(const std::string& name, const RE2& pattern, std::string_view line) {
  std::array<re2::StringPiece, 2> parts;
  if (!pattern.Match(line, 0, line.size(), RE2::UNANCHORED, parts.data(), parts.size()) ||
      parts[1].data() == nullptr) {
    return std::nullopt;
  }
  std::string_view group(parts[1].data(), parts[1].size());
  group.remove_prefix(std::min(group.find_first_not_of(" \t"), group.size()));
  group = group.substr(0, group.find_last_not_of(" \t%") + 1);
  if (group.empty()) return Pair{name, 0, "nothing"};
  // On past the group's end, since `[0-9.]+` would take 1.5e-3 for 1.5.
  const auto start = static_cast<std::size_t>(group.data() - line.data());
  const std::optional<Number> number = number_at(line.substr(start));
  const bool is_whole = number && number->size + (group.ends_with('.') ? 1 : 0) >= group.size();
  if (!is_whole ||
      (group.front() != '-' && lacks_its_start(line.substr(0, start), pattern.pattern()))) {
    return Pair{name, 0, std::string(group)};
  }
  // Unless the pattern itself says what follows.
  static const RE2 more(R"(\d+,\d|\d*\.\d*[-+]\d{3})", RE2::Latin1);
  re2::StringPiece digits = line.substr(start + (group.front() == '-' ? 1 : 0));
  const bool is_cut = parts[0].end() == parts[1].end() && RE2::Consume(&digits, more);
  return Pair{name, number->value, is_cut ? std::string(group) : ""};
}

}  // namespace

Reader::Reader(Reading reading) : reading_(std::move(reading)) {
  for (const auto& [name, text] : reading_.patterns) {
    const RE2& expression =
        *patterns_.emplace_back(Pattern{name, std::make_unique<RE2>(text, RE2::Quiet)}).expression;
    if (!expression.ok()) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("the pattern cannot be read: {}. Its syntax is RE2's.",
                              printable(expression.error())));
    }
    if (expression.NumberOfCapturingGroups() != 1) {
      throw Error(ErrorCode::invalid_argument,
                  "the pattern needs one pair of brackets, around the number, as in "
                  "'loss = (\\S+)'. Write any other as (?:...).");
    }
  }
}

Reader::~Reader() = default;

void Reader::add(Stream stream, std::string_view bytes) {
  const auto index = static_cast<std::size_t>(stream);
  const std::size_t before = rows_.size();
  screens_.at(index).add(bytes, [this](auto line) { read_line(line); });
  if (rows_.size() > before) has_had_rows_.at(index) = true;
}

void Reader::finish() {
  for (Screen& screen : screens_) screen.finish([this](auto line) { read_line(line); });
}

std::vector<Pair> Reader::found_in(std::string_view line) const {
  std::vector<Pair> pairs = pairs_in(line, reading_);
  // A pattern for the metric is a sign that the output is not made of pairs.
  const bool keeps_pairs = !reading_.patterns.contains(reading_.metric);
  std::erase_if(pairs, [&](const Pair& pair) {
    return reading_.patterns.contains(pair.name) ||
           !(keeps_pairs || pair.name == reading_.iteration);
  });
  for (const auto& [name, expression] : patterns_) {
    if (auto pair = captured(name, *expression, line)) pairs.push_back(*std::move(pair));
  }
  return pairs;
}

void Reader::read_line(std::string_view line) {
  if (line.find_first_not_of(" \t") == std::string_view::npos) return;
  if (last_lines_.size() == lines_quoted) last_lines_.pop_front();
  last_lines_.emplace_back(line.substr(0, max_quoted_bytes));

  const std::vector<Pair> pairs = found_in(line);
  std::map<std::string_view, int> counts;
  for (const Pair& pair : pairs) ++counts[pair.name];
  bool ends_an_iteration = false;
  for (const auto& [name, value, doubt] : pairs) {
    const bool is_the_metric = name == reading_.metric && !is_measured(name);
    if (is_the_metric && counts[name] > 1) {
      refuse(fmt::format("a line holds \"{}\" twice. Set metric to more of its words, or say with "
                         "`parse` which is meant.",
                         name),
             line);
    }
    if ((is_the_metric || name == reading_.iteration) && !doubt.empty()) {
      refuse(fmt::format("the value of \"{}\" is no plain number. Print one, or say with `parse` "
                         "which part is meant: {}",
                         name, printable(doubt)),
             line);
    }
    ends_an_iteration = ends_an_iteration || is_the_metric;
    const bool has_room = names_.size() < max_names || names_.contains(name) || is_the_metric ||
                          name == reading_.iteration;
    if (!has_room) continue;
    names_.insert(name);
    if (counts[name] == 1 && doubt.empty()) pending_[name] = value;
  }
  if (ends_an_iteration) rows_.push_back(std::exchange(pending_, {}));
}

std::string Reader::lack() const {
  if (std::ranges::any_of(screens_, &Screen::has_cut_a_line)) {
    return fmt::format(
        "\"{}\" was not found, but only the first {} MiB of a longer line were searched. Print it "
        "on a line of its own, or raise {}.",
        reading_.metric, runtime::value_of(line_mib_limit), line_mib_limit.variable);
  }
  if (reading_.patterns.contains(reading_.metric)) {
    return fmt::format("no line matched the pattern for \"{}\". Check it in `parse`.",
                       reading_.metric);
  }
  if (names_.empty()) {
    return fmt::format(
        "the command never printed \"{0}\". Let it print a line such as {0}=0.5, or "
        "say with `parse` where the number is.",
        reading_.metric);
  }
  const auto end =
      std::next(names_.begin(), static_cast<std::ptrdiff_t>(std::min(names_.size(), names_listed)));
  return printable(fmt::format(
      "the command never printed \"{}\". It printed: {}{}. Set metric to one of these, or use "
      "`parse`.",
      reading_.metric, fmt::join(names_.begin(), end, ", "), end == names_.end() ? "" : ", ..."));
}

std::string Reader::tail() const {
  std::string text = last_lines_.empty() ? "" : "\nThe end of its output:";
  for (const std::string& line : last_lines_) text += "\n  " + printable(line);
  return text;
}

}  // namespace tuned::command
