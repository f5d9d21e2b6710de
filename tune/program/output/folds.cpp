#include "tune/program/output/folds.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <cmath>
#include <utility>

#include "runtime/base/text.hpp"
#include "tune/program/output/parse_hints.hpp"
#include "tune/program/output/text/pieces.hpp"

namespace tuned::program {
namespace {

constexpr std::size_t max_folds = 10'000;
/// A program that goes on for ever may have a seed on each line.
constexpr std::size_t max_folds_awaited = 30;
constexpr std::size_t max_line_bytes = 1000;

/// Such as `Fold 2`, `seed_3` and `[CV 1/3]`. With a sign, `run` is likelier to name a duration.
void note_counts(std::string_view line, std::map<std::string, double>& counts) {
  static const RE2 pattern(
      R"((?i)\b(?:(fold|seed|subject|class)["'\s:=#_\[-]*|(cv|split|run|repeat|repetition|replicate) #?))"
      R"((\d+)(?:$|[^\w.%]|\.\D|\.$))",
      RE2::Latin1);
  std::string word;
  std::string other_word;
  double count = 0;
  for (re2::StringPiece rest = as_piece(line.substr(0, max_line_bytes));
       RE2::FindAndConsume(&rest, pattern, &word, &other_word, &count);)
    counts[boost::to_lower_copy(word + other_word)] = count;
}

std::optional<double> progress_in(const tune::Metrics& row, const std::string& iteration) {
  for (const std::string& name : {iteration, std::string("epoch"), std::string("step")}) {
    if (row.contains(name)) return row.at(name);
  }
  return std::nullopt;
}

}  // namespace

void Folds::on_line(std::string_view line) {
  static const RE2 heading(R"((?i)\W*(?:[a-z]+[ _]){0,2}[a-z]+\W*\d+(?:\s*(?:/|of)\s*\d+)?\W*)",
                           RE2::Latin1);
  if (line.size() > max_line_bytes) return;
  static const RE2 fold(R"((?i)(?:^|[^\w-]|--)fold #?\d)", RE2::Latin1);
  if (RE2::FullMatch(as_piece(line), heading) || RE2::PartialMatch(as_piece(line), fold))
    note_counts(line, headed_);
  static const RE2 first(
      R"((?i)\b((?:fold|cv|seed|run|repeat|repetition)\W{0,3}[01] ?(?:/|of) ?(\d+))\b)",
      RE2::Latin1);
  if (first_fold_.empty() || total_ == 1)
    RE2::PartialMatch(as_piece(line), first, &first_fold_, &total_);
  if (values_.size() > 1 && !mean_) mean_ = mean_in(line);
}

void Folds::on_row(const Mention& mention, const tune::Metrics& row, const std::string& iteration) {
  std::map<std::string, double> counts = std::exchange(headed_, {});
  note_counts(mention.line, counts);
  // A pair on another line, such as `fold=0`, may only echo the program's settings.
  const bool names_a_fold =
      counts.contains("fold") || (mention.is_an_entry && row.contains("fold"));
  for (const char* name : {"fold", "seed", "threshold"}) {
    if (row.contains(name)) counts.emplace(name, row.at(name));
  }
  if (first_fold_.empty() && names_a_fold && counts["fold"] <= 1 && iteration != "fold")
    first_fold_ = fmt::format("Fold {}", counts["fold"]);
  counts.erase(boost::to_lower_copy(mention.pair.name));
  const std::optional<double> before = std::exchange(progress_, progress_in(row, iteration));
  const bool goes_on = before && progress_ > before;
  bool is_another = values_.empty();
  for (const auto& [word, count] : counts) {
    // Each epoch may have a seed of its own, but a fold's best epoch is later only by chance.
    const bool is_progress = goes_on && (word != "fold" || !iteration.empty());
    is_another = is_another || (!is_progress && counts_.contains(word) && counts_[word] != count);
    counts_[word] = count;
  }
  if (is_another && values_.size() < max_folds) values_.emplace_back();
  values_.back() = mention.pair.number;
  if (values_.size() > 1) newest_ = mention;
  if (!first_ && !first_fold_.empty() && total_ != 1) first_ = mention;
  mean_.reset();
}

/// Only a number that is their mean, since the line may speak of anything else.
std::optional<Mention> Folds::mean_in(std::string_view line) const {
  static const RE2 label(R"((?i)\b(\w*(?:mean|avg|average)\w*|overall|final|cv|cross|summary)\b)",
                         RE2::Latin1);
  static const RE2 digits(R"([^\w.](-?\.?\d[\d.]*))", RE2::Latin1);
  re2::StringPiece rest = as_piece(line);
  re2::StringPiece word;
  if (!RE2::FindAndConsume(&rest, label, &word)) return std::nullopt;
  double sum = 0;
  double rounding = 0;
  for (const Number& each : values_) {
    sum += each.value;
    rounding = std::max(rounding, each.rounding);
  }
  const double mean = sum / static_cast<double>(values_.size());
  const auto place = [line](re2::StringPiece part) {
    return static_cast<std::size_t>(part.data() - line.data());
  };
  for (re2::StringPiece found; RE2::FindAndConsume(&rest, digits, &found);) {
    const std::optional<Number> number = number_at(line.substr(place(found)));
    static const RE2 counted(R"([- ](?:fold|seed|run|split))", RE2::Latin1);
    if (re2::StringPiece after = rest; !number || RE2::Consume(&after, counted)) continue;
    if (std::abs(number->value - mean) <= rounding + number->rounding + 1e-6 * std::abs(mean)) {
      return Mention{{std::string(word), *number, "", place(word), place(found)},
                     std::string(line),
                     {"mean of folds"}};
    }
  }
  return std::nullopt;
}

bool Folds::awaits_their_mean() const { return newest_ && values_.size() <= max_folds_awaited; }

void Folds::finish(const std::string& metric, std::span<const Mention> examples) const {
  if (!newest_) return;
  throw Ambiguity(fmt::format(
      "\"{}\" has a value for each of {} folds, seeds or the like, so the last is not the "
      "result:\n    {}\n  "
      "{}\n  To read them as iterations all the same, {}",
      printable(metric), values_.size(), excerpt(*newest_),
      mean_ ? fmt::format("Their mean is in\n    {}\n  To choose that, {}", excerpt(*mean_),
                          offer(*mean_, *newest_, examples))
            : "Let the command print their mean under a name of its own, or run one at a time "
              "with `repeats`.",
      offer(*newest_, mean_.value_or(Mention{}), examples)));
}

void Folds::require_no_more(const std::string& metric, std::span<const Mention> examples) const {
  if (!first_) return;
  throw Ambiguity(fmt::format(
      "a limit, the time_budget or a scheduler ended the command in \"{}\", so \"{}\" would be "
      "that of one "
      "fold:\n    {}\n  To run all folds, leave that out, and give the command its number of "
      "epochs.\n  To use the first fold all the same, {}",
      printable(first_fold_), printable(metric), excerpt(*first_), offer(*first_, {}, examples)));
}

}  // namespace tuned::program
