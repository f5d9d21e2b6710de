#pragma once

#include <deque>
#include <map>
#include <tuned/tune/setup.hpp>
#include <vector>

#include "tune/search/model/history.hpp"
#include "tune/search/pareto/dominance.hpp"

namespace tuned::tune::detail {

/// What a trial that has ended without failing says of each goal.
struct TrialCosts {
  int trial_id = 0;
  Params params;
  Point point;
  /// For each objective and then each constraint. Of a stopped trial these are forecasts, and NaN
  /// where it had yet to report that metric.
  Costs costs{};
  bool was_stopped = false;
};

/// The trials' results on all objectives and constraints. Once there are very many, it keeps the
/// best and the newest.
class Outcomes {
 public:
  /// Both must outlive it.
  Outcomes(const Setup& setup, const Encoding& encoding);

  void on_start(int trial_id, const Params& params);
  void on_report(const Report& report);
  /// False for a trial that counts as failed, as one does that completes without a goal's metric.
  bool on_end(const TrialResult& trial);

  /// The feasible trials in crowded_order(), and then the others, the nearest to feasible first.
  /// Valid until the next change.
  [[nodiscard]] std::vector<const TrialCosts*> ranking();
  /// The trials that have not ended.
  [[nodiscard]] const std::map<int, Params>& running() const { return running_; }

  [[nodiscard]] std::size_t num_objectives() const { return num_objectives_; }
  [[nodiscard]] std::size_t num_goals() const { return goals_.size(); }
  /// The highest cost that the constraint with that index among the goals allows.
  [[nodiscard]] double bound(std::size_t goal) const;
  /// As Setup::violation(), but a cost that is not known breaks nothing.
  [[nodiscard]] double violation(const TrialCosts& trial) const;
  /// A quantile of the goal's costs in the first trials, which no model chose. NaN without any.
  [[nodiscard]] double untuned_cost(std::size_t goal, double share) const;

 private:
  struct Goal {
    Goal(Setup own, const Encoding& encoding) : setup(std::move(own)), history(setup, encoding) {}

    Setup setup;
    History history;  ///< For its forecasts.
  };

  void renew_forecasts();
  void thin_out();

  const Setup& setup_;
  const Encoding& encoding_;
  std::size_t num_objectives_ = 0;
  std::deque<Goal> goals_;
  std::map<int, Params> running_;
  std::vector<TrialCosts> ended_;
  std::size_t num_untuned_;  ///< So many at the start of `ended_` are never dropped.
};

}  // namespace tuned::tune::detail
