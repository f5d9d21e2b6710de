#pragma once

#include <optional>
#include <set>
#include <string>
#include <tuned/tune/setup.hpp>
#include <vector>

namespace tuned::tune::detail {

/// What keeps a trial with these metrics from winning, such as "breaks recall >= 0.9" or "lacks
/// latency"; or nothing.
[[nodiscard]] std::string unmet_goal(const Metrics& metrics, const Setup& setup);

/// Finds out why none of the trials with a value meets the other objectives and the constraints.
class Shortfall {
 public:
  /// `setup` must outlive it.
  explicit Shortfall(const Setup& setup, const std::vector<TrialResult>& trials = {});

  /// Ignores a trial that could not have won anyway.
  void add(const TrialResult& trial);

  /// How many trials fall short; 0 once one does not.
  [[nodiscard]] int count() const {
    return is_met_ || (is_met_early_ && !is_broken_at_an_end_) ? 0 : count_;
  }
  /// A metric of an objective or a constraint that none of them has reported.
  [[nodiscard]] std::optional<std::string> unreported() const;
  /// The reason and what to do; nothing where count() is 0.
  [[nodiscard]] std::string text() const;

 private:
  const Setup& setup_;
  bool is_met_ = false;
  bool is_met_early_ = false;  ///< By a trial that was cut short.
  bool is_broken_at_an_end_ = false;
  int count_ = 0;
  std::set<std::string> reported_;
  std::optional<TrialResult> nearest_;
};

}  // namespace tuned::tune::detail
