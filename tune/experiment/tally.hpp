#pragma once

#include <cmath>
#include <limits>

#include "tune/experiment/rules.hpp"
#include "tune/proto/tune.pb.h"

namespace tuned::tune::detail {

/// What one trial's reports come to so far.
class Tally {
 public:
  void add(const proto::Iteration& row, const Rules& rules) {
    iteration_ = row.number();
    seconds_ = row.seconds();
    bool improves = false;
    for (const proto::Metric& metric : row.metrics()) {
      latest_[metric.name()] = metric.value();
      if (rules.score != Score::best || metric.name() != rules.setup.metric) continue;
      improves = rules.setup.cost(metric.value()) < best_cost_;
      if (improves) best_cost_ = rules.setup.cost(metric.value());
    }
    if (!improves) return;
    best_iteration_ = iteration_;
    best_ = latest_;
  }

  [[nodiscard]] int iteration() const { return iteration_; }
  [[nodiscard]] double seconds() const { return seconds_; }
  /// The newest value under each name.
  [[nodiscard]] const Metrics& latest() const { return latest_; }
  /// With Score::best but no finite value yet, this is the last one too.
  [[nodiscard]] int scored_iteration() const {
    return best_iteration_ > 0 ? best_iteration_ : iteration_;
  }
  [[nodiscard]] const Metrics& scored() const { return best_iteration_ > 0 ? best_ : latest_; }

 private:
  int iteration_ = 0;
  double seconds_ = 0;
  Metrics latest_;
  int best_iteration_ = 0;
  double best_cost_ = std::numeric_limits<double>::infinity();
  Metrics best_;
};

}  // namespace tuned::tune::detail
