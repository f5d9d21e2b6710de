#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuned/tune/params.hpp>
#include <vector>

#include "tune/command/source.hpp"

namespace tuned::command {

/// Notices values that count folds or seeds. They are no progress, so the last is not the result.
class Folds {
 public:
  /// Before `line` is read. It may be a fold's heading, or the mean of those before it.
  void on_line(std::string_view line);
  /// `row` is the iteration that `mention` has given. `iteration` is the user's count, or empty.
  void on_row(const Mention& mention, const tune::Metrics& row, const std::string& iteration);
  /// Throws Ambiguity where there were several. Its patterns are checked against `examples`.
  void finish(const std::string& metric, std::span<const Mention> examples) const;

 private:
  [[nodiscard]] std::optional<Mention> mean_in(std::string_view line) const;

  std::map<std::string, double> counts_;  ///< By their word, as of the last row.
  std::map<std::string, double> headed_;  ///< Those of the headings since then.
  std::optional<double> progress_;
  std::vector<Number> values_;  ///< The last of each fold.
  std::optional<Mention> newest_;
  std::optional<Mention> mean_;
};

}  // namespace tuned::command
