#include "tune/program/output/missed_values.hpp"

#include <re2/re2.h>

#include <cmath>

namespace tuned::program {
namespace {

constexpr std::size_t none = std::string_view::npos;
constexpr std::size_t max_line_bytes = 30'000;
constexpr std::size_t max_early_lines = 100;
constexpr int max_places_tried = 32;
constexpr std::string_view separators = " \t,;|:=\"'()[]{}";

std::string_view word_at(std::string_view line, std::size_t at) {
  const std::string_view word = line.substr(at, line.find_first_of(separators, at) - at);
  return word.substr(0, word.find_last_not_of("%.") + 1);
}

std::string_view word_before(std::string_view line, std::size_t at) {
  const std::string_view lead = line.substr(0, line.substr(0, at).find_last_not_of(separators) + 1);
  return lead.substr(lead.find_last_of(separators) + 1);
}

bool follows_a_sign(std::string_view line, std::size_t at) {
  const std::size_t sign = line.substr(0, at).find_last_not_of(" \t\"'([");
  return sign != none && (line[sign] == ':' || line[sign] == '=');
}

/// The offsets at which a word starts, or at which nothing follows a sign.
std::vector<std::size_t> places_in(std::string_view line) {
  std::vector<std::size_t> places;
  for (std::size_t at = 0; at <= line.size(); ++at) {
    const bool is_an_end = at == line.size() || line[at] == ',' || line[at] == '|';
    if (is_an_end ? follows_a_sign(line, at)
                  : separators.find(line[at]) == none &&
                        (at == 0 || separators.find(line[at - 1]) != none)) {
      places.push_back(at);
    }
  }
  return places;
}

bool is_not_finite(std::string_view word) {
  static const RE2 pattern(R"((?i)[-+]?(?:nan[qs]?|inf|infinity)|\*{3,})", RE2::Latin1);
  return RE2::FullMatch(word, pattern);
}

/// The missed value at `at`. A blank, `nan` or `inf` gives NaN and an empty `Pair::doubt`: the
/// pattern may be meant to skip it in epochs without an evaluation. The same goes for -1.
std::optional<Pair> value_at(const Mention& place, std::size_t at, const Mention& matched) {
  const std::string_view line = place.line;
  const std::string_view word = word_at(line, at);
  Pair pair{matched.pair.name, {NAN}, "", at, at};
  if (is_a_blank(word) || is_not_finite(word)) return pair;
  const std::optional<Number> number = number_at(line.substr(at));
  if (!number || number->value == -1 ||
      may_go_on(line.substr(at, number->size), line.substr(at + number->size))) {
    pair.doubt = word;
    return follows_a_sign(line, at) ? std::optional(pair) : std::nullopt;
  }
  pair.number = *number;
  // A pattern may choose between a share and a percentage by their digits.
  const bool is_an_oversight = number->value <= 0 || word.find_first_of("eE") < word.size() - 1;
  return is_an_oversight || names_a_later_count(place, matched) ? std::optional(pair)
                                                                : std::nullopt;
}

LineKind kind_at(std::string_view line, std::size_t at) {
  LineKind kind = kind_of(line, Pair{.name = "", .name_at = at, .number_at = at}, true);
  if (epoch_in(line, "")) kind.insert("epoch");
  return kind;
}

}  // namespace

MissedValues::MissedValues(const Reading& reading, const Headings& headings)
    : reading_(reading), headings_(headings) {
  if (const auto text = reading.patterns.find(reading.metric); text != reading.patterns.end())
    pattern_ = std::make_unique<RE2>(text->second, RE2::Quiet);
}

MissedValues::~MissedValues() = default;

void MissedValues::complete(const std::string& line, Findings& findings) {
  if (!pattern_ || line.size() > max_line_bytes) return;
  Mention place{.pair = {}, .line = line, .heading = headings_.text(), .title = headings_.title()};
  const bool is_matched = !findings.mentions.empty();
  // A loose pattern may have gone on to the next number in the line.
  if (auto missed = find(place, is_matched ? findings.mentions[0].pair.number_at : none)) {
    place.pair = *std::move(missed);
    findings.mentions.clear();
    if (std::isnan(place.pair.number.value)) {
      findings.gap = std::move(place);
      return;
    }
    findings.mentions.push_back(std::move(place));
    findings.note_counts(line);
  } else if (is_matched) {
    matched_ = findings.mentions[0];
    findings.follows_a_gap = std::ranges::any_of(std::exchange(early_, {}), [this](auto& each) {
      const std::optional<Pair> early = find(each, none);
      return early && std::isnan(early->number.value) &&
             (early->doubt.empty() || early->doubt.starts_with('-'));
    });
  } else if (!matched_) {
    if (early_.size() == max_early_lines) early_.pop_front();
    early_.push_back(std::move(place));
  }
}

std::optional<Pair> MissedValues::find(const Mention& place, std::size_t end) const {
  if (!matched_) return std::nullopt;
  const std::string_view label = word_before(matched_->line, matched_->pair.number_at);
  const bool is_in_a_table = number_at(label).has_value();
  int tried = 0;
  for (const std::size_t at : places_in(place.line)) {
    const std::string_view word = word_at(place.line, at);
    if (at + word.size() >= end || tried == max_places_tried) break;
    const bool has_the_label = !label.empty() && word_before(place.line, at) == label;
    const bool needs_no_label =
        is_not_finite(word) || (is_in_a_table && word.size() > 1 && is_a_blank(word));
    if (!has_the_label && (!needs_no_label || end != none)) continue;
    ++tried;
    std::optional<Pair> pair = value_at(place, at, *matched_);
    if (pair && (end == none || (std::isnan(pair->number.value) && pair->doubt.empty())) &&
        would_match(place, at, word.size()))
      return pair;
  }
  return std::nullopt;
}

bool MissedValues::would_match(Mention place, std::size_t at, std::size_t size) const {
  std::string line = place.line;
  if (size == 0 && at > 0 && line[at - 1] != ' ' &&
      matched_->line.substr(0, matched_->pair.number_at).ends_with(' '))
    line.insert(at++, " ");
  const std::string_view value = std::string_view(matched_->line).substr(matched_->pair.number_at);
  const bool is_later = names_a_later_count(place, *matched_);
  // A blank may stand for the number, or for its unit too.
  for (const std::size_t length :
       {value.find_first_not_of("+-.0123456789eE"), matched_->pair.number.size,
        value.find_first_of(separators, matched_->pair.number.size)}) {
    place.line = std::string(line).replace(at, size, value.substr(0, length));
    const std::optional<Pair> pair = captured(reading_.metric, *pattern_, place);
    if (!pair || pair->number_at != at) continue;
    const LineKind kind = kind_at(place.line, at);
    const LineKind source = kind_at(matched_->line, matched_->pair.number_at);
    return kind == source || (is_later && differs_by_a_remark(kind, source));
  }
  return false;
}

}  // namespace tuned::program
