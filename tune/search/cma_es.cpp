// Hansen, "The CMA Evolution Strategy: A Tutorial", 2016, with its default constants and the active
// update. A restart doubles the population (Auger and Hansen, 2005).
//
// A generation is the next trials to end, whenever they were drawn. Steps are therefore clipped as
// for injected solutions (Hansen, 2011), and no trial waits for another. Categories have
// probabilities of their own, which move towards those of the selected trials.
#include <Eigen/Core>
#include <Eigen/Eigenvalues>
#include <algorithm>

#include "tune/search/model/methods.hpp"
#include "tune/search/pareto/goals.hpp"
#include "tune/space/check.hpp"

namespace tuned::tune {
namespace detail {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// Past this many axes, only each one's own variance adapts (Ros and Hansen, 2008).
constexpr Index max_coupled_axes = 80;
constexpr int max_population = 2048;
constexpr double least_step = 1e-7;
constexpr int max_draws = 40;

/// Table 1 of the tutorial.
struct Constants {
  Constants(double n, int population, bool is_diagonal)
      : weights(population), parents(population / 2) {
    for (Index rank = 0; rank < population; ++rank) {
      weights[rank] = std::log((population + 1) / 2.0 / static_cast<double>(rank + 1));
    }
    auto good = weights.head(parents);
    auto bad = weights.tail(population - parents);
    good /= good.sum();
    mass = 1 / good.squaredNorm();
    step_rate = (mass + 2) / (n + mass + 5);
    damping = 1 + 2 * std::max(0.0, std::sqrt((mass - 1) / (n + 1)) - 1) + step_rate;
    path_rate = (4 + mass / n) / (n + 4 + 2 * mass / n);
    const double speed = is_diagonal ? (n + 2) / 3 : 1;
    rank_one = speed * 2 / ((n + 1.3) * (n + 1.3) + mass);
    rank_mu =
        std::min(1 - rank_one, speed * 2 * (mass - 1.75 + 1 / mass) / ((n + 2) * (n + 2) + mass));
    const double bad_mass = bad.sum() * bad.sum() / bad.squaredNorm();
    bad *= std::min({1 + rank_one / rank_mu, 1 + 2 * bad_mass / (mass + 2),
                     (1 - rank_one - rank_mu) / (n * rank_mu)}) /
           -bad.sum();
    typical_norm = std::sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n));
  }

  VectorXd weights;
  Index parents;
  double mass, step_rate, damping, path_rate, rank_one, rank_mu, typical_norm;
};

/// The normal distribution over the ordered axes, from one start to its end.
class Cloud {
 public:
  Cloud(VectorXd mean, double sigma, int population)
      : size_(mean.size()),
        is_diagonal_(size_ > max_coupled_axes),
        constants_(static_cast<double>(std::max<Index>(size_, 1)), population, is_diagonal_),
        mean_(std::move(mean)),
        sigma_(sigma),
        scales_(VectorXd::Ones(size_)),
        step_path_(VectorXd::Zero(size_)),
        path_(step_path_) {
    if (!is_diagonal_) covariance_ = directions_ = MatrixXd::Identity(size_, size_);
  }

  [[nodiscard]] VectorXd draw(Draws& draws) const {
    VectorXd step(size_);
    for (Index at = 0; at < size_; ++at) step[at] = sigma_ * scales_[at] * draws.normal();
    if (!is_diagonal_) step = directions_ * step;
    return mean_ + step;
  }

  /// `points` has a column for each trial, the best first.
  void update(const MatrixXd& points) {
    if (size_ == 0) return;
    const Constants& c = constants_;
    const auto n = static_cast<double>(size_);
    const double longest = std::sqrt(n) + 2 * n / (n + 2);
    MatrixXd steps = (points.colwise() - mean_) / sigma_;
    VectorXd weights = c.weights;
    for (Index rank = 0; rank < steps.cols(); ++rank) {
      const double length = std::max(whitened(steps.col(rank)).norm(), 1e-9);
      if (rank >= c.parents) weights[rank] *= n / (length * length);
      if (rank < c.parents && length > longest) steps.col(rank) *= longest / length;
    }
    const VectorXd move = steps.leftCols(c.parents) * weights.head(c.parents);
    mean_ += sigma_ * move;
    const auto gain = [&c](double rate) { return std::sqrt(rate * (2 - rate) * c.mass); };
    step_path_ = (1 - c.step_rate) * step_path_ + gain(c.step_rate) * whitened(move);
    const double progress = step_path_.norm() / c.typical_norm;
    const double warmth = std::sqrt(1 - std::pow(1 - c.step_rate, 2 * ++generation_));
    const bool is_steady = progress / warmth < 1.4 + 2 / (n + 1);
    path_ = (1 - c.path_rate) * path_ + (is_steady ? gain(c.path_rate) : 0) * move;
    sigma_ *= std::exp(std::min(1.0, c.step_rate / c.damping * (progress - 1)));

    const double kept = 1 - c.rank_one * (is_steady ? 1 : 1 - c.path_rate * (2 - c.path_rate)) -
                        c.rank_mu * c.weights.sum();
    reshape(kept, steps, c.rank_mu * weights);
    sigma_ = std::min(sigma_, 0.5 / scales_.maxCoeff());  // No wider than the space.
  }

  [[nodiscard]] bool has_collapsed() const {
    return size_ > 0 && (sigma_ * scales_.maxCoeff() < least_step ||
                         scales_.minCoeff() < least_step * scales_.maxCoeff());
  }

 private:
  [[nodiscard]] VectorXd whitened(const VectorXd& step) const {
    if (is_diagonal_) return step.cwiseQuotient(scales_);
    const VectorXd turned = (directions_.transpose() * step).cwiseQuotient(scales_);
    return directions_ * turned;
  }

  void reshape(double kept, const MatrixXd& steps, const VectorXd& weights) {
    VectorXd variances;
    if (is_diagonal_) {
      const MatrixXd squares = steps.cwiseAbs2();
      variances = squares * weights;
      variances += kept * scales_.cwiseAbs2() + constants_.rank_one * path_.cwiseAbs2();
    } else {
      covariance_ = kept * covariance_ + constants_.rank_one * path_.lazyProduct(path_.transpose());
      for (Index rank = 0; rank < steps.cols(); ++rank) {
        covariance_ += weights[rank] * steps.col(rank).lazyProduct(steps.col(rank).transpose());
      }
      const Eigen::SelfAdjointEigenSolver<MatrixXd> solver(covariance_);
      directions_ = solver.eigenvectors();
      variances = solver.eigenvalues();
    }
    scales_ = variances.cwiseMax(1e-30).cwiseSqrt();
  }

  Index size_;
  bool is_diagonal_;
  Constants constants_;
  VectorXd mean_;
  double sigma_;
  VectorXd scales_;
  VectorXd step_path_;
  VectorXd path_;
  MatrixXd covariance_;
  MatrixXd directions_;
  int generation_ = 0;
};

class CmaEs final : public Method {
 public:
  CmaEs(const Setup& setup, const Encoding& encoding, const CmaEsOptions& options)
      : encoding_(encoding), draws_(setup.seed, -1), sigma_(options.sigma) {
    for (std::size_t index = 0; index < encoding.size(); ++index) {
      (encoding[index].is_categorical ? categorical_ : ordered_).push_back(index);
    }
    const auto usual = 4 + static_cast<int>(3 * std::log(static_cast<double>(encoding.size())));
    population_ = options.population > 0 ? options.population : std::max(usual, 6);
  }

  /// Gives nothing in the first generation after each start, which is spread over the space.
  std::optional<Point> answer(SuggestContext& context) override {
    for (int tries = 0; cloud_ && tries < max_draws; ++tries) {
      Point point = draw(context.draws());
      context.settle(point);
      if (context.allows(point)) return point;
    }
    return std::nullopt;
  }

  void learn(const Sample& sample) override {
    generation_.emplace_back(sample.cost, *sample.point);
    if (std::ssize(generation_) < population_) return;
    std::ranges::stable_sort(generation_, {}, &std::pair<double, Point>::first);
    if (std::isfinite(generation_.front().first)) advance();
    generation_.clear();
  }

 private:
  [[nodiscard]] Point draw(Draws& draws) const {
    Point point(encoding_.size());
    const VectorXd drawn = cloud_->draw(draws);
    for (Index at = 0; const std::size_t index : ordered_) {
      const Axis& axis = encoding_[index];
      point[index] = 1 - std::abs(1 - std::abs(drawn[at++]));
      // A distribution narrower than one step would never reach another value.
      if (axis.count > 0 && draws.unit() < margin()) {
        point[index] = axis.neighbour(axis.snapped(point[index]), draws.unit() < 0.5 ? -1 : 1);
      }
    }
    for (std::size_t at = 0; at < categorical_.size(); ++at) {
      double ticket = draws.unit();
      const std::vector<double>& chances = chances_[at];
      const auto found =
          std::ranges::find_if(chances, [&](double each) { return (ticket -= each) < 0; });
      point[categorical_[at]] =
          draws.unit() < margin() ? idle : static_cast<double>(found - chances.begin());
    }
    return point;
  }

  [[nodiscard]] double margin() const { return 0.5 / static_cast<double>(encoding_.size() + 2); }

  void advance() {
    MatrixXd points(std::ssize(ordered_), population_);
    for (Index rank = 0; const auto& [cost, point] : generation_) {
      // An axis that does not apply gets a value that says nothing: one that it might have had.
      const VectorXd spare = cloud_ ? cloud_->draw(draws_) : VectorXd::Constant(points.rows(), 0.5);
      for (Index at = 0; const std::size_t index : ordered_) {
        points(at, rank) = std::isnan(point[index]) ? spare[at] : point[index];
        ++at;
      }
      ++rank;
    }
    const Constants constants(static_cast<double>(encoding_.size()), population_, false);
    const VectorXd weights = constants.weights.head(constants.parents);
    if (cloud_) {
      cloud_->update(points);
    } else {
      start(points.leftCols(constants.parents) * weights);
    }
    update_chances(weights,
                   std::min(0.3, constants.mass / (8 + static_cast<double>(encoding_.size()))));

    const double cost = generation_.front().first;
    stale_generations_ = cost < best_ - 1e-12 * std::abs(cost) ? 0 : stale_generations_ + 1;
    best_ = std::min(best_, cost);
    const auto patience = 10 + 30 * std::ssize(ordered_) / population_;
    if (!cloud_->has_collapsed() && stale_generations_ < patience) return;
    cloud_.reset();
    population_ = std::max(population_, std::min(2 * population_, max_population));
  }

  void start(VectorXd mean) {
    cloud_.emplace(std::move(mean), sigma_, population_);
    best_ = INFINITY;
    chances_.clear();
    for (const std::size_t index : categorical_) {
      const double count = encoding_[index].count;
      chances_.emplace_back(static_cast<std::size_t>(count), 1 / count);
    }
  }

  void update_chances(const VectorXd& weights, double rate) {
    for (std::size_t at = 0; at < categorical_.size(); ++at) {
      for (Index rank = weights.size() - 1; rank >= 0; --rank) {
        const double category =
            generation_[static_cast<std::size_t>(rank)].second[categorical_[at]];
        if (std::isnan(category)) continue;
        for (double& chance : chances_[at]) chance *= 1 - rate * weights[rank];
        chances_[at][static_cast<std::size_t>(category)] += rate * weights[rank];
      }
    }
  }

  const Encoding& encoding_;
  Draws draws_;
  double sigma_;
  int population_ = 0;
  std::vector<std::size_t> ordered_;
  std::vector<std::size_t> categorical_;
  std::vector<std::pair<double, Point>> generation_;
  std::optional<Cloud> cloud_;
  std::vector<std::vector<double>> chances_;
  double best_ = INFINITY;  ///< Since the last restart.
  int stale_generations_ = 0;
};

}  // namespace

std::unique_ptr<Method> cma_es_method(const Setup& setup, const Encoding& encoding,
                                      const CmaEsOptions& options) {
  return std::make_unique<CmaEs>(setup, encoding, options);
}

}  // namespace detail

MakeSearcher cma_es(CmaEsOptions options) {
  return [options](const Setup& setup) {
    detail::require_one_objective(setup, "cma_es", "nsga2 or auto");
    if (options.population != 0) {
      detail::check_setting("cma_es", "population", options.population, 4, detail::max_population);
    }
    detail::check_setting("cma_es", "sigma", options.sigma, 1e-6, 1);
    return detail::searcher_by(setup, 1, [&](const Setup& own, const detail::Encoding& encoding) {
      return detail::cma_es_method(own, encoding, options);
    });
  };
}

}  // namespace tuned::tune
