#include "tune/program/output/scanner.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <cmath>

#include "runtime/base/text.hpp"

namespace tuned::program {
namespace {

constexpr std::size_t max_mentions_in_a_line = 16;
/// Each mention has a copy of its text, and a document may have thousands.
constexpr std::size_t max_document_bytes_kept = 30'000;

/// Those with that name; where there is none, those that have it as their inner name.
std::vector<Pair> pairs_named(const std::string& name, const Entry& entry, bool takes_inner_names) {
  const bool is_inner =
      takes_inner_names && std::ranges::find(entry.pairs, name, &Pair::name) == entry.pairs.end();
  std::vector<Pair> pairs;
  std::ranges::copy_if(entry.pairs, std::back_inserter(pairs), [&](const Pair& pair) {
    return is_inner ? pair.name.ends_with('/' + name) : pair.name == name;
  });
  pairs.resize(std::min(pairs.size(), max_mentions_in_a_line));
  return pairs;
}

std::optional<Number> count_in(const Entry& entry, const std::string& name,
                               const Document& document) {
  const std::vector<Pair> counts = pairs_named(name, entry, document.takes_inner_names);
  return counts.size() == 1 ? std::optional(counts[0].number) : std::nullopt;
}

/// Gives an entry's pair its place in the text, which has `flat` pairs when it is read as a line.
void locate(Pair& pair, const std::vector<Pair>& flat) {
  for (const Pair& found : flat) {
    const bool has_its_value = found.number.value == pair.number.value ||
                               (std::isnan(found.number.value) && std::isnan(pair.number.value));
    if (!has_its_value || !pair.name.ends_with(found.name)) continue;
    pair.name_at = found.name_at;
    pair.number_at = found.number_at;
  }
}

void add_section(Mention& mention, const std::string& name, const Headings& headings) {
  const std::string& section = headings.section();
  if (name.starts_with(section)) {
    mention.section = section;
  } else if (!names_a_split(mention.kind, name)) {
    const bool is_apart =
        headings.sets_counts_apart() || std::ranges::none_of(mention.kind, is_a_count);
    if (is_apart || headings.is_in_section()) mention.section = section;
    if (is_apart) mention.kind.insert(section);
  }
}

/// A row of a metrics file as a pattern sees it, such as `val epoch=3 loss=0.5`.
std::string line_of(const Entry& row, const Reading& reading) {
  std::string line = row.tags;
  for (const Pair& pair : row.pairs) {
    if (pair.name.ends_with(reading.metric) || is_a_count(pair.name))
      line += fmt::format("{}={} ", pair.name, pair.number.value);
  }
  return std::string(trimmed(line));
}

}  // namespace

void Findings::note_counts(std::string_view text) {
  epoch = epoch_in(text, "");
  if (!epoch) step = step_in(text);
}

Scanner::Scanner(const Reading& reading, const Headings& headings)
    : reading_(reading), headings_(headings) {
  for (const auto& [name, text] : reading_.patterns) {
    const RE2& expression = *(patterns_[name] = std::make_shared<RE2>(text, RE2::Quiet));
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

const RE2* Scanner::metric_pattern() const {
  return patterns_.contains(reading_.metric) ? patterns_.at(reading_.metric).get() : nullptr;
}

Mention Scanner::place_of(std::string line) const {
  return {
      .pair = {}, .line = std::move(line), .heading = headings_.text(), .title = headings_.title()};
}

bool Scanner::seeks_the_name() const {
  return !is_measured(reading_.metric) && !reading_.patterns.contains(reading_.metric);
}

Mention Scanner::mention_of(Pair pair, std::string line, LineKind kind,
                            std::optional<double> epoch) const {
  if (epoch && reading_.iteration.empty()) kind.insert("epoch");
  Mention mention{std::move(pair), std::move(line), std::move(kind), epoch, headings_.text()};
  mention.title = headings_.title();
  mention.subjects = headings_.subjects();
  return mention;
}

Findings Scanner::in_line(const std::string& line) const {
  Findings findings{pairs_in(line, reading_)};
  if (!seeks_the_name()) return findings;
  const std::string& section = headings_.section();
  std::vector<std::pair<Pair, bool>> found;  // Each with whether it is read.
  const auto is_named_by_its_section = [&](const Pair& pair) {
    return !section.empty() && section + pair.name == reading_.metric &&
           headings_.is_in_section() && !names_a_split(kind_of(line, pair, false), pair.name);
  };
  for (Pair& pair : findings.pairs) {
    if (is_named_by_its_section(pair)) pair.name = reading_.metric;
    if (pair.name != reading_.metric) continue;
    found.emplace_back(pair, true);
    if (const auto other = second_value_after(pair, line)) found.emplace_back(*other, false);
  }
  for (const Pair& pair : unsigned_pairs_in(line, reading_.metric)) found.emplace_back(pair, false);
  const bool is_a_gap = found.empty();
  if (is_a_gap) {
    std::optional<Pair> pair = pair_without_a_number(line, reading_.metric);
    if (!pair && !section.empty()) pair = pair_without_a_number(line, headings_.label());
    if (pair && is_named_by_its_section(*pair)) pair->name = reading_.metric;
    if (!pair || pair->name != reading_.metric) return findings;
    found.emplace_back(*pair, false);
  }
  found.resize(std::min(found.size(), max_mentions_in_a_line));

  findings.note_counts(line);
  const bool has_no_count = reading_.iteration.empty();
  const std::optional<double> epoch =
      has_no_count ? findings.epoch : epoch_in(line, reading_.iteration);
  const std::optional<double> round = epoch ? epoch : round_in(line);
  for (const auto& [pair, is_read] : found) {
    Mention mention = mention_of(pair, line, kind_of(line, pair, has_no_count), epoch);
    mention.is_read = is_read;
    mention.epoch = round;
    mention.subjects.merge(subjects_of(line, pair));
    if (!section.empty()) add_section(mention, pair.name, headings_);
    // So that two on one line are never one source.
    if (!findings.mentions.empty()) mention.kind.insert(std::to_string(findings.mentions.size()));
    findings.mentions.push_back(std::move(mention));
  }
  if (is_a_gap) findings.gap = std::exchange(findings.mentions, {}).front();
  return findings;
}

std::vector<Mention> Scanner::mentions_in(const Entry& entry, Document& document) const {
  std::vector<Pair> pairs = pairs_named(reading_.metric, entry, document.takes_inner_names);
  if (pairs.empty()) return {};
  const std::string text = document.text.substr(0, max_document_bytes_kept);
  if (!document.as_a_line)
    document.as_a_line.emplace(Findings{pairs_in(text, reading_)}).note_counts(text);
  const bool has_no_count = reading_.iteration.empty();
  const LineKind kind = kind_of(document.lead, entry, has_no_count);
  const auto count = count_in(entry, has_no_count ? "epoch" : reading_.iteration, document);
  std::vector<Mention> mentions;
  for (Pair& pair : pairs) {
    locate(pair, document.as_a_line->pairs);
    Mention& mention = mentions.emplace_back(
        mention_of(pair, text, kind, count ? std::optional(count->value) : std::nullopt));
    mention.is_an_entry = true;
    mention.subjects.merge(subjects_in(document.lead + ' ' + entry.tags));
    if (pair.name != reading_.metric) mention.kind.insert(pair.name);
  }
  return mentions;
}

Findings Scanner::in_entry(const Entry& entry, Document& document) const {
  Findings findings{entry.pairs};
  if (const std::string& name = reading_.iteration;
      !name.empty() && std::ranges::count(entry.pairs, name, &Pair::name) == 0) {
    if (const auto count = count_in(entry, name, document))
      findings.pairs.push_back({name, *count});
  }
  if (seeks_the_name()) findings.mentions = mentions_in(entry, document);
  if (seeks_the_name() && findings.mentions.empty() && !entry.unreadable.empty()) {
    Entry with_a_pair = entry;
    with_a_pair.pairs.push_back({reading_.metric, {}, entry.unreadable});
    findings.gap = mentions_in(with_a_pair, document).front();
  }
  if (findings.mentions.empty()) return findings;
  findings.epoch = document.as_a_line->epoch;
  findings.step = document.as_a_line->step;
  return findings;
}

void Scanner::apply_patterns(const std::string& line, Findings& findings) const {
  // A pattern for the metric is a sign that the output is not made of pairs.
  const bool keeps_pairs = !reading_.patterns.contains(reading_.metric);
  std::erase_if(findings.pairs, [&](const Pair& pair) {
    return reading_.patterns.contains(pair.name) ||
           !(keeps_pairs || pair.name == reading_.iteration);
  });
  for (const auto& [name, expression] : patterns_) {
    std::optional<Pair> pair = captured(name, *expression, place_of(line));
    if (!pair) continue;
    if (name == reading_.metric) {
      // The user has chosen the source, so all that the pattern matches is of one kind.
      findings.mentions.push_back({*pair, line});
      findings.note_counts(line);
    }
    findings.pairs.push_back(*std::move(pair));
  }
}

Findings Scanner::in_row(const Entry& row) const {
  Document document{line_of(row, reading_)};
  Findings findings = in_entry(row, document);
  const RE2* pattern = metric_pattern();
  const auto chosen = pattern != nullptr ? captured("", *pattern, document.text) : std::nullopt;
  if (!chosen) return findings;
  // The row's own pair, which has the unit and the digits that the file has.
  for (Mention& mention : mentions_in(row, document)) {
    if (mention.pair.number_at == chosen->number_at)
      findings.mentions.push_back({std::move(mention.pair), document.text});
  }
  return findings;
}

}  // namespace tuned::program
