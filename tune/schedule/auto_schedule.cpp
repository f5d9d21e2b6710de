// A trial goes on while its remaining iterations buy more than they would in fresh trials. What
// they buy is the expected improvement on the best completed trial, by a model of the curves.
//
// The comparison is with recent trials, and not with a fixed chance of winning, since every trial's
// chance falls as a search goes on.
#include <algorithm>
#include <cmath>
#include <deque>
#include <optional>
#include <tuned/tune/schedulers.hpp>
#include <unordered_map>
#include <utility>

#include "tune/schedule/all_goals.hpp"
#include "tune/search/model/curve_model.hpp"

namespace tuned::tune {
namespace {

using detail::Curve;
using detail::CurveModel;

constexpr std::size_t min_examples = 4;
/// Above its prior, so the curves must have shown that early iterations tell.
constexpr double min_relevance = 0.9;
/// Stopping before this share of the iterations saves next to nothing more, and knows less.
constexpr double min_progress = 0.03;
/// After this share, a stop saves too little to be worth a mistake.
constexpr double max_progress = 0.6;
/// Below 1, since a trial that goes on can still be stopped later, and one that is stopped is lost.
constexpr double share_of_fresh_gain = 0.8;
constexpr std::size_t max_fresh = 16;

class AutoSchedule final : public Scheduler {
 public:
  explicit AutoSchedule(Setup setup)
      : setup_(std::move(setup)), encoding_(setup_.space), model_(encoding_) {}

  void on_start(int trial_id, const Params& params) override {
    running_[trial_id].point = encoding_.encode(params);
  }

  Decision on_report(const Report& report) override {
    if (!report.value) return Decision::proceed;
    Running& trial = running_[report.trial_id];
    const bool is_at_mark = trial.curve.add(setup_, report);
    const bool stops =
        !std::isfinite(*report.value) || (is_at_mark && is_hopeless(report.trial_id, trial));
    trial.was_stopped = trial.was_stopped || stops;
    return stops ? Decision::stop : Decision::proceed;
  }

  [[nodiscard]] std::optional<int> next_decision(int trial_id, int iteration) const override {
    // A mark that was passed without a value is still due.
    const auto trial = running_.find(trial_id);
    const int length = trial == running_.end() ? 0 : trial->second.curve.length();
    return std::max(Curve::mark_after(length), iteration + 1);
  }

  void on_end(const TrialResult& result) override {
    auto node = running_.extract(result.id);
    if (!node || result.state == TrialState::failed) return;
    Running& trial = node.mapped();
    const bool is_complete = result.state == TrialState::completed;
    // Where a stop rule ends every trial, those curves are all there is to learn from.
    if (trial.was_stopped && !is_complete) return;
    const double final = trial.curve.last();
    model_.add({result.id, std::move(trial.point), std::move(trial.curve), final}, is_complete);
    for (Fresh& fresh : fresh_) fresh.gain_rate.reset();
  }

 private:
  struct Running {
    detail::Point point;
    Curve curve;
    bool was_judged = false;
    bool was_stopped = false;
  };

  /// A trial as it stood when it could first have been stopped.
  struct Fresh {
    int trial_id = 0;
    detail::Point point;
    Curve::Summary summary;
    std::optional<double> gain_rate{};  ///< Kept until the model changes.
  };

  bool is_hopeless(int trial_id, Running& trial) {
    const Curve::Summary summary = trial.curve.summary();
    const int longest = model_.longest() > 0 ? model_.longest() : setup_.max_iterations;
    if (summary.mark < min_progress * longest) return false;
    if (!std::exchange(trial.was_judged, true)) {
      if (fresh_.size() == max_fresh) fresh_.pop_front();
      fresh_.push_back({trial_id, trial.point, summary});
    }
    const auto forecast = model_.forecast(trial_id, trial.point, summary);
    if (!forecast || forecast->num_examples < min_examples) return false;
    if (trial.curve.length() > max_progress * forecast->length) return false;
    // A likely winner completes, however small its lead: the searcher builds on it.
    const double secured = setup_.score == Score::best ? trial.curve.last() : INFINITY;
    if (std::min(forecast->cost, secured) < model_.best()) return false;
    const int remaining = forecast->length - trial.curve.length();
    return model_.relevance(summary.mark) >= min_relevance &&
           forecast->gain / remaining <= share_of_fresh_gain * fresh_gain_rate();
  }

  /// The mean expected improvement for each iteration of a new trial.
  double fresh_gain_rate() {
    double sum = 0;
    for (auto& [trial_id, point, summary, gain_rate] : fresh_) {
      if (!gain_rate) {
        const auto forecast = model_.forecast(trial_id, point, summary);
        gain_rate = forecast ? forecast->gain / forecast->length : 0;
      }
      sum += *gain_rate;
    }
    return sum / static_cast<double>(fresh_.size());
  }

  Setup setup_;
  detail::Encoding encoding_;
  CurveModel model_;
  std::unordered_map<int, Running> running_;
  std::deque<Fresh> fresh_;
};

}  // namespace

MakeScheduler auto_schedule() {
  return [](const Setup& setup) {
    return detail::judging_all_goals(
        setup, [](const Setup& own) { return std::make_unique<AutoSchedule>(own); });
  };
}

}  // namespace tuned::tune
