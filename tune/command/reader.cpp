#include "tune/command/reader.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <cmath>
#include <span>

#include "tune/command/selector.hpp"
#include "tune/command/units.hpp"
#include "tune/space/text.hpp"

namespace tuned::command {
namespace {

using tune::detail::printable;

constexpr std::size_t lines_quoted = 10;
constexpr std::size_t max_quoted_bytes = 300;
/// A program that prints a new name on each line, such as `item17: 3`, must not fill the record.
constexpr std::size_t max_numbered_names = 1000;
constexpr std::size_t max_names = 10'000;
constexpr std::size_t max_mentions_in_a_line = 16;
constexpr std::size_t names_listed = 30;

std::string excerpt(std::string_view line) { return printable(line.substr(0, max_quoted_bytes)); }

void require_plain(const Pair& pair, std::string_view line) {
  if (pair.doubt.empty()) return;
  throw Error(ErrorCode::failed,
              fmt::format("the value of \"{}\" is no plain number. Print one, or say with `parse` "
                          "which part is meant: {}\n  {}",
                          pair.name, printable(pair.doubt), excerpt(line)));
}

/// The epoch or step that a line names in words, and not as a pair.
tune::Metrics counts_in(const Mention& mention, std::optional<double> heading) {
  const std::optional<double> epoch = epoch_in(mention.line, "");
  tune::Metrics counts;
  if (epoch || heading) counts["epoch"] = epoch ? *epoch : *heading;
  if (const auto step = step_in(mention.line); step && counts.empty()) counts["step"] = *step;
  return counts;
}

/// Whether a program that fits its line to the terminal may have cut the number short.
bool ends_at_the_margin(const Mention& mention) {
  const auto columns = static_cast<std::size_t>(std::ranges::count_if(
      mention.line, [](char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80; }));
  return (columns == terminal_columns || columns + 1 == terminal_columns) &&
         mention.pair.number_at + mention.pair.number.size == mention.line.size();
}

}  // namespace

Reader::Reader(Reading reading, FirstUnit first_unit, std::optional<double> restored)
    : reading_(std::move(reading)),
      first_unit_(std::move(first_unit)),
      streams_{
          LineJoiner(reading_.iteration, [this](const auto& each) { read(each, Stream::out); }),
          LineJoiner(reading_.iteration, [this](const auto& each) { read(each, Stream::err); })},
      source_(reading_.metric, restored) {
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

void Reader::add(Stream stream, std::string_view bytes, double now_s) {
  streams_.at(static_cast<std::size_t>(stream)).add(bytes, now_s);
}

void Reader::add(const Entry& entry, double now_s) {
  std::string text = entry.tags;
  for (const Pair& pair : entry.pairs) {
    if (pair.name.ends_with(reading_.metric) || is_a_count(pair.name))
      text += fmt::format("{}={} ", pair.name, pair.number.value);
  }
  Findings findings = in_entry(entry, "", text, true);
  for (Mention& mention : findings.mentions)
    mention.pair.number_at = 0;  // No pattern reads a file.
  note_blank(entry, now_s);
  take(std::move(findings), Stream::out, now_s);
}

void Reader::finish() {
  for (LineJoiner& stream : streams_) stream.finish();
}

void Reader::conclude() {
  source_.finish();
  // JavaScript and pandas write NaN as a blank, so the run has diverged.
  if (!blank_at_s_ || skips_epochs_ || row_count_ < 2) return;
  pending_[reading_.metric] = NAN;
  rows_.push_back({std::exchange(pending_, {}), *blank_at_s_});
}

void Reader::note_blank(const Entry& entry, double time_s) {
  if (std::ranges::count(entry.blanks, reading_.metric) == 0) return;
  const auto epoch = std::ranges::find(entry.pairs, "epoch", &Pair::name);
  if (epoch != entry.pairs.end() && epoch->number.value > row_epoch_) {
    blank_at_s_ = time_s;
  } else {
    skips_epochs_ = true;
  }
}

void Reader::read(const Passage& passage, Stream stream) {
  for (const std::string& line : passage.lines) {
    if (trimmed(line).empty()) continue;
    if (last_lines_.size() == lines_quoted) last_lines_.pop_front();
    last_lines_.push_back(line.substr(0, max_quoted_bytes));
  }
  if (!reading_.metrics_file.empty() || read_document(passage, stream)) return;
  for (const std::string& line : passage.lines) {
    if (const auto epoch = epoch_heading(line)) heading_ = {epoch, true};
    if (const std::string split = split_heading(line); !split.empty()) section_ = split + '/';
    Findings findings = in_line(line);
    apply_patterns(line, findings);
    if (passage.amends) heading_.is_new = true;
    if (stream == Stream::out && std::ranges::any_of(findings.mentions, ends_at_the_margin)) {
      throw Ambiguity(fmt::format(
          "\"{}\" ends a line that is as wide as the terminal, {} columns, so digits may be "
          "missing. Let the command print it earlier, or write it to a `metrics_file`.",
          printable(reading_.metric), terminal_columns));
    }
    const std::size_t before = rows_.size();
    take(std::move(findings), stream, passage.time_s);
    if (rows_.size() > before) {
      rows_.back().amends = passage.amends && has_bar_given_a_row_;
      rows_.back().span_s = passage.span_s;
    }
    if (passage.is_a_bar) has_bar_given_a_row_ = rows_.size() > before;
  }
}

bool Reader::read_document(const Passage& passage, Stream stream) {
  const std::optional<std::size_t> start = document_start(passage.lines.front());
  if (!start) return false;
  std::string text = passage.lines.front();
  for (const std::string& line : std::span(passage.lines).subspan(1))
    text.append(" ").append(trimmed(line));
  const auto entries =
      entries_of(std::string_view(text).substr(*start), reading_, Lists::of_output);
  if (!entries) return false;
  const std::string lead = text.substr(0, *start);
  // On a line of JSON Lines, each name is known in full.
  const bool takes_inner_names =
      passage.lines.size() > 1 || !trimmed(lead).empty() || text.find('"') == std::string::npos;
  if (reading_.patterns.contains(reading_.metric) || !in_line(lead).mentions.empty()) {
    const auto matches = [this](const std::string& line) {
      Findings findings = in_line(line);
      apply_patterns(line, findings);
      return !findings.mentions.empty();
    };
    if (std::ranges::any_of(passage.lines, matches)) return false;
  }
  keep(in_line(lead).pairs, false);
  for (const Entry& entry : *entries) {
    Findings findings = in_entry(entry, lead, text, takes_inner_names);
    note_blank(entry, passage.time_s);
    if (&entry == &entries->back()) apply_patterns(text, findings);
    take(std::move(findings), stream, passage.time_s);
  }
  return true;
}

Reader::Findings Reader::in_line(const std::string& line) const {
  Findings findings{pairs_in(line, reading_)};
  if (is_measured(reading_.metric) || reading_.patterns.contains(reading_.metric)) return findings;
  const auto mention = [&](const Pair& pair, bool is_read) {
    if (findings.mentions.size() == max_mentions_in_a_line) return;
    Mention added{.pair = pair, .line = line, .is_read = is_read};
    added.kind = kind_of(line, pair, reading_.iteration.empty());
    added.epoch = epoch_in(line, reading_.iteration);
    if (added.epoch && reading_.iteration.empty()) added.kind.insert("epoch");
    if (added.kind.empty() && !section_.empty() && !pair.name.starts_with(section_)) {
      added.kind.insert(section_);
      added.section = section_;
    }
    if (!added.epoch) added.epoch = round_in(line);
    // So that two on one line are never one source.
    if (!findings.mentions.empty()) added.kind.insert(std::to_string(findings.mentions.size()));
    findings.mentions.push_back(std::move(added));
  };
  for (Pair& pair : findings.pairs) {
    if (!section_.empty() && section_ + pair.name == reading_.metric) pair.name = reading_.metric;
    if (pair.name != reading_.metric) continue;
    mention(pair, true);
    if (const auto other = second_value_after(pair, line)) mention(*other, false);
  }
  for (const Pair& pair : unsigned_pairs_in(line, reading_.metric)) mention(pair, false);
  return findings;
}

Reader::Findings Reader::in_entry(const Entry& entry, std::string_view lead,
                                  const std::string& text, bool takes_inner_names) const {
  Findings findings{entry.pairs};
  const auto named = [&](const std::string& name) {
    const bool is_inner =
        takes_inner_names && std::ranges::find(entry.pairs, name, &Pair::name) == entry.pairs.end();
    std::vector<Pair> pairs;
    std::ranges::copy_if(entry.pairs, std::back_inserter(pairs), [&](const Pair& pair) {
      return is_inner ? pair.name.ends_with('/' + name) : pair.name == name;
    });
    pairs.resize(std::min(pairs.size(), max_mentions_in_a_line));
    return pairs;
  };
  const std::vector<Pair> counts = named(reading_.iteration.empty() ? "epoch" : reading_.iteration);
  if (counts.size() == 1 && counts[0].name != reading_.iteration && !reading_.iteration.empty())
    findings.pairs.push_back({reading_.iteration, counts[0].number});
  if (is_measured(reading_.metric) || reading_.patterns.contains(reading_.metric)) return findings;
  for (Pair& pair : named(reading_.metric)) {
    Mention mention{pair, text.substr(0, 100 * max_quoted_bytes),
                    kind_of(lead, entry, reading_.iteration.empty())};
    if (pair.name != reading_.metric) mention.kind.insert(pair.name);
    if (counts.size() == 1) mention.epoch = counts[0].number.value;
    if (mention.epoch && reading_.iteration.empty()) mention.kind.insert("epoch");
    // Its place in the text, for a message.
    for (const Pair& flat : pairs_in(mention.line, reading_)) {
      if (!pair.name.ends_with(flat.name) || flat.number.value != pair.number.value) continue;
      mention.pair.name_at = flat.name_at;
      mention.pair.number_at = flat.number_at;
    }
    findings.mentions.push_back(std::move(mention));
  }
  return findings;
}

void Reader::apply_patterns(const std::string& line, Findings& findings) const {
  // A pattern for the metric is a sign that the output is not made of pairs.
  const bool keeps_pairs = !reading_.patterns.contains(reading_.metric);
  std::erase_if(findings.pairs, [&](const Pair& pair) {
    return reading_.patterns.contains(pair.name) ||
           !(keeps_pairs || pair.name == reading_.iteration);
  });
  for (const auto& [name, expression] : patterns_) {
    std::optional<Pair> pair = captured(name, *expression, line);
    // The user has chosen the source, so all that the pattern matches is of one kind.
    if (pair && name == reading_.metric) findings.mentions.push_back({*pair, line});
    if (pair) findings.pairs.push_back(*std::move(pair));
  }
}

void Reader::take(Findings findings, Stream stream, double time_s) {
  const std::string& metric = reading_.metric;
  std::optional<double> value;
  tune::Metrics counts;
  for (Mention& mention : findings.mentions) {
    Number& number = mention.pair.number;
    if (!mention.is_read) {
      if (units_.contains(metric) && !number.unit.empty()) std::ignore = convert(metric, number);
    } else if (require_plain(mention.pair, mention.line); !convert(metric, number)) {
      throw Ambiguity(fmt::format(
          "\"{}\" was first given {}, and cannot be compared with its value in\n    {}\nLet the "
          "command print one kind of unit, choose its lines with `parse`, or start anew "
          "under another name.",
          printable(metric),
          units_[metric].empty() ? "without a unit" : "in " + printable(units_[metric]),
          excerpt(mention.line)));
    }
    mention.stream = static_cast<int>(stream);
    const double given = number.value;
    mention.is_headed = heading_.is_new;
    const tune::Metrics named = counts_in(mention, heading_.epoch);
    if (!source_.add(std::move(mention))) continue;
    value = given;
    counts = named;
  }
  for (const Pair& pair : findings.pairs) {
    if (pair.name == reading_.iteration)
      require_plain(pair, last_lines_.empty() ? "" : last_lines_.back());
  }
  keep(std::move(findings.pairs), !findings.mentions.empty());
  if (!findings.mentions.empty()) ++lines_with_the_metric_;
  if (!value) return;
  pending_[metric] = *value;
  pending_.merge(counts);
  heading_.is_new = false;
  skips_epochs_ = std::exchange(blank_at_s_, {}) || skips_epochs_;
  row_epoch_ = pending_.contains("epoch") ? pending_["epoch"] : HUGE_VAL;
  ++row_count_;
  rows_.push_back({std::exchange(pending_, {}), time_s});
}

void Reader::keep(std::vector<Pair> pairs, bool is_beside_the_metric) {
  std::map<std::string, int> counts;
  for (const Pair& pair : pairs) ++counts[pair.name];
  for (Pair& pair : pairs) {
    if (pair.name == reading_.metric && !is_measured(pair.name)) continue;
    if (!names_.contains(pair.name) && pair.name != reading_.iteration) {
      if (names_.size() >= (is_beside_the_metric ? 2 : 1) * max_names) continue;
      const std::string family = tune::detail::without_digits(pair.name);
      if (families_[family] == max_numbered_names) continue;
      ++families_[family];
      names_.insert(pair.name);
    }
    const bool is_usable = counts[pair.name] == 1 && pair.doubt.empty() &&
                           (pair.number.unit.empty() || convert(pair.name, pair.number));
    if (is_usable) pending_[pair.name] = pair.number.value;
  }
}

bool Reader::convert(const std::string& name, Number& number) {
  if (number.unit.empty() && (number.value == 0 || !std::isfinite(number.value))) return true;
  auto unit = units_.find(name);
  if (unit == units_.end())
    unit = units_.emplace(name, first_unit_ ? first_unit_(name, number.unit) : number.unit).first;
  const std::optional<double> value = converted(number.value, number.unit, unit->second);
  if (!value) return false;
  if (number.value != 0) number.rounding *= std::abs(*value / number.value);
  number.value = *value;
  number.unit = unit->second;
  return true;
}

std::string Reader::lack() const {
  if (std::ranges::any_of(streams_, &LineJoiner::has_cut_a_line)) {
    return fmt::format(
        "\"{}\" was not found, but only the first {} MiB of a longer line were searched. Print it "
        "on a line of its own, or raise {}.",
        reading_.metric, runtime::value_of(line_mib_limit), line_mib_limit.variable);
  }
  if (reading_.patterns.contains(reading_.metric)) {
    return fmt::format("no line matched the pattern for \"{}\". Check it in `parse`.",
                       reading_.metric);
  }
  const bool is_a_file = !reading_.metrics_file.empty();
  const std::string never = is_a_file
                                ? fmt::format("the command wrote no \"{}\" to {}.", reading_.metric,
                                              reading_.metrics_file)
                                : fmt::format("the command never printed \"{}\".", reading_.metric);
  if (const Mention* unread = source_.unread()) {
    return printable(fmt::format("{} To read the number that follows that name, write {}", never,
                                 selector(reading_.metric, *unread, {unread->pair})));
  }
  if (names_.empty()) {
    return printable(is_a_file ? never + " Check `metrics_file`."
                               : fmt::format("{} Let it print a line such as {}=0.5, or say with "
                                             "`parse` where the number is.",
                                             never, reading_.metric));
  }
  const auto end =
      std::next(names_.begin(), static_cast<std::ptrdiff_t>(std::min(names_.size(), names_listed)));
  return printable(
      fmt::format("{} It {}: {}{}. Set metric to one of these{}.", never,
                  is_a_file ? "wrote" : "printed", fmt::join(names_.begin(), end, ", "),
                  end == names_.end() ? "" : ", ...", is_a_file ? "" : ", or use `parse`"));
}

std::string Reader::tail() const {
  std::string text = last_lines_.empty() ? "" : "\nThe end of its output:";
  for (const std::string& line : last_lines_) text += "\n  " + printable(line);
  return text;
}

}  // namespace tuned::command
