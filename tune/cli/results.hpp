#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuned/tune/setup.hpp>
#include <vector>

#include "runtime/cli/listing.hpp"

namespace tuned::cli {

/// An experiment's trials, as its record has them.
class RecordedResults {
 public:
  /// Works while the experiment runs. Throws where `dir` is not an experiment's folder.
  explicit RecordedResults(const std::filesystem::path& dir);

  [[nodiscard]] std::optional<tune::TrialResult> best() const { return best_; }
  [[nodiscard]] const std::filesystem::path& dir() const { return dir_; }
  [[nodiscard]] Json json() const;
  /// The `top` best trials, or all for 0.
  void print_table(int top) const;
  /// What a run's note says of the ranking, if anything.
  void print_remark() const;
  /// Throws where the files of the best trial may not be those of its last iteration.
  void require_certain() const;
  /// 0, or 1 after saying why no trial gave a result.
  [[nodiscard]] int status(bool with_errors) const;

 private:
  [[nodiscard]] std::vector<const tune::TrialResult*> ranking() const;
  [[nodiscard]] std::string goal_note(const tune::TrialResult& trial) const;

  std::filesystem::path dir_;
  tune::Setup setup_;
  std::vector<tune::TrialResult> trials_;
  std::optional<tune::TrialResult> best_;
  std::string refusal_;
  std::optional<tune::Confirmation> confirmation_;
  std::optional<std::vector<std::string>> command_;  ///< The best trial's.
  std::vector<tune::TrialResult> front_;             ///< Only with objectives.
  std::map<int, std::set<int>> checkpoints_;         ///< The kept iterations, by trial id.
};

}  // namespace tuned::cli
