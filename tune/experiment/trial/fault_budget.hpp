#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tuned::tune::detail {

/// Limits the attempts that a trial loses to infrastructure faults since it last made progress.
class FaultBudget {
 public:
  /// Gives the seconds to wait before the next attempt, or nothing where another is no use.
  /// `has_run`: the attempt had begun, so it may have cost hours.
  [[nodiscard]] std::optional<double> on_fault(const std::string& node, bool has_run) {
    const int earlier = faults_[node]++;
    if (has_run) ++lost_runs_;
    if (earlier >= max_retries_per_node || lost_runs_ > max_lost_runs) return std::nullopt;
    return earlier * pause_step_s;
  }

  /// A trial that starts afresh each time saves the same iterations again, which is no progress.
  void on_checkpoint(int iteration) {
    if (iteration <= furthest_) return;
    furthest_ = iteration;
    faults_.clear();
    lost_runs_ = 0;
  }

  /// The nodes on which the trial has met a fault.
  [[nodiscard]] std::vector<std::string> nodes() const {
    std::vector<std::string> names;
    names.reserve(faults_.size());
    for (const auto& entry : faults_) names.push_back(entry.first);
    return names;
  }

 private:
  static constexpr int max_retries_per_node = 3;
  static constexpr int max_lost_runs = 8;
  static constexpr double pause_step_s = 1.5;

  std::map<std::string, int> faults_;
  int lost_runs_ = 0;
  int furthest_ = 0;
};

}  // namespace tuned::tune::detail
