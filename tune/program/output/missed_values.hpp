#pragma once

#include <deque>
#include <optional>

#include "tune/program/output/scanner.hpp"

namespace tuned::program {

/// Finds the lines of the source that the metric's pattern misses only for their value, as
/// `loss: ([0-9.]+)` misses `loss: None` and `loss: -2`. An earlier value must not stand for them.
class MissedValues {
 public:
  /// Does nothing where the metric has no pattern. `scanner` must outlive it.
  explicit MissedValues(const Scanner& scanner)
      : scanner_(scanner), pattern_(scanner.metric_pattern()) {}

  /// `findings` are what the patterns found in `line`. Adds a missed number as a mention, and any
  /// other missed value as a gap.
  void complete(const std::string& line, Findings& findings);

 private:
  /// In a line that the pattern does not match.
  [[nodiscard]] std::optional<Pair> find(const Mention& place) const;
  /// The blank or the word that a loose pattern has passed over on its way to `taken`.
  [[nodiscard]] std::optional<Pair> find_before(const Mention& place, const Pair& taken) const;
  /// The line with a number in place of its word at `at`, if the pattern would then read that.
  [[nodiscard]] std::optional<Mention> filled(Mention place, std::size_t at, std::string_view value,
                                              const char* end = "") const;

  const Scanner& scanner_;
  const re2::RE2* pattern_;
  std::optional<Mention> matched_;  ///< The newest.
  std::deque<Mention> early_;       ///< The last lines before the first that matched.
};

}  // namespace tuned::program
