#include "tune/program/output/text/line_kind.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <cctype>

#include "tune/program/output/text/pieces.hpp"
#include "tune/program/output/text/subjects.hpp"
#include "tune/program/output/text/units.hpp"

namespace tuned::program {
namespace {

/// Beyond this, the start of a line is enough to tell its kind.
constexpr std::size_t max_lead_bytes = 2000;

const std::string splits = "train|training|val|valid|validation|test|testing|eval|evaluation|dev";
const std::string steps = "(?:global_)?step|batch|iter|iteration|it";

bool is_a_split(const std::string& word) {
  static const RE2 pattern("(?i)" + splits);
  return RE2::FullMatch(word, pattern);
}

/// Marks a split that only a file's name has. A logger's name looks alike, so a heading still
/// counts.
constexpr std::string_view file_mark = "file ";

/// As in `data/valid.csv` or `train2017`.
void add_splits_of_a_file(std::string word, LineKind& kind) {
  static const RE2 file(R"(.*(?:\.[a-z]|/).*|[a-z]+\d+)", RE2::Latin1);
  static const RE2 letters("([a-z]+)", RE2::Latin1);
  static const RE2 split("(" + splits + "|holdout|heldout)(?:set|data)?", RE2::Latin1);
  boost::to_lower(word);
  if (!RE2::FullMatch(word, file)) return;
  std::string part;
  for (re2::StringPiece rest = word; RE2::FindAndConsume(&rest, letters, &part);) {
    if (RE2::FullMatch(part, split)) kind.insert(std::string(file_mark) + part);
  }
}

bool is_a_step(std::string_view word) {
  static const RE2 pattern("(?i)" + steps);
  return RE2::FullMatch(as_piece(word), pattern);
}

/// Dates, log levels, file names, and numbers with whatever clings to them.
bool varies(const std::string& word) {
  static const RE2 pattern(
      R"(.*[\d.].*|nan|inf|none|[ap]m|debug|info|warn(?:ing)?|mon|tue|wed|thu|fri|sat|sun|)"
      R"((?:mon|tues|wednes|thurs|fri|satur|sun)day|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)",
      RE2::Latin1);
  return RE2::FullMatch(word, pattern) || with_unit(1, ' ' + word);
}

void add_words(std::string_view lead, bool counts_steps, LineKind& kind) {
  // Bytes from 0xe2 on start the symbols that bars and spinners are drawn with, and 0xf0 an emoji.
  static const RE2 token(
      R"((?s)(?:\xe2..|\xf0...|[^\w\x80-\xff])*([\w\x80-\xe1\xe3-\xef](?:[-./@]?[\w\x80-\xe1\xe3-\xef])*))"
      R"((["']?\s*[:=]\s*["']?(?:[-+]?\.?\d|(?i:nan|inf|none|null|n/a)\b))?)",
      RE2::Latin1);
  // Here a number is a part of the label, as in "top-5 accuracy".
  static const RE2 numbered(
      R"((?i)\b((?:top|class|layer|task|rank|gpu|head)[-_ ]?\d+|[fl]\d|p\d[\d.]*|\d+th(?: percentile)?)\W*$)");
  lead = lead.substr(0, max_lead_bytes);
  re2::StringPiece rest = as_piece(lead);
  std::string word;
  std::string value;
  while (RE2::Consume(&rest, token, &word, &value)) {
    boost::to_lower(word);
    if (!value.empty()) {  // A pair, which some lines of a kind may lack.
      rest = {rest.data() - 1, rest.size() + 1};
      if (std::isdigit(static_cast<unsigned char>(rest[0])) == 0) rest.remove_prefix(1);
      if (!is_a_split(word) && !is_a_step(word)) continue;
    }
    if (is_a_step(word) ? counts_steps : !varies(word)) {
      kind.insert(word);
    } else {
      add_splits_of_a_file(word, kind);
    }
  }
  if (RE2::PartialMatch(as_piece(lead), numbered, &word)) kind.insert(word);
}

}  // namespace

LineKind kind_of(std::string_view line, const Pair& pair, bool counts_steps) {
  static const RE2 split_after(R"((?i)(?:[=:(\[]\s*["']?|\bon\s+(?:the\s+)?)()" + splits +
                                   R"()(?:\s+(?:set|data)\b|\s*(?:$|["')\],;|])|\s+\w+=))",
                               RE2::Latin1);
  const std::string_view lead = line.substr(0, pair.name_at);
  const std::string_view tail = line.substr(pair.number_at, max_lead_bytes);
  LineKind kind;
  add_words(lead, counts_steps, kind);
  // All that tells Keras's bar for `fit` from that for `evaluate` is its number of batches.
  static const RE2 total(R"(^\s*\d+(/\d+) .*/step)", RE2::Latin1);
  if (std::string batches; RE2::PartialMatch(as_piece(lead), total, &batches)) kind.insert(batches);
  // Such as `val_acc: 0.9 loss: 0.3`, `test.csv loss: 0.3`, `[rank1] ...` and `0.3 (EMA)`.
  static const RE2 subject(
      R"((?i)^\W*(?:epoch\W*\d+\W*)?(?:((?:)" + splits + R"()[_./])|(rank ?\d+)))", RE2::Latin1);
  static const RE2 variant(
      R"((?i)^[^:=]*\([^():=]*\b(ema|swa|baseline|including|excluding|across)\b)", RE2::Latin1);
  std::array<std::string, 3> words;
  RE2::PartialMatch(as_piece(lead), subject, words.data(), &words[1]);
  RE2::PartialMatch(as_piece(tail), variant, &words[2]);
  for (const std::string& word : words) {
    if (!word.empty()) kind.insert(word);
  }
  std::string split;
  if (RE2::PartialMatch(as_piece(tail), split_after, &split)) add_words(split, false, kind);
  static const RE2 file_after(file_after_a_value, RE2::Latin1);
  if (RE2::PartialMatch(as_piece(tail), file_after, &split)) add_splits_of_a_file(split, kind);
  return kind;
}

LineKind kind_of(std::string_view lead, const Entry& entry, bool counts_steps) {
  LineKind kind;
  add_words(lead, counts_steps, kind);
  add_words(entry.tags, false, kind);
  for (const Pair& other : entry.pairs) {
    if (counts_steps && is_a_step(other.name)) kind.insert(other.name);
  }
  return kind;
}

bool only_adds_a_remark(const LineKind& more, const LineKind& fewer) {
  return std::ranges::includes(more, fewer) && std::ranges::none_of(more, [&](const auto& word) {
           return !fewer.contains(word) &&
                  (is_a_split(word) || is_a_step(word) || word.starts_with(file_mark));
         });
}

bool differs_by_a_remark(const LineKind& kind, const LineKind& source) {
  return !looks_back(kind) &&
         (only_adds_a_remark(kind, source) || only_adds_a_remark(source, kind));
}

bool names_a_split(const LineKind& kind, std::string_view name) {
  static const RE2 split("(?i)(?:^|[^a-z])(?:" + splits + ")(?:$|[^a-z])", RE2::Latin1);
  const auto has_one = [](std::string_view word) {
    return !word.starts_with(file_mark) && RE2::PartialMatch(as_piece(word), split);
  };
  return has_one(name) || std::ranges::any_of(kind, has_one);
}

bool sums_up(const LineKind& kind, const LineKind& parts) {
  static const RE2 pattern("mean|avg|average|median|overall|total");
  return !looks_back(kind) && std::ranges::any_of(kind, [&](const auto& word) {
    return !parts.contains(word) && RE2::FullMatch(word, pattern);
  });
}

bool looks_back(const LineKind& kind) {
  static const RE2 pattern("best|previous|(?:resum|restor|load)(?:e|ed|ing)?");
  return std::ranges::any_of(kind, [](const auto& word) { return RE2::FullMatch(word, pattern); });
}

std::optional<double> epoch_in(std::string_view line, std::string_view count, bool is_whole) {
  static const RE2 word(R"((?i)\b(?:epoch|ep))", RE2::Latin1);
  // Not the `30%` of a bar whose title is "Epoch".
  static const RE2 number(R"(["']?[\s:=#\[]*(\d+)(\.\d+)?([^\d%]|$))", RE2::Latin1);
  const auto number_in = [is_whole](re2::StringPiece rest) -> std::optional<double> {
    double epoch = 0;
    std::string share;
    std::string next;
    if (!RE2::Consume(&rest, number, &epoch, &share, &next) || (next.empty() && !is_whole))
      return std::nullopt;
    return epoch;
  };
  const std::size_t at = count.empty() ? std::string_view::npos : line.find(count);
  if (at != std::string_view::npos) return number_in(as_piece(line.substr(at + count.size())));
  for (re2::StringPiece rest = as_piece(line); RE2::FindAndConsume(&rest, word);) {
    if (const auto epoch = number_in(rest)) return epoch;
  }
  return std::nullopt;
}

std::optional<double> step_in(std::string_view line) {
  static const RE2 pattern("(?i)\\b(?:" + steps + R"()["']?[\s:=]+(\d+))", RE2::Latin1);
  double step = 0;
  return RE2::PartialMatch(as_piece(line), pattern, &step) ? std::optional(step) : std::nullopt;
}

std::optional<double> round_in(std::string_view line) {
  static const RE2 pattern(R"(^\s*\[(\d+)\]\s)", RE2::Latin1);
  double round = 0;
  return RE2::PartialMatch(as_piece(line), pattern, &round) ? std::optional(round) : std::nullopt;
}

std::optional<double> epoch_heading(std::string_view line) {
  static const RE2 pattern(R"((?i)\W*epoch\W+(\d+)(?:\s*(?:/|of)\s*\d+)?\W*)", RE2::Latin1);
  double epoch = 0;
  return RE2::FullMatch(as_piece(line), pattern, &epoch) ? std::optional(epoch) : std::nullopt;
}

std::string split_heading(std::string_view line) {
  static const RE2 pattern(
      R"((?i)\W*()" + splits + R"()(?: (?:set|results?|metrics))?\s*(?::|[-=*#\]]+)\W*)",
      RE2::Latin1);
  std::string split;
  static const RE2 banner(R"((?i)\s*[-=*#]{2,} .*?\b()" + splits + R"()\b.* [-=*#]{2,}\s*)",
                          RE2::Latin1);
  if (!RE2::FullMatch(as_piece(line), pattern, &split))
    RE2::FullMatch(as_piece(line), banner, &split);
  return split;
}

bool is_a_title(std::string_view line) {
  static const RE2 pattern(
      R"(\s*(?:[A-Za-z][^:=]{0,60}:|[-=*#]{2,}\s*[A-Za-z][^=]{0,60}[-=*#]{2,}|)"
      R"((?:#+|Evaluating|Scoring|Benchmarking|Results (?:for|of)) [A-Za-z][^:=|%]{0,60})\s*)",
      RE2::Latin1);
  return RE2::FullMatch(as_piece(line), pattern) && !epoch_in(line, "") && !step_in(line);
}

bool is_a_count(std::string_view name) { return name == "epoch" || is_a_step(name); }

bool is_a_tag(std::string_view name, std::string_view text) {
  static const RE2 key(
      "(?i)split|phase|mode|stage|set|dataset|type|event|kind|name|tag|prefix|"
      "model|method|algorithm|classifier|estimator|solver");
  static const RE2 file_key("(?i)file|data|input");
  LineKind of_a_file;
  if (RE2::FullMatch(as_piece(name), file_key)) {
    add_splits_of_a_file(std::string(text), of_a_file);
    if (!of_a_file.empty() || !subjects_in(text).empty()) return true;
  }
  return RE2::FullMatch(as_piece(name), key) || is_a_split(std::string(text));
}

}  // namespace tuned::program
