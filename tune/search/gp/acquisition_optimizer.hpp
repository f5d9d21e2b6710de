#pragma once

#include <optional>
#include <vector>

#include "tune/search/gp/gaussian_process.hpp"
#include "tune/search/model/descent.hpp"
#include "tune/search/model/suggest_context.hpp"

namespace tuned::tune::detail {

struct LogEi {
  double value = 0;
  double by_gain = 0;  ///< Its derivatives.
  double by_deviation = 0;
};

/// Of a normal cost whose mean is `gain` below the best. `deviation` is above 0.
[[nodiscard]] LogEi log_expected_improvement(double gain, double deviation);

/// With more axes, fitting a Gaussian process takes too long.
constexpr std::size_t max_gp_axes = 128;

/// Fits a Gaussian process to samples, and finds the point of highest expected improvement.
class AcquisitionOptimizer {
 public:
  /// Where to look. Categories are free only in the whole space.
  struct Region {
    Box box;
    bool is_whole = false;
    double exploration = 1;  ///< What the model's deviations are multiplied by.
  };

  /// `samples` are finite, the best first, and can_model(). `frame` is about what they span. With
  /// `warps_axes`, as in GaussianProcess::Data, it is the unit box.
  AcquisitionOptimizer(SuggestContext& context, std::vector<Sample> samples, Box frame,
                       GaussianProcess::Shape& shape, int effort, bool warps_axes = false);

  [[nodiscard]] static bool can_model(std::span<const Sample> samples) {
    return samples.size() > 2 && samples.front().cost < samples.back().cost;
  }
  [[nodiscard]] static Box unit_box(std::size_t axes) {
    return {std::vector<double>(axes, 0), std::vector<double>(axes, 1)};
  }

  /// The allowed point with the highest expected improvement that it finds in `region`.
  [[nodiscard]] std::optional<Point> best_in(Region region);

 private:
  struct Candidate {
    Point point;
    double score = 0;
  };

  [[nodiscard]] GaussianProcess::Input input_of(const Point& point) const;
  [[nodiscard]] GaussianProcess::Data data(bool warps_axes) const;
  void allow_for_trials_without_a_cost();
  [[nodiscard]] Point scattered(std::size_t turn);
  /// Makes the points valid, scores them and keeps them as candidates. Returns the best.
  Candidate consider(std::vector<Point> points);
  [[nodiscard]] Point climbed(const Point& start, bool moves_steps) const;
  [[nodiscard]] std::vector<Point> neighbours(const Point& point);
  void polish(const Candidate& start);
  [[nodiscard]] std::vector<Candidate> best_allowed(std::size_t count);

  SuggestContext& context_;
  const Encoding& encoding_;
  std::vector<Sample> samples_;
  Box frame_;
  GaussianProcess process_;
  double incumbent_;
  Region region_;
  std::vector<Candidate> candidates_;
};

}  // namespace tuned::tune::detail
