// Bergstra et al., "Algorithms for Hyper-Parameter Optimization", 2011, with the joint densities of
// Falkner et al., "BOHB", 2018. The best trials make one density and the rest another, and of some
// draws from the first, the one with the highest ratio is taken. Trials that have yet to report
// are among the rest, which keeps trials that run together apart. So are failures, unless they look
// like chance.
#include <algorithm>

#include "tune/search/model/methods.hpp"
#include "tune/search/pareto/pareto_searcher.hpp"
#include "tune/space/check.hpp"

namespace tuned::tune {
namespace detail {
namespace {

constexpr double good_share = 0.15;
constexpr std::size_t max_good = 25;
/// The rest are thinned to this many, and further in a wide space.
constexpr std::size_t max_rest = 512;
constexpr std::size_t max_rest_coordinates = 16'384;
constexpr double least_width = 1e-3;

/// A weighted mixture of one kernel for each point, and of the space's own distribution. On an axis
/// that does not apply at its point, a kernel is that distribution too.
class Parzen {
 public:
  Parzen(const Encoding& encoding, std::vector<const Point*> points, std::vector<double> weights,
         double floor)
      : encoding_(encoding), points_(std::move(points)), weights_(std::move(weights)) {
    for (const double weight : weights_) total_ += weight;
    const auto count = static_cast<double>(points_.size());
    // Scott's rule.
    const double shrink = std::pow(count + 1, -1 / (static_cast<double>(encoding.size()) + 4));
    columns_.reserve(points_.size() * encoding.size());
    for (std::size_t index = 0; index < encoding.size(); ++index) {
      for (const Point* point : points_) columns_.push_back((*point)[index]);
      const Axis& axis = encoding[index];
      if (axis.is_categorical) {
        widths_.push_back(std::clamp(axis.count / (count + axis.count), 0.15, 0.7));
      } else {
        const double a_step = axis.count > 0 ? 0.7 / axis.count : 0;
        widths_.push_back(std::max({shrink * deviation(column(index)), floor, a_step}));
      }
    }
  }

  [[nodiscard]] Point draw(Draws& draws) const {
    double ticket = draws.unit() * total_;
    const auto centre =
        std::ranges::find_if(weights_, [&](double weight) { return (ticket -= weight) < 0; });
    Point point(encoding_.size(), idle);
    if (centre == weights_.end()) return point;
    point = *points_[static_cast<std::size_t>(centre - weights_.begin())];
    for (std::size_t index = 0; index < point.size(); ++index) {
      double& coordinate = point[index];
      if (encoding_[index].is_categorical) {
        if (draws.unit() < widths_[index]) coordinate = idle;
      } else if (draws.unit() < stray_) {
        coordinate = idle;
      } else {
        coordinate = 1 - std::abs(1 - std::abs(coordinate + widths_[index] * draws.normal()));
      }
    }
    return point;
  }

  [[nodiscard]] double log_density(const Point& point) const {
    std::vector<double> logs(points_.size());
    for (std::size_t index = 0; index < point.size(); ++index) {
      if (!std::isnan(point[index])) add_axis(index, point[index], logs);
    }
    const double top = logs.empty() ? 0 : std::max(0.0, std::ranges::max(logs));
    double sum = std::exp(-top);
    for (std::size_t at = 0; at < logs.size(); ++at) {
      if (logs[at] > top - 20) sum += weights_[at] * std::exp(logs[at] - top);
    }
    return top + std::log(sum / total_);
  }

 private:
  [[nodiscard]] std::span<const double> column(std::size_t index) const {
    return std::span(columns_).subspan(index * points_.size(), points_.size());
  }

  [[nodiscard]] double deviation(std::span<const double> column) const {
    double total = 0;
    double sum = 0;
    double squares = 0;
    int count = 0;
    for (std::size_t at = 0; at < column.size(); ++at) {
      if (std::isnan(column[at])) continue;
      ++count;
      total += weights_[at];
      sum += weights_[at] * column[at];
      squares += weights_[at] * column[at] * column[at];
    }
    if (count < 2) return 0.2;
    return std::sqrt(std::max(0.0, squares / total - sum * sum / (total * total)));
  }

  void add_axis(std::size_t index, double coordinate, std::vector<double>& logs) const {
    const std::span<const double> centres = column(index);
    const double width = widths_[index];
    if (encoding_[index].is_categorical) {
      const double same = std::log((1 - width) * encoding_[index].count + width);
      const double other = std::log(width);
      for (std::size_t at = 0; at < logs.size(); ++at) {
        if (!std::isnan(centres[at])) logs[at] += centres[at] == coordinate ? same : other;
      }
      return;
    }
    const double peak = std::log(normal_density(0) / width);
    const double slope = 0.5 / (width * width);
    const double least = std::log(stray_);
    for (std::size_t at = 0; at < logs.size(); ++at) {
      const double gap = coordinate - centres[at];
      const double term = std::max(peak - slope * gap * gap, least);
      logs[at] += std::isnan(term) ? 0 : term;
    }
  }

  const Encoding& encoding_;
  std::vector<const Point*> points_;
  std::vector<double> weights_;
  double total_ = 1;  ///< With that of the space's own distribution.
  /// The chance that a draw leaves its kernel on an axis, without which a value that all the best
  /// trials happen to share would never be questioned.
  double stray_ = 0.4 / static_cast<double>(encoding_.size() + 1);
  std::vector<double> columns_;
  /// A deviation; on a categorical axis, the chance of a random category.
  std::vector<double> widths_;
};

class Tpe final : public Method {
 public:
  explicit Tpe(int candidates) : candidates_(candidates) {}

  std::optional<Point> answer(SuggestContext& context) override {
    std::vector<Sample> samples = context.samples();
    const auto size = static_cast<double>(samples.size());
    auto split = samples.begin() + static_cast<std::ptrdiff_t>(
                                       std::min<double>(std::ceil(good_share * size), max_good));
    std::ranges::partial_sort(samples, split, {}, [](const Sample& sample) {
      return std::pair(sample.cost, sample.trial_id);
    });
    while (split != samples.begin() && std::isinf(std::prev(split)->cost)) --split;
    // The width has a slowly falling floor, or the density would collapse onto the best few.
    const double floor = std::max(least_width, 0.35 / std::sqrt(size));
    const Parzen good = of_the_best(context, {samples.begin(), split}, floor);
    const Parzen rest = of_the_rest(context, {split, samples.end()}, floor);

    std::optional<Point> best;
    double highest = -INFINITY;
    const int tries = context.encoding().size() > max_rest ? 4 : candidates_;
    for (int made = 0; made < tries || (!best && made < 8 * tries); ++made) {
      Point point = good.draw(context.draws());
      context.settle(point);
      if (!context.allows(point)) continue;
      const double ratio = good.log_density(point) - rest.log_density(point);
      if (ratio > highest) best = std::move(point);
      highest = std::max(highest, ratio);
    }
    return best;
  }

 private:
  /// The better a trial, the more it weighs.
  static Parzen of_the_best(const SuggestContext& context, std::span<const Sample> samples,
                            double floor) {
    std::vector<const Point*> points;
    std::vector<double> weights;
    for (const Sample& sample : samples) {
      points.push_back(sample.point);
      weights.push_back(
          std::log(static_cast<double>(samples.size() + 1) / static_cast<double>(points.size())) +
          0.3);
    }
    return {context.encoding(), std::move(points), std::move(weights), floor};
  }

  static Parzen of_the_rest(SuggestContext& context, std::span<Sample> samples, double floor) {
    const std::size_t most =
        std::clamp<std::size_t>(max_rest_coordinates / context.encoding().size(), 8, max_rest);
    std::vector<const Point*> points = context.history().silent();
    if (points.size() > most)
      points.erase(points.begin(), points.end() - static_cast<std::ptrdiff_t>(most));
    for (std::size_t at = 0; at < std::min(most, samples.size()); ++at) {
      std::swap(samples[at], samples[at + context.draws().below(samples.size() - at)]);
      if (!context.is_chance_failure(samples[at])) points.push_back(samples[at].point);
    }
    std::vector<double> weights(points.size(), 1);
    return {context.encoding(), std::move(points), std::move(weights), floor};
  }

  int candidates_;
};

}  // namespace

std::unique_ptr<Method> tpe_method(int candidates) { return std::make_unique<Tpe>(candidates); }

}  // namespace detail

MakeSearcher tpe(TpeOptions options) {
  return [options](const Setup& setup) {
    detail::check_setting("tpe", "initial_trials", options.initial_trials, 0);
    detail::check_setting("tpe", "candidates", options.candidates, 1, 100'000);
    return detail::searcher_for_all_goals(
        setup, options.initial_trials, detail::ParetoMethod::by_rank,
        [&](const auto&...) { return detail::tpe_method(options.candidates); });
  };
}

}  // namespace tuned::tune
