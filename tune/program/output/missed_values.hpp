#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "tune/program/output/scanner.hpp"

namespace tuned::program {

/// Finds the lines of the source that the metric's pattern misses only for their value, as
/// `loss: ([0-9.]+)` misses `loss: None` and `loss: -2`. An earlier value must not stand for them.
class MissedValues {
 public:
  /// Does nothing where the metric has no pattern. Both must outlive it.
  MissedValues(const Reading& reading, const Headings& headings);
  MissedValues(const MissedValues&) = delete;
  MissedValues& operator=(const MissedValues&) = delete;
  ~MissedValues();

  /// `findings` are what the patterns found in `line`. Adds a missed number as a mention, and any
  /// other missed value as a gap.
  void complete(const std::string& line, Findings& findings);

 private:
  /// In the line of `place`, before the offset `end`.
  [[nodiscard]] std::optional<Pair> find(const Mention& place, std::size_t end) const;
  /// Whether the metric's pattern would match, with a number in place of that part of the line.
  [[nodiscard]] bool would_match(Mention place, std::size_t at, std::size_t size) const;

  const Reading& reading_;
  const Headings& headings_;
  std::unique_ptr<re2::RE2> pattern_;
  std::optional<Mention> matched_;  ///< The newest.
  std::deque<Mention> early_;       ///< The last lines before the first that matched.
};

}  // namespace tuned::program
