#include "tune/program/output/missed_values.hpp"

#include <re2/re2.h>

#include <cmath>

#include "tune/program/output/text/pieces.hpp"

namespace tuned::program {
namespace {

constexpr std::size_t max_searched_bytes = 30'000;
constexpr std::size_t max_early_lines = 1000;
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
  return sign != npos && (line[sign] == ':' || line[sign] == '=');
}

/// The offsets at which a word starts, or at which nothing follows a sign.
std::vector<std::size_t> places_in(std::string_view line) {
  std::vector<std::size_t> places;
  for (std::size_t at = 0; at <= line.size(); ++at) {
    static const RE2 next_pair(R"(= +[A-Za-z]\w*=)", RE2::Latin1);
    re2::StringPiece sign = as_piece(line.substr(at > 0 ? at - 1 : 0));
    const bool is_an_end = at == line.size() || line[at] == ',' || line[at] == '|' ||
                           (as_view(sign).starts_with("= ") && RE2::Consume(&sign, next_pair));
    if (is_an_end ? follows_a_sign(line, at)
                  : separators.find(line[at]) == npos &&
                        (at == 0 || separators.find(line[at - 1]) != npos)) {
      places.push_back(at);
    }
  }
  return places;
}

bool is_not_finite(std::string_view word) {
  static const RE2 pattern(R"((?i)[-+]?(?:nan[qs]?|inf|infinity)|\*{3,})", RE2::Latin1);
  return RE2::FullMatch(as_piece(word), pattern);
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

std::string_view label_of_value(const Mention& mention) {
  return word_before(mention.line, mention.pair.number_at);
}

LineKind kind_at(const Mention& mention) {
  const std::size_t at = mention.pair.number_at;
  LineKind kind = kind_of(mention.line, Pair{.name = "", .name_at = at, .number_at = at}, true);
  if (epoch_in(mention.line, "")) kind.insert("epoch");
  return kind;
}

}  // namespace

void MissedValues::complete(const std::string& line, Findings& findings) {
  if (!pattern_ || line.size() > max_searched_bytes) return;
  Mention place = scanner_.place_of(line);
  const bool is_matched = !findings.mentions.empty();
  if (auto missed = is_matched ? find_before(place, findings.mentions[0].pair) : find(place)) {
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
    for (const Mention& each : std::exchange(early_, {})) {
      const std::optional<Pair> gap = find(each);
      if (gap && std::isnan(gap->number.value) && (gap->doubt.empty() || gap->doubt[0] == '-'))
        findings.earlier_gaps.push_back(gap->doubt);
    }
  } else if (!matched_) {
    if (early_.size() == max_early_lines) early_.pop_front();
    early_.push_back(std::move(place));
  }
}

std::optional<Pair> MissedValues::find(const Mention& place) const {
  if (!matched_) return std::nullopt;
  const std::string_view label = label_of_value(*matched_);
  const bool is_in_a_table = number_at(label).has_value();
  int tried = 0;
  for (const std::size_t at : places_in(place.line)) {
    const std::string_view word = word_at(place.line, at);
    const bool has_the_label = !label.empty() && word_before(place.line, at) == label;
    const bool needs_no_label =
        is_not_finite(word) || (is_in_a_table && word.size() > 1 && is_a_blank(word));
    if (!has_the_label && !needs_no_label) continue;
    if (++tried > max_places_tried) break;
    std::optional<Pair> pair = value_at(place, at, *matched_);
    const auto whole =
        pair ? filled(place, at, std::string_view(matched_->line).substr(matched_->pair.number_at))
             : std::nullopt;
    if (!whole) continue;
    const LineKind kind = kind_at(*whole);
    const LineKind source = kind_at(*matched_);
    if (kind == source ||
        (names_a_later_count(place, *matched_) && differs_by_a_remark(kind, source)))
      return pair;
  }
  return std::nullopt;
}

std::optional<Pair> MissedValues::find_before(const Mention& place, const Pair& taken) const {
  const std::string_view line = place.line;
  const bool is_a_number = taken.doubt.empty();
  const std::size_t end = is_a_number ? taken.number_at : line.size() + 1;
  const std::string_view own_label = word_before(line, end);
  re2::StringPiece match = as_piece(line);  // All of it, where the pattern also needs the heading.
  if (!pattern_->Match(as_piece(line), 0, line.size(), RE2::UNANCHORED, &match, 1))
    match = as_piece(line);
  const std::string_view value = is_a_number ? line.substr(end) : "1.0";
  int tried = 0;
  for (const std::size_t at : places_in(line.substr(0, end))) {
    const std::string_view word = word_at(line, at);
    const std::string_view label = word_before(line, at);
    if (at >= end) break;
    const bool has_the_label = !label.empty() && matched_ && label == label_of_value(*matched_);
    const bool is_reached =
        line.data() + at >= match.data() || has_the_label || label == taken.name;
    const bool is_signed = follows_a_sign(line, at);
    // A dash or nothing is a value only after a sign, and before another pair.
    const bool ends_a_pair = is_signed && (!is_a_number || own_label.data() > word.data());
    const bool is_blank =
        is_not_finite(word) || (is_a_blank(word) && (word.size() > 1 || ends_a_pair));
    const bool is_text = is_a_number && has_the_label && own_label != label && !number_at(word) &&
                         (ends_a_pair || (is_signed && follows_a_sign(line, end)));
    // As in `loss (reduction=none): 0.5`.
    if (!is_reached || !(is_blank || is_text) || line.substr(at + word.size()).starts_with("):"))
      continue;
    if (++tried > max_places_tried) break;
    if (filled(place, at, value) || filled(place, at, "1.0", " "))  // `\S+` would take a comma too.
      return Pair{taken.name, {NAN}, is_blank ? "" : std::string(word), at, at};
  }
  return std::nullopt;
}

std::optional<Mention> MissedValues::filled(Mention place, std::size_t at, std::string_view value,
                                            const char* end) const {
  std::string line = place.line;
  const std::size_t size = word_at(line, at).size();
  if (size == 0 && at > 0 && line[at - 1] != ' ' && matched_ &&
      matched_->line.substr(0, matched_->pair.number_at).ends_with(' '))
    line.insert(at++, " ");
  const std::size_t with_unit = number_at(value).value_or(Number{}).size;
  // A blank may stand for the number, or for its unit too.
  for (const std::size_t length : {value.find_first_not_of("+-.0123456789eE"), with_unit,
                                   value.find_first_of(separators, with_unit)}) {
    place.line = std::string(line).replace(at, size, std::string(value.substr(0, length)) + end);
    place.pair.number_at = at;
    const std::optional<Pair> pair = captured("", *pattern_, place);
    if (pair && pair->number_at == at) return place;
  }
  return std::nullopt;
}

}  // namespace tuned::program
