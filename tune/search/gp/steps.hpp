// Two ways to use a Gaussian process. Each keeps its fitted shape from one answer to the next.
#pragma once

#include "tune/search/gp/acquisition_optimizer.hpp"

namespace tuned::tune::detail {

/// A model's shape, which each answer refines.
struct RunningFit {
  /// Clears the shape where a fresh fit is due, and gives the effort to spend on it.
  [[nodiscard]] int prepare(std::size_t ended, std::size_t samples, std::size_t axes);

  GaussianProcess::Shape shape;
  std::size_t fitted_at = 0;  ///< How many trials had ended when it was last fitted afresh.
};

/// Models the whole space, by the best samples and a spread of the others.
class WideStep final : public Method {
 public:
  struct Options {
    double blur = 0;          ///< Samples that lie this near to a better one are left out.
    bool warps_axes = false;  ///< As in GaussianProcess::Data, unless there are many axes.
  };

  explicit WideStep(Options options) : options_(options) {}

  std::optional<Point> answer(SuggestContext& context) override { return answer_with(context, 1); }
  /// With the model's deviations taken `exploration` times as large.
  [[nodiscard]] std::optional<Point> answer_with(SuggestContext& context, double exploration);
  [[nodiscard]] const GaussianProcess::Shape& shape() const { return fit_.shape; }

 private:
  Options options_;
  RunningFit fit_;
};

/// Models only the samples around the best one, and looks only among the nearest of them. So its
/// region shrinks as trials gather, and widens when the best moves away from them.
class CloseStep final : public Method {
 public:
  /// `wide` tells which axes matter, and must outlive it.
  explicit CloseStep(const WideStep& wide) : wide_(wide) {}

  std::optional<Point> answer(SuggestContext& context) override;

 private:
  const WideStep& wide_;
  GaussianProcess::Shape shape_;
};

/// At most `most` samples, in their order: half from the front, then each time the furthest from
/// those picked. Samples within `blur` of an earlier one are left out.
[[nodiscard]] std::vector<Sample> spread_of(const Encoding& encoding,
                                            const std::vector<Sample>& ranking, std::size_t most,
                                            double blur);
/// How many samples a Gaussian process over so many axes may have, to answer in milliseconds.
[[nodiscard]] std::size_t max_samples_for(std::size_t axes);
/// Likewise, how many evaluations of its likelihood.
[[nodiscard]] int effort_for(std::size_t samples, std::size_t axes);

}  // namespace tuned::tune::detail
