#include "tune/search/model/history.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include "tune/space/draws.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::size_t max_ended = 16'384;
constexpr std::size_t max_kept_coordinates = std::size_t{1} << 21U;
/// So many of the newest trials get their forecasts from all that is known by now.
constexpr std::size_t max_revised = 128;
constexpr std::size_t max_leaders = 15;

std::uint64_t key_of(const Point& point) {
  std::uint64_t key = 0;
  for (const double coordinate : point) {
    // As a float, since a value's way to its coordinate and back may change the last digits.
    key = Draws::mix(key + 1 + std::bit_cast<std::uint32_t>(static_cast<float>(coordinate)));
  }
  return key;
}

/// `sample` has the last cost of a curve that has `length` iterations so far.
Sample forecast_for(Sample sample, const Curve::Summary& summary, int length,
                    const CurveModel& model) {
  if (has_failed(sample) || length >= model.longest()) return sample;
  const auto forecast = model.forecast(sample.trial_id, *sample.point, summary);
  if (!forecast || !std::isfinite(forecast->cost)) return sample;
  // A forecast does not beat the trials that ran longer, unless the early cost already did.
  const double guess = std::max(forecast->cost, model.best());
  sample.cost = forecast->cost <= sample.cost ? std::min(sample.cost, guess) : guess;
  return sample;
}

}  // namespace

Sample History::sample_of(const Ended& ended, const CurveModel& model) {
  const Sample sample{&ended.point, ended.cost, ended.trial_id};
  return ended.stopped_at > 0 ? forecast_for(sample, ended.summary, ended.stopped_at, model)
                              : sample;
}

void History::on_start(int trial_id, const Params& params) {
  Point point = encoding_.encode(params);
  const std::uint64_t key = key_of(point);
  started_.insert(key);
  running_[trial_id] = {std::move(point), key};
}

void History::on_report(const Report& report) {
  const auto trial = running_.find(report.trial_id);
  if (trial != running_.end()) trial->second.curve.add(setup_, report);
}

std::optional<Sample> History::on_end(const TrialResult& trial) {
  auto running = running_.extract(trial.id);
  if (!running) return std::nullopt;
  Curve& curve = running.mapped().curve;
  const bool is_stopped = trial.state == TrialState::stopped;
  if (is_stopped && curve.length() == 0) return std::nullopt;
  if (ended_.size() >= std::min(max_ended, 64 + max_kept_coordinates / (encoding_.size() + 1))) {
    thin_out();
  }
  ++num_ended_;
  if (is_stopped) ++num_stopped_;
  const double last = is_stopped ? curve.last() : setup_.cost(trial);
  const std::uint64_t key = running.mapped().key;
  if (!std::isfinite(last)) {
    failed_.insert(key);
  } else if (failed_.erase(key) > 0) {  // The point did not cause its earlier failure.
    std::erase_if(ended_, [key](const Ended& each) {
      return !std::isfinite(each.cost) && key_of(each.point) == key;
    });
  }
  Ended& ended = ended_.emplace_back(Ended{std::move(running.mapped().point), last, trial.id,
                                           is_stopped ? curve.length() : 0, curve.summary()});
  model_.add({trial.id, ended.point, std::move(curve), last}, !is_stopped);
  const Sample sample = sample_of(ended, model_);
  ended.settled = sample.cost;
  if (ended_.size() > max_revised) {
    Ended& older = ended_[ended_.size() - max_revised - 1];
    older.settled = sample_of(older, model_).cost;
  }
  return sample;
}

std::vector<Sample> History::samples() const {
  // Until a trial has completed, those that have run furthest show how curves go on.
  std::optional<CurveModel> provisional;
  if (!model_.has_complete()) {
    provisional = model_;
    std::vector<std::pair<int, int>> leaders;  // Their lengths and ids.
    leaders.reserve(running_.size());
    for (const auto& [trial_id, trial] : running_) {
      leaders.emplace_back(trial.curve.length(), trial_id);
    }
    std::ranges::sort(leaders);
    for (const auto& leader : std::span(leaders).last(std::min(leaders.size(), max_leaders))) {
      const Running& trial = running_.at(leader.second);
      provisional->add({leader.second, trial.point, trial.curve, trial.curve.last()}, false);
    }
  }
  const CurveModel& model = provisional ? *provisional : model_;
  std::vector<Sample> samples;
  samples.reserve(ended_.size() + running_.size());
  for (const Ended& ended : ended_) {
    const bool is_new = ended_.size() - samples.size() <= max_revised;
    samples.push_back(is_new ? sample_of(ended, model)
                             : Sample{&ended.point, ended.settled, ended.trial_id});
  }
  for (const auto& [trial_id, trial] : running_) {
    const Curve& curve = trial.curve;
    if (curve.length() == 0) continue;
    samples.push_back(forecast_for({&trial.point, curve.last(), trial_id}, curve.summary(),
                                   curve.length(), model));
  }
  return samples;
}

std::vector<const Point*> History::silent() const {
  std::vector<const Point*> points;
  for (const auto& entry : running_) {
    if (entry.second.curve.length() == 0) points.push_back(&entry.second.point);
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
