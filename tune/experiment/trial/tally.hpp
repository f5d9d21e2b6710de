#pragma once

#include <cmath>
#include <limits>
#include <utility>

#include "tune/experiment/trial/rules.hpp"
#include "tune/proto/tune.pb.h"

namespace tuned::tune::detail {

/// A running summary of one trial's reports: the latest metrics and the best.
class Tally {
 public:
  void add(const proto::Iteration& row, const Rules& rules) {
    // An amended iteration may no longer be the best, so it is compared again.
    const bool was_best = row.amends() && best_.iteration == row.number();
    if (was_best) best_ = former_best_;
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
  /// With Score::best but no finite value yet, this is the last one too.
  [[nodiscard]] int scored_iteration() const {
    return best_.iteration > 0 ? best_.iteration : iteration_;
  }
  [[nodiscard]] const Metrics& scored() const {
    return best_.iteration > 0 ? best_.metrics : latest_;
  }

 private:
  struct Best {
    int iteration = 0;
    double cost = std::numeric_limits<double>::infinity();
    Metrics metrics;
  };

  void add_metrics(const proto::Iteration& row, const Rules& rules, bool has_metric) {
    for (const proto::Metric& metric : row.metrics()) {
      latest_[metric.name()] = metric.value();
      has_metric = has_metric || metric.name() == rules.setup.metric;
    }
    if (rules.setup.score != Score::best || !has_metric) return;
    const double cost = rules.setup.cost(latest_.at(rules.setup.metric));
    if (cost < best_.cost) former_best_ = std::exchange(best_, {iteration_, cost, latest_});
  }

  int iteration_ = 0;
  double seconds_ = 0;
  double timestamp_ = 0;
  Metrics latest_;
  Best best_;
  Best former_best_;
};

}  // namespace tuned::tune::detail
