#include <cmath>
#include <tuned/tune/schedulers.hpp>
#include <unordered_map>
#include <vector>

#include "tune/schedule/all_goals.hpp"
#include "tune/schedule/interval.hpp"
#include "tune/space/check.hpp"

namespace tuned::tune {
namespace {

class Race final : public Scheduler {
 public:
  Race(const Setup& setup, RaceOptions options) : setup_(setup), options_(options) {}

  Decision on_report(const Report& report) override {
    if (!report.value) return Decision::proceed;
    const double mean = setup_.cost(*report.value);
    if (!std::isfinite(mean)) return Decision::stop;
    Runs& runs = live_[report.trial_id];
    const double sum = mean * static_cast<double>(runs.costs.size() + 1);
    runs.costs.push_back(sum - runs.sum);
    runs.sum = sum;
    const std::vector<double> losses = detail::differences(runs.costs, incumbent_.costs);
    const bool is_worse =
        std::ssize(losses) >= options_.min_iterations && detail::interval_of(losses).low > 0;
    return is_worse ? Decision::stop : Decision::proceed;
  }

  void on_end(const TrialResult& trial) override {
    auto runs = live_.extract(trial.id);
    const double cost = setup_.cost(trial);
    if (!runs || trial.state != TrialState::completed || cost >= incumbent_cost_) return;
    incumbent_ = std::move(runs.mapped());
    incumbent_cost_ = cost;
  }

 private:
  struct Runs {
    std::vector<double> costs;  ///< Each run's own.
    double sum = 0;
  };

  const Setup& setup_;
  RaceOptions options_;
  std::unordered_map<int, Runs> live_;
  Runs incumbent_;  ///< The best trial that has completed.
  double incumbent_cost_ = HUGE_VAL;
};

}  // namespace

MakeScheduler race(RaceOptions options) {
  return [options](const Setup& setup) {
    detail::check_setting("race", "min_iterations", options.min_iterations, 2);
    return detail::judging_all_goals(
        setup, [&](const Setup& own) { return std::make_unique<Race>(own, options); });
  };
}

}  // namespace tuned::tune
