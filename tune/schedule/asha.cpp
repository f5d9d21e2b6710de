// Li et al., "A System for Massively Parallel Hyperparameter Tuning", MLSys 2020. With `pause` this
// is its promotion rule; without, a trial is judged once, by the same ranking, as it reaches a
// rung.
#include <algorithm>
#include <climits>
#include <cmath>
#include <map>
#include <tuned/tune/schedulers.hpp>
#include <unordered_map>

#include "tune/schedule/all_goals.hpp"
#include "tune/schedule/rung.hpp"
#include "tune/space/check.hpp"

namespace tuned::tune {
namespace {

using detail::RungEntry;

class Asha final : public Scheduler {
 public:
  Asha(Setup setup, const AshaOptions& options) : setup_(std::move(setup)), options_(options) {}

  Decision on_report(const Report& report) override {
    Climber& climber = climbers_[report.trial_id];
    leave_rung(climber);  // In a replay, a report is the only sign of a promotion.
    const std::optional<int> due = rung_after(climber.judged);
    if (!report.value || !due || report.iteration < *due) return Decision::proceed;

    // A trial that reports its metric now and then is judged at the highest rung that it has
    // passed.
    int reached = *due;
    for (auto next = due; next && *next <= report.iteration; next = rung_after(*next)) {
      reached = *next;
    }
    climber.judged = reached;
    const RungEntry standing{setup_.cost(*report.value), report.trial_id};
    Level& level = levels_.try_emplace(reached, options_.reduction_factor).first->second;
    level.rung.add(standing);
    if (!std::isfinite(standing.cost)) return Decision::stop;
    if (!options_.pause) {
      return standing.cost <= level.rung.cut_off() ? Decision::proceed : Decision::stop;
    }
    if (level.rung.is_leader(standing)) return Decision::proceed;
    level.paused.insert(standing);
    climber.paused = standing;
    return Decision::pause;
  }

  [[nodiscard]] std::optional<int> next_decision(int trial_id, int iteration) const override {
    const auto climber = climbers_.find(trial_id);
    const auto due = rung_after(climber == climbers_.end() ? 0 : climber->second.judged);
    if (!due) return std::nullopt;
    return std::max(*due, iteration + 1);
  }

  std::optional<Order> next_order(const Outlook& outlook) override {
    for (auto& [iteration, level] : levels_) {
      if (!level.paused.empty() && level.rung.is_leader(*level.paused.begin())) {
        return Order::resume(release_best(level));
      }
    }
    if (!outlook.idle) return std::nullopt;
    for (auto& [iteration, level] : levels_) {
      if (level.paused.empty()) continue;
      // The top rungs hold too few trials to promote any, yet one trial should run to the end.
      const bool is_best =
          iteration == levels_.begin()->first && level.paused.begin()->cost <= level.rung.cut_off();
      const int trial_id = release_best(level);
      return is_best ? Order::resume(trial_id) : Order::stop(trial_id);
    }
    return std::nullopt;
  }

  void on_end(const TrialResult& trial) override {
    leave_rung(climbers_[trial.id]);
    climbers_.erase(trial.id);
  }

 private:
  struct Level {
    explicit Level(double factor) : rung(factor) {}

    detail::Rung rung;
    std::set<RungEntry> paused;
  };

  struct Climber {
    int judged = 0;  ///< The iteration of its last rung.
    std::optional<RungEntry> paused;
  };

  /// Rungs are at min_iterations times each power of the factor, rounded up.
  [[nodiscard]] std::optional<int> rung_after(int iteration) const {
    const double first = options_.min_iterations;
    const double factor = options_.reduction_factor;
    const auto rung = [&](double power) {
      return std::ceil(first * std::pow(factor, power) - 1e-6);
    };
    double power =
        iteration < first ? 0 : std::floor(std::log(iteration / first) / std::log(factor));
    while (rung(power) <= iteration) ++power;
    if (rung(power) >= (setup_.max_iterations > 0 ? setup_.max_iterations : INT_MAX)) return {};
    return static_cast<int>(rung(power));
  }

  void leave_rung(Climber& climber) {
    if (climber.paused) levels_.at(climber.judged).paused.erase(*climber.paused);
    climber.paused.reset();
  }

  int release_best(const Level& level) {
    const int trial_id = level.paused.begin()->trial_id;
    leave_rung(climbers_.at(trial_id));
    return trial_id;
  }

  Setup setup_;
  AshaOptions options_;
  std::map<int, Level, std::greater<>> levels_;  ///< By iteration, the highest first.
  std::unordered_map<int, Climber> climbers_;
};

}  // namespace

MakeScheduler asha(AshaOptions options) {
  return [options](const Setup& setup) {
    detail::check_setting("asha", "min_iterations", options.min_iterations, 1);
    detail::check_setting("asha", "reduction_factor", options.reduction_factor, 1.01);
    return detail::judging_all_goals(
        setup, [&](const Setup& own) { return std::make_unique<Asha>(own, options); });
  };
}

}  // namespace tuned::tune
