#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "tune/experiment/trial/rules.hpp"

namespace tuned::tune::detail {

/// Notices that the first trials of a run all fail alike, whatever their parameters. It goes by the
/// order in which they started, since failures tend to end first.
class FailureStreak {
 public:
  /// `rules` must outlive it.
  explicit FailureStreak(const Rules& rules)
      : rules_(rules), is_over_(rules.options.stop.same_failures == 0) {}

  /// The trials from this id on are this run's.
  void begin_at(int trial_id) { next_id_ = trial_id; }
  /// Why the experiment should end, if it should.
  [[nodiscard]] std::optional<std::string> on_end(const TrialResult& trial);

 private:
  [[nodiscard]] bool has_varied_all() const;

  const Rules& rules_;
  bool is_over_;
  int next_id_ = 0;
  std::map<int, Params> out_of_turn_;
  int length_ = 0;
  std::optional<std::string> kind_;
  std::map<std::string, Value> first_values_;
  std::set<std::string> varied_;
};

}  // namespace tuned::tune::detail
