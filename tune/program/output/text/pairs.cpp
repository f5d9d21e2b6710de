#include "tune/program/output/text/pairs.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "tune/program/output/text/pieces.hpp"
#include "tune/program/output/text/units.hpp"

namespace tuned::program {
namespace {

constexpr std::size_t max_name_bytes = 200;

bool is_letter(char byte) {
  return std::isalpha(static_cast<unsigned char>(byte)) != 0 || (byte & 0x80) != 0;
}

std::size_t offset_in(std::string_view line, const char* part) {
  return static_cast<std::size_t>(part - line.data());
}

bool is_before_a_word(std::string_view lead) {
  // The bytes are those of a table's lines.
  static const RE2 border(R"(\xe2[\x94\x95].$)", RE2::Latin1);
  return lead.empty() || !is_in_a_name(lead.back()) || lead.ends_with("..") ||
         RE2::PartialMatch(
             as_piece(lead.substr(lead.size() - std::min<std::size_t>(lead.size(), 3))), border);
}

/// The part of `before` that is the name with which it ends, or nothing.
std::string_view name_ending(std::string_view before, const Reading& reading) {
  if (before.ends_with('"') || before.ends_with('\'')) {
    const char quote = before.back();
    before.remove_suffix(1);
    const std::size_t start = before.rfind(quote);
    return start == npos ? "" : before.substr(start + 1);
  }
  for (const std::string_view wanted :
       {std::string_view(reading.metric), std::string_view(reading.iteration)}) {
    if (wanted.empty() || !before.ends_with(wanted)) continue;
    const std::size_t start = before.size() - wanted.size();
    if (is_before_a_word(before.substr(0, start))) return before.substr(start);
  }
  std::size_t start = before.size();
  while (start > 0 && is_in_a_name(before[start - 1])) --start;
  const std::string_view name = before.substr(start);
  // `--rate=0.1` is an echo of the command, and no result.
  return std::ranges::any_of(name, is_letter) && !name.starts_with('-') ? name : "";
}

/// Skips what libraries put around a number, as in `tensor(0.5)` or `"0.5"`.
std::string_view unwrapped(std::string_view text) {
  static const RE2 wrapper(
      R"([ \t]*(?:["']|(?:(?:tf\.)?[tT]ensor|(?:Device)?[aA]rray|(?:np|numpy)\.\w+)\(\[*)?)",
      RE2::Latin1);
  re2::StringPiece rest = as_piece(text);
  RE2::Consume(&rest, wrapper);
  return {rest.data(), rest.size()};
}

/// Skips the brackets of a list that has one number.
std::string_view in_a_list(std::string_view text) {
  static const RE2 list(R"(\[+ *([^\s,\[\]/:]+ *\].*))", RE2::Latin1);
  re2::StringPiece inner;
  return RE2::FullMatch(as_piece(text), list, &inner) ? as_view(inner) : text;
}

/// Whether it is a source location, such as `learner.cc:767`.
bool is_a_place(std::string_view name, std::string_view from_sign) {
  static const RE2 file(R"(.*\.(?:[ch](?:c|pp|xx|u)?|py|rs|go|java|js|jl|[fF]\d*|R|sh))",
                        RE2::Latin1);
  return from_sign.starts_with(':') && RE2::FullMatch(as_piece(name), file);
}

/// As in `clat (msec): min=1, avg=12.5`.
void take_unit_of_label(std::string_view line, std::size_t number_at, Number& number) {
  static const RE2 label(R"(^[^:=]*[(\[]([^()\[\]\s]+)[)\]]\s*[:=])", RE2::Latin1);
  std::string unit;
  if (!number.unit.empty() ||
      !RE2::PartialMatch(as_piece(line.substr(0, std::min(number_at, max_name_bytes))), label,
                         &unit))
    return;
  if (const auto quantity = with_unit(1, unit); quantity && quantity->size == unit.size())
    number.unit = unit;
}

/// Whether the start of a number that is captured after `before` may have been missed.
bool lacks_its_start(std::string_view before, const std::string& pattern) {
  static const RE2 digits(R"([\d.]$)", RE2::Latin1);
  static const RE2 sign(R"((?:^|[\s=:(,]|\d[eE])-$)", RE2::Latin1);
  static const RE2 meant(R"((?:-|\\\.)\()");
  const re2::StringPiece end =
      as_piece(before.substr(before.size() - std::min<std::size_t>(before.size(), 3)));
  return !before.ends_with("..") &&
         (RE2::PartialMatch(end, digits) || RE2::PartialMatch(end, sign)) &&
         !RE2::PartialMatch(pattern, meant);
}

}  // namespace

bool is_in_a_name(char byte) {
  return is_letter(byte) || (byte >= '0' && byte <= '9') ||
         std::string_view("_-./@").find(byte) != npos;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

std::vector<Pair> pairs_in(std::string_view line, const Reading& reading) {
  std::vector<Pair> pairs;
  for (std::size_t start = 0, sign = 0; (sign = line.find_first_of("=:", start)) != npos;
       start = sign + 1) {
    std::string_view before = line.substr(0, sign);
    before = trimmed(before.substr(sign - std::min(sign, max_name_bytes)));
    const std::string_view name = name_ending(before, reading);
    std::string_view text = unwrapped(line.substr(sign + 1));
    if (name == reading.metric && text.starts_with('[')) text = in_a_list(text);
    const std::optional<Number> number = name.empty() ? std::nullopt : number_at(text);
    if (!number || (name != reading.metric && is_a_place(name, line.substr(sign)))) continue;
    Pair& pair =
        pairs.emplace_back(Pair{std::string(name), *number, "", offset_in(line, name.data()),
                                offset_in(line, text.data())});
    const std::string_view rest = text.substr(number->size);
    const bool is_one_of_many = text.data()[-1] == '[' && !trimmed(rest).starts_with(']');
    const bool counts_to_a_total = name == reading.iteration && rest.starts_with('/');
    if (may_go_on(text.substr(0, number->size), rest) ? !counts_to_a_total : is_one_of_many) {
      const std::string_view shown = text.substr(0, number->size + 24);
      pair.doubt = shown.substr(0, shown.find_first_of(" \t", number->size + 3));
    }
  }
  for (Pair& pair : pairs) take_unit_of_label(line, pair.number_at, pair.number);
  return pairs;
}

std::optional<Pair> pair_without_a_number(std::string_view line, const std::string& name) {
  static const RE2 value(R"(["']?[ \t]*[:=](?:$|[ \t]+|\b|["'(\[<{?-]))", RE2::Latin1);
  for (std::size_t at = 0; !name.empty() && (at = line.find(name, at)) != npos; at += name.size()) {
    re2::StringPiece rest = as_piece(line.substr(at + name.size()));
    if (!is_before_a_word(line.substr(0, at)) || !RE2::Consume(&rest, value)) continue;
    const std::string_view text =
        unwrapped(line.substr(line.find_first_of(":=", at + name.size()) + 1));
    if (number_at(in_a_list(text))) continue;
    return Pair{name,
                {},
                std::string(text.substr(0, text.find_first_of(" \t,;|\"']})"))),
                at,
                offset_in(line, text.data())};
  }
  return std::nullopt;
}

std::vector<Pair> unsigned_pairs_in(std::string_view line, const std::string& name) {
  static const RE2 gap(R"((?:[ \t|]|\xe2[\x94\x95].)+)", RE2::Latin1);
  std::vector<Pair> pairs;
  for (std::size_t at = 0; !name.empty() && (at = line.find(name, at)) != npos; at += name.size()) {
    re2::StringPiece rest = as_piece(line.substr(at + name.size()));
    if (!is_before_a_word(line.substr(0, at)) || !RE2::Consume(&rest, gap)) continue;
    const std::size_t start = offset_in(line, rest.data());
    if (line.substr(start).starts_with('*')) continue;  // A decoration, and no overflow.
    if (auto number = number_at(line.substr(start)))
      pairs.push_back({name, *number, "", at, start});
  }
  return pairs;
}

std::optional<Pair> second_value_after(const Pair& pair, std::string_view line) {
  static const RE2 opening(R"( ?%?\s*[(\[]\s*)", RE2::Latin1);
  static const RE2 closing(R"( ?%?\s*[)\]])", RE2::Latin1);
  re2::StringPiece rest = as_piece(line.substr(pair.number_at + pair.number.size));
  static const RE2 arrow(R"( ?%?\s*(?:[-=]+>|\xe2\x86\x92)\s*)", RE2::Latin1);
  const bool has_an_arrow = RE2::Consume(&rest, arrow);
  if (!has_an_arrow && !RE2::Consume(&rest, opening)) return std::nullopt;
  const std::size_t start = offset_in(line, rest.data());
  const std::optional<Number> number = number_at(line.substr(start));
  if (number && has_an_arrow) return Pair{pair.name, *number, "", pair.name_at, start};
  // With a sign it is a change, and with another unit it is something else.
  if (!number || line[start] == '+' || (line[start] == '-' && pair.number.value >= 0) ||
      number->unit != pair.number.unit) {
    return std::nullopt;
  }
  rest.remove_prefix(number->size);
  const bool is_a_share = rest.starts_with("%") && line[pair.number_at + pair.number.size] != '%';
  if (is_a_share || !RE2::Consume(&rest, closing)) return std::nullopt;
  return Pair{pair.name, *number, "", pair.name_at, start};
}

std::optional<Pair> captured(const std::string& name, const RE2& pattern, std::string_view line,
                             std::string_view heading) {
  std::array<re2::StringPiece, 2> parts;
  const auto matches = [&](std::string_view text) {
    return pattern.Match(as_piece(text), 0, text.size(), RE2::UNANCHORED, parts.data(),
                         parts.size()) &&
           parts[1].data() != nullptr;
  };
  std::string both;
  if (!matches(line)) {
    if (pattern.pattern().find(R"(\n)") == std::string::npos) return std::nullopt;
    both.append(heading).append("\n").append(line);
    line = std::string_view(both).substr(heading.size() + 1);
    if (!matches(both) || parts[1].data() < line.data()) return std::nullopt;
  }
  std::string_view group(parts[1].data(), parts[1].size());
  group.remove_prefix(std::min(group.find_first_not_of(" \t"), group.size()));
  group = group.substr(0, group.find_last_not_of(" \t%,;:!|)]}\"'") + 1);
  if (group.empty()) return Pair{name, {}, "nothing"};
  // Read past the group's end, since `[0-9.]+` would take 1.5e-3 for 1.5.
  const std::size_t start = offset_in(line, group.data());
  const std::optional<Number> number = number_at(line.substr(start));
  const bool is_whole = number && number->size + (group.ends_with('.') ? 1 : 0) >= group.size();
  if (!is_whole ||
      (group.front() != '-' && lacks_its_start(line.substr(0, start), pattern.pattern()))) {
    return Pair{name, {}, std::string(group)};
  }
  // Unless the pattern itself says what follows.
  static const RE2 more(R"(\d+,\d|\d*\.\d*[-+]\d{3})", RE2::Latin1);
  re2::StringPiece digits = as_piece(line.substr(start + (group.front() == '-' ? 1 : 0)));
  const bool is_cut =
      parts[0].end() == parts[1].end() &&
      (RE2::Consume(&digits, more) ||
       has_a_further_part(line.substr(start, number->size), line.substr(start + number->size)));
  Pair pair{name, *number, is_cut ? std::string(group) : "", start, start};
  take_unit_of_label(line, start, pair.number);
  return pair;
}

}  // namespace tuned::program
