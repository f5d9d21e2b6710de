#include "runtime/config/field.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "runtime/base/text.hpp"
#include "runtime/config/quantities.hpp"
#include "runtime/proto/amounts.hpp"

namespace tuned::config {
namespace {

constexpr std::size_t max_shown_bytes = 60;
constexpr std::size_t max_listed_names = 16;

std::string shown(const std::string& text) {
  return with_invisibles_shown(printable(text.substr(0, max_shown_bytes))) +
         (text.size() > max_shown_bytes ? "..." : "");
}

/// In lower case, and with `_` between its words.
std::string folded(std::string_view text) {
  std::string plain = lowered(text.substr(0, 2 * max_shown_bytes));
  std::ranges::replace_if(
      plain, [](char letter) { return letter == '-' || letter == ' '; }, '_');
  return plain;
}

/// The Levenshtein distance.
std::size_t distance(const std::string& one, const std::string& other) {
  std::vector<std::size_t> row(other.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : one) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t swapped =
          std::exchange(diagonal, row[at]) + (letter == other[at - 1] ? 0 : 1);
      row[at] = std::min({swapped, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(const std::string& given, const Names& names) {
  if (names.empty()) return {};
  const std::string typed = folded(given);
  const auto gap = [&typed](const std::string& name) { return distance(typed, folded(name)); };
  const std::string& nearest = *std::ranges::min_element(names, {}, gap);
  if (gap(nearest) < typed.size() && gap(nearest) <= std::max<std::size_t>(typed.size() / 3, 2)) {
    return fmt::format(" Did you mean {}?", shown(nearest));
  }
  if (names.size() > max_listed_names) return {};
  return printable(fmt::format(" There are: {}.", fmt::join(names, ", ")));
}

std::string with_home(const std::string& path) {
  const char* const home = std::getenv("HOME");
  return path.starts_with("~/") && home != nullptr ? home + path.substr(1) : path;
}

bool Field::is_null() const {
  return is_scalar() && node_->is_plain &&
         (node_->text.empty() || node_->text == "~" || lowered(node_->text) == "null");
}

Field Field::with_text(std::string text) const {
  Field other = *this;
  other.node_ =
      std::make_shared<const Element>(Element{.line = node_->line, .text = std::move(text)});
  return other;
}

void Field::fail(const std::string& message) const {
  const int line = key_ && !is_scalar() ? key_->line : node_->line;
  throw fault_at(*file_, line, path_.empty() ? message : printable(path_) + ": " + message);
}

void Field::refuse(const std::string& wanted) const {
  std::string has = is_list() ? "a list" : "a map";
  if (is_scalar()) has = node_->text.empty() ? "nothing" : '"' + shown(node_->text) + '"';
  fail(fmt::format("needs {}, but has {}.", wanted, has));
}

const std::string& Field::text() const {
  if (is_map()) refuse("a text (in quotes, if it starts with { or holds \": \")");
  if (!is_scalar()) refuse("one value");
  return node_->text;
}

double Field::real() const {
  if (const auto number = parse_real(node_->text)) return *number;
  refuse("a number, such as 0.5 or 1e-5");
}

double Field::amount() const {
  if (real() < 0) refuse("a number from 0 up");
  return real();
}

std::int64_t Field::integer() const {
  if (const auto number = parse_integer(node_->text)) return *number;
  refuse("a whole number");
}

int Field::count(int least, int most) const {
  const std::int64_t number = integer();
  if (number < least) refuse(fmt::format("a whole number from {} up", least));
  if (number > most) refuse(fmt::format("a whole number up to {}", most));
  return static_cast<int>(number);
}

bool Field::flag() const {
  const std::string word = lowered(node_->text);
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  refuse("true or false");
}

std::uint64_t Field::bytes() const {
  constexpr std::uint64_t least_meant = 100'000;  // A smaller bare number was meant in M or G.
  const std::optional<std::uint64_t> size = parse_size(node_->text);
  if (size && (*size == 0 || *size >= least_meant || !parse_real(node_->text))) return *size;
  refuse("a size with its unit, such as 512M or 2 GiB");
}

double Field::seconds() const {
  if (const auto seconds = parse_duration(node_->text)) return *seconds;
  refuse("a time, such as 90s, 10m or 1h30m");
}

std::size_t Field::one_of(const Names& names, const Hints& synonyms) const {
  std::string word = folded(text());
  if (const auto synonym = synonyms.find(word); synonym != synonyms.end()) word = synonym->second;
  const auto found = std::ranges::find(names, word);
  if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  fail(fmt::format("\"{}\" is unknown.{}", shown(text()), suggestion(text(), names)));
}

std::vector<Field> Field::items() const {
  if (!is_list()) return {*this};
  std::vector<Field> fields;
  fields.reserve(node_->items.size());
  for (const Element::Pointer& item : node_->items) fields.emplace_back(item, *file_).path_ = path_;
  return fields;
}

Names Field::texts() const {
  Names texts;
  for (const Field& item : items()) texts.push_back(item.text());
  return texts;
}

std::vector<Field> Field::entries() const {
  if (is_null()) return {};
  if (!is_map()) refuse("keys and values, as in {key: value}");
  std::vector<Field> fields;
  fields.reserve(node_->keys.size());
  for (std::size_t at = 0; at < node_->keys.size(); ++at) {
    Field& field = fields.emplace_back(node_->items[at], *file_);
    field.key_ = node_->keys[at];
    field.path_ = (path_.empty() ? "" : path_ + '.') + shown(field.key());
  }
  return fields;
}

std::map<std::string, std::string> Field::text_map() const {
  std::map<std::string, std::string> texts;
  for (const Field& entry : entries()) texts[entry.key()] = entry.text();
  return texts;
}

void Field::allow_only(const Names& keys, const Hints& hints) const {
  for (const Field& entry : entries()) {
    const std::string& key = entry.key();
    if (std::ranges::count(keys, key) > 0) continue;
    const auto hint = hints.find(folded(key));
    std::string fix = hint != hints.end() ? " " + hint->second : suggestion(key, keys);
    if (key.find(':') != std::string::npos) fix = " Put a space after the colon.";
    if (fix.empty()) fix = " The manual's page on this file lists them.";
    throw fault_at(*file_, entry.key_->line,
                   fmt::format("{}the key \"{}\" is unknown.{}",
                               path_.empty() ? "" : printable(path_) + ": ", shown(key), fix));
  }
}

std::optional<Field> Field::find(const std::string& key) const {
  for (Field& entry : entries()) {
    if (entry.key() == key && !entry.is_null()) return std::move(entry);
  }
  return std::nullopt;
}

Resources read_resources(const Field& field) {
  field.allow_only({"cpus", "gpus", "memory", "memory_bytes", "custom"});
  Resources resources;
  field.read("cpus", resources.cpus, &Field::amount);
  field.read("gpus", resources.gpus, &Field::amount);
  field.read("memory", resources.memory_bytes, &Field::bytes);
  field.read("memory_bytes", resources.memory_bytes, &Field::bytes);
  if (const auto custom = field.find("custom")) {
    for (const Field& entry : custom->entries()) resources.custom[entry.key()] = entry.amount();
  }
  static_cast<void>(field.blamed([&] { return runtime::to_amounts(resources, 0); }));
  return resources;
}

}  // namespace tuned::config
