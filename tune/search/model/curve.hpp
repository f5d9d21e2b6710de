#pragma once

#include <algorithm>
#include <climits>
#include <cmath>
#include <optional>
#include <tuned/tune/setup.hpp>
#include <vector>

namespace tuned::tune::detail {

/// A trial's learning curve. It keeps the mean cost up to each of a series of marks, which lie ever
/// further apart. So a long curve stays small, and trials need not report at the same iterations.
class Curve {
 public:
  struct Step {
    int iteration = 0;  ///< Of the report that passed a mark.
    double cost = 0;    ///< The mean since the step before.
  };

  /// What a forecast uses of a curve.
  struct Summary {
    int mark = 0;
    double level = 0;    ///< The cost at the mark.
    double earlier = 0;  ///< The cost at half as many iterations.
    double recent = 0;   ///< And at three quarters.
  };

  [[nodiscard]] static int mark_after(int iteration) {
    int mark = 1;
    while (mark <= iteration && mark < INT_MAX) mark = next_mark(mark);
    return mark;
  }

  /// Whether the report has passed a mark. One without a finite cost passes none.
  bool add(const Setup& setup, const Report& report) {
    if (!report.value) return false;
    const double cost = setup.cost(*report.value);
    last_ = setup.score == Score::best ? std::min(last_, cost) : cost;
    length_ = report.iteration;
    if (!std::isfinite(last_)) return false;
    mean_ += (last_ - mean_) / ++count_;
    if (length_ < next_mark(mark_)) return false;
    while (mark_ < INT_MAX && next_mark(mark_) <= length_) mark_ = next_mark(mark_);
    steps_.push_back({length_, mean_});
    mean_ = 0;
    count_ = 0;
    return true;
  }

  /// The iteration of the last value; 0 before the first.
  [[nodiscard]] int length() const { return length_; }
  /// The cost by the experiment's `score`, were the trial to end now.
  [[nodiscard]] double last() const { return last_; }
  [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }

  /// At the last mark that it has passed.
  [[nodiscard]] Summary summary() const { return steps_.empty() ? Summary{} : summary_at(mark_); }
  /// At `mark`, if the curve went on after it had passed that.
  [[nodiscard]] std::optional<Summary> on_the_way(int mark) const {
    if (steps_.empty() || mark > mark_ || step_at(mark).iteration >= length_) return std::nullopt;
    return summary_at(mark);
  }

 private:
  static int next_mark(int mark) { return mark + std::min(1 + mark / 8, INT_MAX - mark); }

  [[nodiscard]] const Step& step_at(int iteration) const {
    return *std::ranges::lower_bound(steps_, iteration, {}, &Step::iteration);
  }

  [[nodiscard]] Summary summary_at(int mark) const {
    return {mark, step_at(mark).cost, step_at(mark / 2).cost, step_at(mark - (mark + 3) / 4).cost};
  }

  std::vector<Step> steps_;
  int mark_ = 0;
  int length_ = 0;
  double last_ = INFINITY;
  double mean_ = 0;  ///< Of the `count_` costs since the last step.
  int count_ = 0;
};

}  // namespace tuned::tune::detail
