#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tune/program/output/headings.hpp"
#include "tune/program/output/source.hpp"

namespace tuned::program {

/// What one line or entry holds.
struct Findings {
  std::vector<Pair> pairs{};
  std::vector<Mention> mentions{};
  std::optional<Mention> gap{};  ///< Set where the metric's name appears without a number.
  /// The counts that a text with a mention names in words, as in "Epoch 3".
  std::optional<double> epoch{};
  std::optional<double> step{};
  Words earlier_gaps{};  ///< With a pattern's first mention: the `Pair::doubt` of each gap so far.

  void note_counts(std::string_view text);
};

/// The text in which entries stand.
struct Document {
  std::string text;
  std::string lead{};  ///< What stands before the document in its first line.
  bool takes_inner_names = true;
  std::optional<Findings> as_a_line{};  ///< Made for its first mention, and kept for the others.
};

/// Finds the pairs in a line or an entry, and the mentions of the metric among them.
class Scanner {
 public:
  /// Throws `invalid_argument` for a pattern that makes no sense. Both must outlive it.
  Scanner(const Reading& reading, const Headings& headings);

  // These two leave the patterns of `parse` to `apply_patterns`.
  [[nodiscard]] Findings in_line(const std::string& line) const;
  [[nodiscard]] Findings in_entry(const Entry& entry, Document& document) const;
  void apply_patterns(const std::string& line, Findings& findings) const;
  /// Of a metrics file. The metric's pattern chooses among the rows.
  [[nodiscard]] Findings in_row(const Entry& row) const;
  /// Null where the metric has none.
  [[nodiscard]] const re2::RE2* metric_pattern() const;
  /// A line as a pattern sees it: below the current heading and title.
  [[nodiscard]] Mention place_of(std::string line) const;

 private:
  /// Whether the metric is found by its name, and is neither measured nor found by a pattern.
  [[nodiscard]] bool seeks_the_name() const;
  [[nodiscard]] std::vector<Mention> mentions_in(const Entry& entry, Document& document) const;
  /// Adds what the kind of any mention has, wherever it stands.
  [[nodiscard]] Mention mention_of(Pair pair, std::string line, LineKind kind,
                                   std::optional<double> epoch) const;

  const Reading& reading_;
  const Headings& headings_;
  std::map<std::string, std::shared_ptr<const re2::RE2>> patterns_;
};

}  // namespace tuned::program
