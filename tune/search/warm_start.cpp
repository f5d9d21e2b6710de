// A past search first offers its best points. Once there are new results, most of its turns go to
// the point of highest expected improvement by a model of those results, weighted by the past
// search's own model as by a prior that fades. It is trusted as far as it orders the new results
// rightly.
#include "tune/search/warm_start.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>

#include "tune/search/gp/steps.hpp"
#include "tune/search/past_model.hpp"

namespace tuned::tune::detail {
namespace {

/// After so many suggestions in one run, the searcher knows more than a past search can tell.
constexpr int max_warm_suggestions = 200;
constexpr std::size_t max_judged_results = 96;
/// A past search begins as if it had shown this rank correlation, on so many results.
constexpr double first_trust = 0.6;
constexpr double weight_of_first_trust = 2;
/// Its share of turns rises from none to the most between these correlations.
constexpr double least_trust = 0.15;
constexpr double full_trust = 0.55;
constexpr double max_share = 0.75;
/// How far a past best point must be from every trial so far.
constexpr double least_novelty = 0.1;
constexpr std::size_t least_modelled_results = 4;
/// The prior's exponent, times the number of new results.
constexpr double prior_strength = 60;
/// Once there is a model, one in so many of its turns still goes to a past best point.
constexpr std::size_t turns_per_leader = 3;
constexpr std::size_t num_warm_candidates = 384;

/// Kendall's tau, with ties left out of the count.
double rank_correlation(const std::vector<Sample>& samples, const std::vector<double>& predicted) {
  double sum = 0;
  double pairs = 0;
  for (std::size_t one = 0; one < samples.size(); ++one) {
    for (std::size_t other = 0; other < one; ++other) {
      if (samples[one].cost == samples[other].cost || predicted[one] == predicted[other]) continue;
      const bool is_better = samples[one].cost < samples[other].cost;
      sum += is_better == (predicted[one] < predicted[other]) ? 1 : -1;
      ++pairs;
    }
  }
  return pairs > 0 ? sum / pairs : 0;
}

std::vector<Point> points_of(const std::vector<Sample>& samples) {
  std::vector<Point> points;
  points.reserve(samples.size());
  for (const Sample& sample : samples) points.push_back(*sample.point);
  return points;
}

double share_of_turns(const PastModel& model, const std::vector<Sample>& samples) {
  const double evidence = std::max(static_cast<double>(samples.size()) - 1, 0.0);
  const double agreement = rank_correlation(samples, model.predict(points_of(samples)));
  const double trust = (agreement * evidence + first_trust * weight_of_first_trust) /
                       (evidence + weight_of_first_trust);
  return max_share * std::clamp((trust - least_trust) / (full_trust - least_trust), 0.0, 1.0);
}

/// The best past point that is unlike every trial so far.
std::optional<Point> next_leader(const PastModel& model, SuggestContext& context) {
  std::vector<const Point*> tried = context.history().silent();
  for (const Sample& sample : context.samples()) tried.push_back(sample.point);
  for (Point point : model.leaders()) {
    context.settle(point);
    const auto is_close = [&](const Point* other) {
      return mean_distance(context.encoding(), point, *other) < least_novelty;
    };
    if (std::ranges::none_of(tried, is_close) && context.allows(point)) return point;
  }
  return std::nullopt;
}

/// A past best point, a new best point or a mix of the two, with some values moved or drawn anew.
Point variation(const PastModel& model, const std::vector<Sample>& ranking,
                SuggestContext& context) {
  Draws& draws = context.draws();
  const auto favouring_first = [&draws](std::size_t count) {
    return static_cast<std::size_t>(std::pow(draws.unit(), 3) * static_cast<double>(count));
  };
  Point point = model.leaders()[favouring_first(model.leaders().size())];
  const Point& own = *ranking[favouring_first(std::min<std::size_t>(ranking.size(), 4))].point;
  const double share_of_own = static_cast<double>(draws.below(3)) / 2;
  const double chance_of_new = draws.unit() * 1.5 / static_cast<double>(point.size());
  const double reach = draws.below(4) == 0 ? 0 : 0.3 * std::pow(0.05, draws.unit());
  for (std::size_t axis = 0; axis < point.size(); ++axis) {
    if (draws.unit() < share_of_own) point[axis] = own[axis];
    if (draws.unit() < chance_of_new) point[axis] = idle;
    if (context.encoding()[axis].is_categorical) continue;
    point[axis] = std::clamp(point[axis] + reach * draws.normal(), 0.0, 1.0);
  }
  context.settle(point);
  return point;
}

/// The past search's prediction is one more axis, so the model finds out how much that explains.
std::vector<GaussianProcess::Input> inputs_with(const Encoding& encoding,
                                                const std::vector<Point>& points,
                                                const std::vector<double>& predicted) {
  std::vector<GaussianProcess::Input> inputs;
  inputs.reserve(points.size());
  for (std::size_t at = 0; at < points.size(); ++at) {
    inputs.emplace_back(input_at(encoding, points[at])).push_back(predicted[at]);
  }
  return inputs;
}

std::optional<Point> most_promising(const PastModel& model, SuggestContext& context) {
  const Encoding& encoding = context.encoding();
  std::vector<Sample> ranking = context.ranking();
  ranking.resize(std::min(ranking.size(), max_judged_results));
  if (ranking.size() < least_modelled_results || !AcquisitionOptimizer::can_model(ranking) ||
      encoding.size() > max_gp_axes) {
    return std::nullopt;
  }
  const auto inputs_of = [&](const std::vector<Point>& points) {
    return inputs_with(encoding, points, model.predict(points));
  };
  GaussianProcess::Data data{categorical_axes(encoding), inputs_of(points_of(ranking)), {}};
  data.is_categorical.push_back(false);
  for (const Sample& sample : ranking) data.costs.push_back(sample.cost);
  GaussianProcess::Shape shape;
  GaussianProcess process(data, shape, effort_for(ranking.size(), encoding.size()));
  const double incumbent = std::ranges::min(process.fitted());
  std::vector<Point> running;
  for (const Point* point : context.history().silent()) {
    if (running.size() < max_judged_results) running.push_back(*point);
  }
  process.assume(inputs_of(running));

  std::vector<Point> points(num_warm_candidates);
  for (Point& point : points) point = variation(model, ranking, context);
  const std::vector<GaussianProcess::Input> inputs = inputs_of(points);
  const double exponent = prior_strength / static_cast<double>(ranking.size());
  std::optional<Point> best;
  double best_score = -INFINITY;
  for (std::size_t at = 0; const auto& [mean, deviation] : process.predict(inputs)) {
    const double score =
        log_expected_improvement(incumbent - mean, deviation).value - exponent * inputs[at].back();
    if (score > best_score && context.allows(points[at])) {
      best_score = score;
      best = points[at];
    }
    ++at;
  }
  return best;
}

class WarmSearcher final : public Searcher {
 public:
  WarmSearcher(Setup setup, std::unique_ptr<Searcher> searcher, std::vector<PastSearch> past,
               double phase)
      : setup_(std::move(setup)),
        searcher_(std::move(searcher)),
        past_(std::move(past)),
        phase_(phase) {}

  Suggestion suggest(const Request& request) override {
    // Where an answer went unused, the searcher gives the next.
    const bool is_first_request = std::exchange(asked_for_, request.trial_id) != request.trial_id;
    if (is_first_request && is_active()) {
      ++suggestions_;
      if (const std::optional<Point> point = by_the_past(request)) return encoding_.decode(*point);
    }
    return searcher_->suggest(request);
  }

  void on_start(int trial_id, const Params& params) override {
    if (is_active()) history_.on_start(trial_id, params);
    searcher_->on_start(trial_id, params);
  }

  void on_clone(int trial_id, int source_id) override { searcher_->on_clone(trial_id, source_id); }

  void on_report(const Report& report) override {
    if (is_active()) history_.on_report(report);
    searcher_->on_report(report);
  }

  void on_end(const TrialResult& trial) override {
    if (is_active()) history_.on_end(trial);
    searcher_->on_end(trial);
  }

  [[nodiscard]] bool takes_hints() const override { return searcher_->takes_hints(); }

 private:
  [[nodiscard]] bool is_active() const {
    return suggestions_ < max_warm_suggestions && encoding_.size() > 0;
  }

  /// Nothing where it is the searcher's turn.
  std::optional<Point> by_the_past(const Request& request) {
    // Not in the constructor, since only the searcher's own thread may take its time.
    for (PastSearch& past : std::exchange(past_, {}))
      models_.emplace_back(encoding_, std::move(past));
    // Multiples of the golden ratio spread any share evenly over the turns.
    const double place = std::fmod(phase_ + request.trial_id * std::numbers::phi, 1);
    if (place >= max_share) return std::nullopt;

    SuggestContext context(setup_, encoding_, history_, request,
                           Draws(Draws::mix(~setup_.seed), request.trial_id));
    std::vector<Sample> judged = context.samples();
    std::erase_if(judged, has_failed);
    judged.resize(std::min(judged.size(), max_judged_results));
    std::vector<const PastModel*> trusted;
    for (const PastModel& model : models_) {
      if (place < share_of_turns(model, judged)) trusted.push_back(&model);
    }
    if (trusted.empty()) return std::nullopt;
    const std::size_t turn = turns_++;
    const PastModel& model = *trusted[turn % trusted.size()];
    if (turn / trusted.size() % turns_per_leader == 0) {
      if (std::optional<Point> point = next_leader(model, context)) return point;
    }
    std::optional<Point> point = most_promising(model, context);
    return point ? point : next_leader(model, context);
  }

  Setup setup_;
  Encoding encoding_{setup_.space};
  History history_{setup_, encoding_};
  std::unique_ptr<Searcher> searcher_;
  std::vector<PastSearch> past_;  ///< Until it is in `models_`.
  std::vector<PastModel> models_;
  double phase_;
  int asked_for_ = -1;
  int suggestions_ = 0;
  std::size_t turns_ = 0;  ///< Those that past searches have had.
};

}  // namespace

std::unique_ptr<Searcher> warmed(const Setup& setup, std::unique_ptr<Searcher> searcher,
                                 std::vector<PastSearch> past, double phase) {
  if (past.empty()) return searcher;
  return std::make_unique<WarmSearcher>(setup, std::move(searcher), std::move(past), phase);
}

}  // namespace tuned::tune::detail
