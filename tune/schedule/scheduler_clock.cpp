#include "tune/schedule/scheduler_clock.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <unordered_map>

namespace tuned::tune::detail {
namespace {

class OnClock final : public Scheduler {
 public:
  OnClock(Setup setup, SchedulerClock clock, const MakeScheduler& make)
      : setup_(std::move(setup)), clock_(std::move(clock)) {
    setup_.max_iterations = clock_.max_ticks;
    inner_ = make(setup_);
  }

  void on_start(int trial_id, const Params& params) override { inner_->on_start(trial_id, params); }
  void on_clone(int trial_id, int source_id) override { inner_->on_clone(trial_id, source_id); }

  Decision on_report(const Report& report) override {
    Report timed = report;
    timed.iteration = ticks_at(report);
    // A scheduler sees each of its iterations at most once.
    if (!report.value || timed.iteration <= shown_[report.trial_id]) return Decision::proceed;
    shown_[report.trial_id] = timed.iteration;
    return inner_->on_report(timed);
  }

  void on_end(const TrialResult& trial) override {
    shown_.erase(trial.id);
    inner_->on_end(trial);
  }

  std::optional<Order> next_order(const Outlook& outlook) override {
    return inner_->next_order(outlook);
  }

 private:
  /// 0 for a report that does not tell the time.
  [[nodiscard]] int ticks_at(const Report& report) const {
    constexpr double rounding = 1e-9;
    double time = 0;
    if (clock_.metric == "training_iteration") {
      time = report.iteration;
    } else if (clock_.metric == "time_total_s") {
      time = report.seconds;
    } else if (const auto found = report.metrics.find(clock_.metric);
               found != report.metrics.end() && std::isfinite(found->second)) {
      time = found->second;
    }
    return static_cast<int>(std::clamp<double>(time / clock_.tick + rounding, 0, INT_MAX - 1));
  }

  Setup setup_;
  SchedulerClock clock_;
  std::unique_ptr<Scheduler> inner_;
  std::unordered_map<int, int> shown_;  ///< Each trial's newest tick.
};

}  // namespace

MakeScheduler on_clock(SchedulerClock clock, MakeScheduler inner) {
  return [clock = std::move(clock), inner = std::move(inner)](const Setup& setup) {
    return std::make_unique<OnClock>(setup, clock, inner);
  };
}

}  // namespace tuned::tune::detail
