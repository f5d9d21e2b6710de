#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tune/analysis/shortfall.hpp"
#include "tune/experiment/trial/rules.hpp"

namespace tuned::tune::detail {

/// Notices early that the metrics that the options name do not fit what the trials report.
class GoalWatch {
 public:
  /// `rules` must outlive it.
  explicit GoalWatch(const Rules& rules);

  void on_report(const Report& report);
  void on_end(const TrialResult& trial);

  /// Each is given once.
  [[nodiscard]] std::vector<std::string> take_warnings();
  /// Why the experiment should end, if it should.
  [[nodiscard]] std::optional<std::string> reason_to_end() const;

 private:
  void check_keep_metric(const TrialResult& completed);

  const Rules& rules_;
  Shortfall shortfall_;
  int completed_ = 0;  ///< A trial that was stopped may lack what is printed only at the end.
  /// The objectives that the scheduler has yet to see in time, and their earliest iterations.
  std::map<std::string, int> first_reported_;
  std::optional<std::string> unseen_keep_metric_;  ///< That of `keep_checkpoints`.
  std::vector<std::string> warnings_;
  bool has_warned_ = false;
};

}  // namespace tuned::tune::detail
