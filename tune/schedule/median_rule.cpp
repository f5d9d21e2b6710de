// Golovin et al., "Google Vizier: A Service for Black-Box Optimization", KDD 2017. The median is of
// all trials that have reached the iteration, and not only of those that have completed, so that
// the rule works while the first ones still run.
#include <algorithm>
#include <cmath>
#include <queue>
#include <tuned/tune/schedulers.hpp>
#include <unordered_map>

#include "tune/schedule/all_goals.hpp"
#include "tune/space/check.hpp"

namespace tuned::tune {
namespace {

constexpr int dense_marks = 64;

class Median {
 public:
  void add(double cost) {
    better_.push(cost);
    worse_.push(better_.top());
    better_.pop();
    if (worse_.size() <= better_.size() + 1) return;
    better_.push(worse_.top());
    worse_.pop();
  }

  [[nodiscard]] int count() const { return static_cast<int>(better_.size() + worse_.size()); }
  [[nodiscard]] double value() const {
    return worse_.size() > better_.size() ? worse_.top() : better_.top() / 2 + worse_.top() / 2;
  }

 private:
  std::priority_queue<double> better_;
  std::priority_queue<double, std::vector<double>, std::greater<>> worse_;
};

class MedianRule final : public Scheduler {
 public:
  MedianRule(Setup setup, const MedianOptions& options)
      : setup_(std::move(setup)), options_(options) {}

  Decision on_report(const Report& report) override {
    if (!report.value) return Decision::proceed;
    const double cost = setup_.cost(*report.value);
    Course& course = courses_[report.trial_id];
    if (std::isfinite(cost)) {
      course.best = std::min(course.best, cost);
      course.mean += (cost - course.mean) / ++course.count;
    }
    if (report.iteration < options_.min_iterations) return Decision::proceed;
    course.mark = std::max<std::int64_t>(course.mark, options_.min_iterations);
    // At fixed marks, ever further apart, since trials need not report at the same iterations.
    bool lags = false;
    for (; course.mark <= report.iteration; course.mark += 1 + course.mark / dense_marks) {
      Median& others = medians_[course.mark];
      lags = others.count() >= options_.min_trials && course.best > others.value();
      others.add(std::isfinite(cost) ? course.mean : cost);
    }
    return lags || !std::isfinite(cost) ? Decision::stop : Decision::proceed;
  }

  [[nodiscard]] std::optional<int> next_decision(int /*trial_id*/, int iteration) const override {
    return std::max(iteration + 1, options_.min_iterations);
  }

  void on_end(const TrialResult& trial) override { courses_.erase(trial.id); }

 private:
  struct Course {
    double best = INFINITY;
    double mean = 0;
    int count = 0;
    std::int64_t mark = 1;  ///< The next mark.
  };

  Setup setup_;
  MedianOptions options_;
  std::unordered_map<int, Course> courses_;
  std::unordered_map<std::int64_t, Median> medians_;  ///< By mark.
};

}  // namespace

MakeScheduler median_rule(MedianOptions options) {
  return [options](const Setup& setup) {
    detail::check_setting("median_rule", "min_iterations", options.min_iterations, 1);
    detail::check_setting("median_rule", "min_trials", options.min_trials, 1);
    return detail::judging_all_goals(
        setup, [&](const Setup& own) { return std::make_unique<MedianRule>(own, options); });
  };
}

}  // namespace tuned::tune
