#include "tune/program/output/reader.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <span>

#include "runtime/base/text.hpp"
#include "tune/program/output/parse_hints.hpp"
#include "tune/program/output/patterns.hpp"
#include "tune/program/output/text/units.hpp"

namespace tuned::program {
namespace {

constexpr std::size_t lines_quoted = 10;
/// A program that prints a new name on each line, such as `item17: 3`, must not fill the record.
constexpr std::size_t max_numbered_names = 1000;
constexpr std::size_t max_names = 10'000;
constexpr std::size_t max_early_blanks = 100;
constexpr std::size_t names_listed = 30;

void require_plain(const Pair& pair, std::string_view line) {
  if (pair.doubt.empty()) return;
  throw Error(ErrorCode::failed,
              fmt::format("the value of \"{}\" is no plain number. Print one, or say with `parse` "
                          "which part is meant: {}\n  {}",
                          pair.name, printable(pair.doubt), start_of(line)));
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
      headings_(reading_.metric),
      scanner_(reading_, headings_),
      missed_(scanner_),
      streams_{
          LineJoiner(reading_.iteration, [this](const auto& each) { read(each, Stream::out); }),
          LineJoiner(reading_.iteration, [this](const auto& each) { read(each, Stream::err); })},
      source_(reading_.metric, restored) {}

void Reader::add(Stream stream, std::string_view bytes, double now_s) {
  streams_.at(static_cast<std::size_t>(stream)).add(bytes, now_s);
}

void Reader::add(const Entry& entry, double now_s) {
  blanks_.on_entry(entry, reading_.metric, now_s);
  take(scanner_.in_row(entry), Stream::out, now_s);
}

void Reader::finish() {
  for (LineJoiner& stream : streams_) stream.finish();
}

void Reader::require_one_reading(bool is_cut_short) const {
  require_an_end(headings_.unended_so_far());
  source_.finish(is_cut_short);
  if (unreadable_ && !is_cut_short) require_plain(unreadable_->pair, unreadable_->line);
  folds_.finish(reading_.metric, source_.examples());
}

void Reader::conclude() {
  require_one_reading(false);
  folds_ = {};  // The program has ended by itself, so no further fold was to come.
  if (const std::optional<double> time_s = blanks_.diverged_at_s()) {
    pending_[reading_.metric] = NAN;
    rows_.push_back({std::exchange(pending_, {}), *time_s});
  }
}

void Reader::read(const Passage& passage, Stream stream) {
  for (const std::string& line : passage.lines) {
    if (trimmed(line).empty()) continue;
    if (last_lines_.size() == lines_quoted) last_lines_.pop_front();
    last_lines_.push_back(line.substr(0, max_quoted_bytes));
  }
  if (!reading_.metrics_file.empty()) return;
  // A bar below a new "Epoch 3/10" is another bar, even if it is drawn only once.
  const bool amends = passage.amends && !headings_.is_epoch_new();
  headings_.on_line(passage.lines.front(), passage.amends);
  require_an_end(headings_.unended());
  folds_.on_line(passage.lines.front());
  if (read_document(passage, stream)) return;
  for (const std::string& line : passage.lines) {
    Findings findings = scanner_.in_line(line);
    blanks_.on_pairs(findings.pairs, passage.time_s);
    apply_patterns(line, findings);
    if (stream == Stream::out && std::ranges::any_of(findings.mentions, ends_at_the_margin)) {
      throw Ambiguity(fmt::format(
          "\"{}\" ends a line that is as wide as the terminal, {} columns, so digits may be "
          "missing. Let the command print it earlier, or write it to a `metrics_file`.",
          printable(reading_.metric), terminal_columns));
    }
    const std::size_t before = rows_.size();
    take(std::move(findings), stream, passage.time_s);
    if (rows_.size() > before) {
      rows_.back().amends = amends && has_bar_given_a_row_;
      rows_.back().span_s = passage.span_s;
    }
    if (passage.is_a_bar) has_bar_given_a_row_ = rows_.size() > before;
  }
}

void Reader::apply_patterns(const std::string& line, Findings& findings) {
  scanner_.apply_patterns(line, findings);
  missed_.complete(line, findings);
  for (const std::string& text : findings.earlier_gaps) {
    ++early_blanks_[{}];
    skips_text_ = skips_text_ || !text.empty();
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
  Document document{text, text.substr(0, *start)};
  // On a line of JSON Lines, each name is known in full.
  document.takes_inner_names = passage.lines.size() > 1 || !trimmed(document.lead).empty() ||
                               text.find('"') == std::string::npos;
  Findings in_lead = scanner_.in_line(document.lead);
  if (reading_.patterns.contains(reading_.metric) || !in_lead.mentions.empty()) {
    const auto matches = [this](const std::string& line) {
      Findings findings = scanner_.in_line(line);
      apply_patterns(line, findings);
      return !findings.mentions.empty() ||
             (findings.gap && reading_.patterns.contains(reading_.metric));
    };
    if (std::ranges::any_of(passage.lines, matches)) return false;
  }
  keep(std::move(in_lead.pairs), false);
  for (const Entry& entry : *entries) {
    Findings findings = scanner_.in_entry(entry, document);
    blanks_.on_entry(entry, reading_.metric, passage.time_s);
    if (&entry == &entries->back()) scanner_.apply_patterns(text, findings);
    take(std::move(findings), stream, passage.time_s);
  }
  return true;
}

void Reader::take(Findings findings, Stream stream, double time_s) {
  const std::string& metric = reading_.metric;
  std::optional<double> value;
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
          start_of(mention.line)));
    }
    mention.stream = static_cast<int>(stream);
    const double given = number.value;
    mention.is_headed = headings_.is_epoch_new();
    mention.heading_epoch = headings_.epoch().value_or(0);
    if (source_.add(std::move(mention))) value = given;
  }
  if (source_.has_a_rival()) require_an_end(headings_.unended_so_far());
  if (findings.gap) {
    findings.gap->stream = static_cast<int>(stream);
    take_gap(*std::move(findings.gap), time_s);
  }
  for (const Pair& pair : findings.pairs) {
    if (pair.name == reading_.iteration)
      require_plain(pair, last_lines_.empty() ? "" : last_lines_.back());
  }
  keep(std::move(findings.pairs), !findings.mentions.empty());
  if (!findings.mentions.empty()) ++lines_with_the_metric_;
  if (!value) return;
  pending_[metric] = *value;
  if (const auto epoch = findings.epoch ? findings.epoch : headings_.epoch()) {
    pending_.emplace("epoch", *epoch);
  } else if (findings.step) {
    pending_.emplace("step", *findings.step);
  }
  const Mention& newest = source_.newest().value();
  const bool is_of_a_section = !newest.section.empty() && (newest.kind.contains(newest.section) ||
                                                           metric.starts_with(newest.section));
  headings_.on_row(is_of_a_section || has_a_pattern_for_headings());
  // With a pattern, the user has said which lines are iterations.
  if (!reading_.patterns.contains(metric)) folds_.on_row(newest, pending_, reading_.iteration);
  settle_gaps(newest);
  Row row{std::exchange(pending_, {}), time_s};
  // Further folds are not iterations, so that no limit ends the program before it prints the mean.
  if (!folds_.awaits_their_mean()) rows_.push_back(std::move(row));
}

void Reader::take_gap(Mention gap, double time_s) {
  const bool is_blank = is_a_blank(gap.pair.doubt);
  const std::optional<Mention>& newest = source_.newest();
  if (!newest && is_blank && early_blanks_.size() < max_early_blanks) ++early_blanks_[gap.kind];
  if (!newest || !source_.owns(gap)) return;
  const bool has_a_pattern = reading_.patterns.contains(reading_.metric);
  const auto epoch_of = [&](const Mention& each) {
    return has_a_pattern ? epoch_in(each.line, reading_.iteration) : each.epoch;
  };
  const bool is_later =
      !epoch_of(gap) || epoch_of(gap) != epoch_of(*newest) || names_a_later_count(gap, *newest);
  if (is_blank || has_a_pattern) blanks_.on_blank(is_later, time_s);
  if (!is_blank && is_later && !unreadable_ && !skips_text_) unreadable_ = std::move(gap);
}

/// Resolves the earlier lines that lacked a number, now that a row has come.
void Reader::settle_gaps(const Mention& newest) {
  blanks_.on_row(pending_, std::exchange(early_blanks_, {})[newest.kind]);
  // A gap is no error if its epoch got a value after all, as where "computing" came first.
  const std::optional<Mention> gap = std::exchange(unreadable_, {});
  if (gap && gap->epoch != newest.epoch) require_plain(gap->pair, gap->line);
  // A pattern is the user's way to pass over such lines between two values.
  if (gap && reading_.patterns.contains(reading_.metric)) skips_text_ = true;
}

bool Reader::has_a_pattern_for_headings() const {
  const auto pattern = reading_.patterns.find(reading_.metric);
  return pattern != reading_.patterns.end() && pattern->second.find(R"(\n)") != std::string::npos;
}

/// Below a heading "Test:", some lines may be those of the training that went on.
void Reader::require_an_end(const std::optional<Headings::Unended>& section) const {
  if (!section) return;
  bool matters = false;
  if (has_a_pattern_for_headings()) {
    matters = (section->is_all_read || section->is_none_read) &&
              !says_where_a_section_ends(reading_.patterns.at(reading_.metric));
  } else if (headings_.label() != reading_.metric) {  // It is named by its section.
    matters = section->is_all_read;
  } else if (section->is_about_the_metric) {
    matters = section->is_all_read || (section->has_lines_outside && source_.has_a_rival());
  }
  if (matters) throw Ambiguity(unended_section(*section, headings_.label()));
}

void Reader::keep(std::vector<Pair> pairs, bool is_beside_the_metric) {
  std::map<std::string, int> counts;
  for (const Pair& pair : pairs) ++counts[pair.name];
  for (Pair& pair : pairs) {
    if (pair.name == reading_.metric && !is_measured(pair.name)) continue;
    if (!names_.contains(pair.name) && pair.name != reading_.iteration) {
      if (names_.size() >= (is_beside_the_metric ? 2 : 1) * max_names) continue;
      const std::string family = without_digits(pair.name);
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
  if (const std::string line = source_.selector_of_unread(); !line.empty())
    return printable(
        fmt::format("{} To read the number that follows that name, write {}", never, line));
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

}  // namespace tuned::program
