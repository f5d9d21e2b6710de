#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuned/tune/params.hpp>
#include <vector>

#include "tune/program/output/source.hpp"

namespace tuned::program {

/// Detects values that belong to folds or seeds, not iterations, so the last is not the result.
class Folds {
 public:
  /// Before `line` is read. It may be a fold's heading, or the mean of those before it.
  void on_line(std::string_view line);
  /// `row` is the iteration that `mention` has given. `iteration` is the user's count, or empty.
  void on_row(const Mention& mention, const tune::Metrics& row, const std::string& iteration);
  /// Whether there are several folds, so that the run should go on until it prints their mean.
  [[nodiscard]] bool awaits_their_mean() const;
  /// Throws Ambiguity for several folds. The patterns it suggests are checked against `examples`.
  void finish(const std::string& metric, std::span<const Mention> examples) const;
  /// For a run that tuned has ended at its limit: throws Ambiguity if that was in the first fold.
  void require_no_more(const std::string& metric, std::span<const Mention> examples) const;

 private:
  [[nodiscard]] std::optional<Mention> mean_in(std::string_view line) const;

  std::map<std::string, double> counts_;  ///< Counters such as "fold", as of the last row.
  std::map<std::string, double> headed_;  ///< Counters in headings since that row.
  std::optional<double> progress_;
  std::vector<Number> values_;  ///< The last of each fold.
  std::optional<Mention> newest_;
  std::optional<Mention> mean_;
  std::string first_fold_;        ///< Such as "Fold 1/5" or "Fold 1".
  double total_ = 0;              ///< Of the folds, where that line has it.
  std::optional<Mention> first_;  ///< The first value after that.
};

}  // namespace tuned::program
