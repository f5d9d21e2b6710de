#include "tune/search/model/history.hpp"

#include <algorithm>
#include <bit>

#include "tune/space/draws.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::size_t max_ended = 16'384;
constexpr std::size_t max_kept_coordinates = std::size_t{1} << 21U;
constexpr std::size_t max_longest = 15;
/// A curve keeps iterations that lie at least this share of their number apart.
constexpr int curve_resolution = 32;

std::uint64_t key_of(const Point& point) {
  std::uint64_t key = 0;
  for (const double coordinate : point) {
    // As a float, since a value's way to its coordinate and back may change the last digits.
    key = Draws::mix(key + 1 + std::bit_cast<std::uint32_t>(static_cast<float>(coordinate)));
  }
  return key;
}

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

/// Forecasts a final cost: an early cost plus the median change of the longest curves from there.
class History::Forecast {
 public:
  explicit Forecast(const History& history) {
    for (const Curve& curve : history.longest_) add(curve);
    for (const auto& entry : history.running_) add(entry.second.curve);
    if (curves_.empty()) return;
    std::vector<double> lasts;
    lasts.reserve(curves_.size());
    for (const Curve* curve : curves_) lasts.push_back(curve->last());
    typical_ = median(std::move(lasts));
  }

  [[nodiscard]] double of(double cost, int iteration) {
    if (curves_.empty() || iteration >= curves_.front()->length()) return cost;
    const auto [known, is_new] = changes_.try_emplace(iteration);
    if (is_new) {
      std::vector<double> changes;
      changes.reserve(curves_.size());
      for (const Curve* curve : curves_) changes.push_back(curve->last() - curve->at(iteration));
      known->second = median(std::move(changes));
    }
    // A forecast does not beat the trials that ran longer, unless the early cost already did.
    const double change = known->second;
    const double guess = std::max(cost + change, typical_);
    return change <= 0 ? std::min(cost, guess) : guess;
  }

 private:
  void add(const Curve& curve) {
    if (curve.steps.empty() || !std::isfinite(curve.last())) return;
    if (!curves_.empty() && curve.length() > curves_.front()->length()) curves_.clear();
    if (curves_.empty() || curve.length() == curves_.front()->length()) curves_.push_back(&curve);
  }

  std::vector<const Curve*> curves_;
  double typical_ = 0;
  std::map<int, double> changes_;
};

double History::Curve::at(int iteration) const {
  auto step = std::ranges::lower_bound(steps, iteration, {}, &std::pair<int, double>::first);
  while (!std::isfinite(step->second)) ++step;  // Callers ensure that the last is finite.
  return step->second;
}

void History::on_start(int trial_id, const Params& params) {
  Point point = encoding_.encode(params);
  const std::uint64_t key = key_of(point);
  started_.insert(key);
  running_[trial_id] = {std::move(point), key};
}

void History::on_report(const Report& report) {
  const auto trial = running_.find(report.trial_id);
  if (trial == running_.end() || !report.value) return;
  auto& steps = trial->second.curve.steps;
  double cost = setup_.cost(*report.value);
  if (setup_.score == Score::best && !steps.empty()) cost = std::min(cost, steps.back().second);
  if (steps.size() > 1) {
    const int before = steps[steps.size() - 2].first;
    if (steps.back().first - before < before / curve_resolution) steps.pop_back();
  }
  steps.emplace_back(report.iteration, cost);
}

std::optional<Sample> History::on_end(const TrialResult& trial) {
  auto running = running_.extract(trial.id);
  if (!running) return std::nullopt;
  Curve& curve = running.mapped().curve;
  const bool is_stopped = trial.state == TrialState::stopped;
  if (is_stopped && curve.steps.empty()) return std::nullopt;
  if (ended_.size() >= std::min(max_ended, 64 + max_kept_coordinates / (encoding_.size() + 1))) {
    thin_out();
  }
  ++num_ended_;
  const double last = is_stopped ? curve.last() : setup_.cost(trial);
  const std::uint64_t key = running.mapped().key;
  if (!std::isfinite(last)) {
    failed_.insert(key);
  } else if (failed_.erase(key) > 0) {  // The point did not cause its earlier failure.
    std::erase_if(ended_, [key](const Ended& each) {
      return !std::isfinite(each.cost) && key_of(each.point) == key;
    });
  }
  const Ended& ended = ended_.emplace_back(
      Ended{std::move(running.mapped().point), last, trial.id, is_stopped ? curve.length() : 0});
  const int longest = longest_.empty() ? 1 : longest_.front().length();
  if (std::isfinite(ended.cost) && curve.length() >= longest) {
    if (curve.length() > longest) longest_.clear();
    if (longest_.size() == max_longest) longest_.pop_front();
    longest_.push_back(std::move(curve));
  }
  const double cost = is_stopped ? Forecast(*this).of(ended.cost, ended.stopped_at) : ended.cost;
  return Sample{&ended.point, cost, trial.id};
}

std::vector<Sample> History::samples() const {
  Forecast forecast(*this);
  std::vector<Sample> samples;
  samples.reserve(ended_.size() + running_.size());
  for (const auto& [point, cost, trial_id, stopped_at] : ended_) {
    samples.push_back({&point, stopped_at > 0 ? forecast.of(cost, stopped_at) : cost, trial_id});
  }
  for (const auto& [trial_id, trial] : running_) {
    if (trial.curve.steps.empty()) continue;
    samples.push_back(
        {&trial.point, forecast.of(trial.curve.last(), trial.curve.length()), trial_id});
  }
  return samples;
}

std::vector<const Point*> History::silent() const {
  std::vector<const Point*> points;
  for (const auto& entry : running_) {
    if (entry.second.curve.steps.empty()) points.push_back(&entry.second.point);
  }
  return points;
}

bool History::was_started(const Point& point) const { return started_.contains(key_of(point)); }

bool History::is_running(const Point& point) const {
  const std::uint64_t key = key_of(point);
  return started_.contains(key) && std::ranges::any_of(running_, [key](const auto& entry) {
           return entry.second.key == key;
         });
}

void History::thin_out() {
  std::vector<double> costs;
  costs.reserve(ended_.size());
  for (const Ended& each : ended_) costs.push_back(each.stopped_at > 0 ? INFINITY : each.cost);
  const auto eighth = costs.begin() + std::ssize(costs) / 8;
  std::ranges::nth_element(costs, eighth);
  bool is_dropped = false;
  std::erase_if(ended_, [&](const Ended& each) {
    if (each.stopped_at == 0 && each.cost < *eighth) return false;
    is_dropped = !is_dropped;
    return is_dropped;
  });
}

}  // namespace tuned::tune::detail
