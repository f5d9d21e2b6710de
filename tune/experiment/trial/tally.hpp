#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "tune/experiment/trial/rules.hpp"
#include "tune/proto/tune.pb.h"
#include "tune/search/pareto/goals.hpp"

namespace tuned::tune::detail {

/// A running summary of one trial's reports: the latest metrics and the best.
class Tally {
 public:
  void add(const proto::Iteration& row, const Rules& rules) {
    // An amended iteration may no longer be the best, so it is compared again.
    const bool was_best = row.amends() && best_.iteration == row.number();
    if (was_best) best_ = former_best_;
    follow_value(row, rules.setup.metric);
    iteration_ = row.number();
    seconds_ = row.seconds();
    timestamp_ = row.timestamp();
    add_metrics(row, rules, was_best);
  }

  void forget_best() { best_ = former_best_ = {}; }

  [[nodiscard]] int iteration() const { return iteration_; }
  [[nodiscard]] double seconds() const { return seconds_; }
  [[nodiscard]] double timestamp() const { return timestamp_; }
  /// The newest value under each name.
  [[nodiscard]] const Metrics& latest() const { return latest_; }
  /// The last iteration that has the metric; the last of all where none has.
  [[nodiscard]] int valued_iteration() const {
    return valued_.iteration > 0 ? valued_.iteration : iteration_;
  }
  /// With Score::best but no finite value yet, this is valued_iteration() too.
  [[nodiscard]] int scored_iteration() const {
    return best_.iteration > 0 ? best_.iteration : valued_iteration();
  }
  [[nodiscard]] const Metrics& scored() const {
    if (best_.iteration > 0) return best_.metrics;
    return valued_.iteration > 0 ? valued_.metrics : latest_;
  }

 private:
  struct Best {
    int iteration = 0;
    double cost = std::numeric_limits<double>::infinity();
    Metrics metrics;
  };

  void follow_value(const proto::Iteration& row, const std::string& metric) {
    if (std::ranges::count(row.metrics(), metric, &proto::Metric::name) > 0) {
      valued_ = {};
    } else if (valued_.iteration == 0 && row.number() > iteration_ && latest_.contains(metric)) {
      valued_ = {.iteration = iteration_, .metrics = latest_};
    }
    if (valued_.iteration == 0) return;
    // A name that first appears later, such as a final test's, contradicts no value.
    for (const proto::Metric& other : row.metrics())
      valued_.metrics.emplace(other.name(), other.value());
  }

  void add_metrics(const proto::Iteration& row, const Rules& rules, bool has_metric) {
    for (const proto::Metric& metric : row.metrics()) {
      latest_[metric.name()] = metric.value();
      has_metric = has_metric || metric.name() == rules.setup.metric;
    }
    if (best_.iteration > 0 && has_several_goals(rules.setup)) add_late_goals(rules.setup);
    if (best_.iteration > 0 && rules.trainable.isolates_user_code) update_measured();
    if (rules.setup.score != Score::best || !has_metric) return;
    const double cost = rules.setup.cost(latest_.at(rules.setup.metric));
    if (cost < best_.cost) former_best_ = std::exchange(best_, {iteration_, cost, latest_});
  }

  /// A goal's metric that first appears after the best iteration, as a final test's, counts too.
  void add_late_goals(const Setup& setup) {
    for (const std::string& name : goal_metrics(setup)) {
      if (latest_.contains(name)) best_.metrics.emplace(name, latest_.at(name));
    }
  }

  /// What is measured of a command is that of its whole run, whichever iteration is best.
  void update_measured() {
    for (const char* name : measured_names) {
      if (latest_.contains(name)) best_.metrics[name] = latest_.at(name);
    }
  }

  int iteration_ = 0;
  double seconds_ = 0;
  double timestamp_ = 0;
  Metrics latest_;
  Best best_;
  Best former_best_;
  Best valued_;  ///< Set only while later iterations lack the metric.
};

}  // namespace tuned::tune::detail
