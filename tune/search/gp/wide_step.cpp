#include <algorithm>

#include "tune/search/gp/steps.hpp"
#include "tune/search/model/methods.hpp"
#include "tune/space/settings.hpp"

namespace tuned::tune {
namespace detail {
namespace {

constexpr std::size_t max_looked_at = 600;

double squared_distance(const Encoding& encoding, const Point& one, const Point& other) {
  double sum = 0;
  for (std::size_t axis = 0; axis < one.size(); ++axis)
    sum += encoding.gap(axis, one[axis], other[axis]);
  return sum;
}

/// The best samples, and an ever sparser selection of the worse.
std::vector<Sample> shortlist(const std::vector<Sample>& ranking, std::size_t most) {
  if (ranking.size() <= most) return ranking;
  std::vector<Sample> listed;
  const auto surplus = static_cast<double>(ranking.size() - most);
  for (std::size_t at = 0; at < most; ++at) {
    const double share = static_cast<double>(at) / static_cast<double>(most);
    listed.push_back(ranking[at + static_cast<std::size_t>(surplus * share * share * share)]);
  }
  return listed;
}

/// Picks half the samples by rank, then each time the furthest from those picked. Best first.
std::vector<Sample> spread_of(SuggestContext& context, double blur) {
  const Encoding& encoding = context.encoding();
  const std::size_t most = max_samples_for(encoding.size());
  std::vector<Sample> listed = shortlist(context.ranking(), std::min(max_looked_at, 4 * most));
  if (blur == 0 && listed.size() <= most) return listed;
  std::vector<double> room(listed.size(), INFINITY);
  std::vector<std::size_t> taken;
  for (std::size_t next = 0; taken.size() < most;) {
    while (next < listed.size() && room[next] <= blur * blur) ++next;
    if (next == listed.size()) break;
    const auto furthest = static_cast<std::size_t>(std::ranges::max_element(room) - room.begin());
    const Point& point =
        *listed[taken.emplace_back(taken.size() < most / 2 ? next : furthest)].point;
    for (std::size_t at = next; at < listed.size(); ++at) {
      room[at] = std::min(room[at], squared_distance(encoding, point, *listed[at].point));
    }
  }
  std::ranges::sort(taken);
  std::vector<Sample> samples;
  samples.reserve(taken.size());
  for (const std::size_t at : taken) samples.push_back(listed[at]);
  return samples;
}

/// The whole space, less the far tails of normal distributions, until the best sample nears them.
Box likely_box(SuggestContext& context) {
  constexpr double tail = 0.02;
  const Point& best = *context.ranking().front().point;
  Box box = AcquisitionOptimizer::unit_box(best.size());
  for (std::size_t axis = 0; axis < best.size(); ++axis) {
    if (!context.encoding()[axis].domain->bell()) continue;
    box.low[axis] = std::fmin(tail, best[axis] / 4);
    box.high[axis] = 1 - std::fmin(tail, (1 - best[axis]) / 4);
  }
  return box;
}

/// In too many dimensions for a Gaussian process, TPE takes its place.
std::unique_ptr<Method> gp_method(const Setup& /*setup*/, const Encoding& encoding) {
  if (encoding.size() > max_gp_axes) return tpe_method(TpeOptions().candidates);
  return std::make_unique<WideStep>(0);
}

}  // namespace

std::size_t max_samples_for(std::size_t axes) { return axes <= 12 ? 160 : axes <= 40 ? 128 : 88; }

int effort_for(std::size_t samples, std::size_t axes) {
  const auto count = static_cast<double>(samples);
  const double work = count * count * (count + 8 * static_cast<double>(axes));
  return static_cast<int>(std::clamp(1.5e7 / work, 4.0, 25.0));
}

std::optional<Point> WideStep::answer_with(SuggestContext& context, double exploration) {
  std::vector<Sample> samples = spread_of(context, blur_);
  if (!AcquisitionOptimizer::can_model(samples)) return std::nullopt;
  const std::size_t axes = context.encoding().size();
  int effort = effort_for(samples.size(), axes);
  // Refit from scratch at times: a shape that is only refined keeps its early mistakes.
  if (const std::size_t ended = context.history().num_ended();
      shape_.empty() || (ended < max_samples_for(axes) && 2 * ended >= 3 * fitted_at_)) {
    shape_.clear();
    fitted_at_ = ended;
    effort *= 2;
  }
  AcquisitionOptimizer optimizer(context, std::move(samples), AcquisitionOptimizer::unit_box(axes),
                                 shape_, effort);
  return optimizer.best_in({likely_box(context), true, exploration});
}

}  // namespace detail

MakeSearcher gp(GpOptions options) {
  return [options](const Setup& setup) {
    detail::check_setting("gp", "initial_trials", options.initial_trials, 0);
    return detail::searcher_by(setup, options.initial_trials, detail::gp_method);
  };
}

}  // namespace tuned::tune
