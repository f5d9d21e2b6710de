// What is particular to one searcher, or to a part of one.
#include <numeric>
#include <tuned/tune/ask_tell.hpp>
#include <tuned/tune/searchers.hpp>

#include "tests/tune/checks.hpp"
#include "tune/search/gp/acquisition_optimizer.hpp"
#include "tune/search/gp/gaussian_process.hpp"
#include "tune/search/model/history.hpp"
#include "tune/space/draws.hpp"

namespace tuned::tune::detail {
namespace {

using ::testing::HasSubstr;
using testing::refusal;

Space cube(int axes) {
  Space space;
  for (int axis = 0; axis < axes; ++axis) space.add("x" + std::to_string(axis), uniform(0, 1));
  return space;
}

template <class Objective>
double lowest(const Space& space, const AskTellOptions& options, const Objective& objective) {
  AskTell search(space, options);
  while (const auto trial = search.ask())
    search.tell(trial->trial_id, objective(space.to_unit(trial->params)));
  return search.best().metrics.at("value");
}

TEST(Sobol, PutsOneOfItsFirst64PointsInEachCellOfAnyEvenGrid) {
  const Space space = cube(2);
  for (const int columns : {1, 2, 8, 64}) {
    AskTell search(space, {.num_samples = 64, .seed = 9, .searcher = sobol()});
    std::set<std::pair<int, int>> cells;
    while (const auto trial = search.ask()) {
      const std::vector<double> x = space.to_unit(trial->params);
      cells.emplace(x[0] * columns, x[1] * 64 / columns);
    }
    EXPECT_EQ(cells.size(), 64U) << columns;
  }
}

TEST(CmaEs, LearnsANarrowValleyThatLiesAslant) {
  const auto valley = [](const std::vector<double>& x) {
    return 1e5 * std::pow(x[0] + x[1] - 0.9, 2) + 1e3 * std::pow(x[1] - x[2], 2) +
           std::pow(x[0] - 0.3, 2);
  };
  EXPECT_LT(lowest(cube(3), {.num_samples = 900, .seed = 1, .searcher = cma_es()}, valley), 1e-8);
}

TEST(CmaEs, StartsAgainOnceItHasConverged) {
  const auto wells = [](const std::vector<double>& x) {
    return std::min(0.1 + std::pow(x[0] - 0.2, 2), 400 * std::abs(x[0] - 0.9));
  };
  AskTell search(cube(1), {.num_samples = 1500, .seed = 1, .searcher = cma_es()});
  int far_after_converging = 0;
  bool has_converged = false;
  while (const auto trial = search.ask()) {
    const auto x = trial->params.get<double>("x0");
    has_converged = has_converged || std::abs(x - 0.2) < 1e-6;
    far_after_converging += has_converged && x > 0.6 ? 1 : 0;
    search.tell(trial->trial_id, wells({x}));
  }
  EXPECT_GT(far_after_converging, 5);
}

TEST(CmaEs, AdaptsInMoreDimensionsThanItKeepsAMatrixFor) {
  const auto bowl = [](const std::vector<double>& x) {
    return std::transform_reduce(x.begin(), x.end(), 0.0, std::plus{},
                                 [](double v) { return std::pow(v - 0.3, 2); });
  };
  EXPECT_LT(lowest(cube(100), {.num_samples = 4000, .seed = 1, .searcher = cma_es()}, bowl), 0.02);
}

TEST(Auto, FindsTheBottomOfASmoothBowlInFewTrialsAndGoesOnInALongSearch) {
  const auto bowl = [](const std::vector<double>& x) {
    return std::pow(x[0] - 0.3, 2) + 5 * std::pow(x[1] - x[0], 2) + std::pow(x[2] - 0.8, 2);
  };
  EXPECT_LT(lowest(cube(3), {.num_samples = 60, .seed = 1}, bowl), 1e-6);
  EXPECT_LT(lowest(cube(3), {.num_samples = 5000, .seed = 1}, bowl), 1e-10);
}

TEST(LogEi, MatchesTheIntegralAndKeepsItsSlopeFarFromTheBest) {
  EXPECT_NEAR(std::exp(log_expected_improvement(0, 2).value), 0.7978845608, 1e-9);
  EXPECT_NEAR(std::exp(log_expected_improvement(-1, 1).value), 0.0833154706, 1e-9);
  for (const double gain : {5.0, 0.0, -3.0, -19.0, -20.0, -21.0, -1e3}) {
    constexpr double step = 1e-4;
    const auto at = [](double g, double deviation) {
      return log_expected_improvement(g, deviation).value;
    };
    const LogEi found = log_expected_improvement(gain, 1);
    const double size = 1 + gain * gain;
    EXPECT_NEAR(found.by_gain, (at(gain + step, 1) - at(gain - step, 1)) / (2 * step), 1e-5 * size);
    EXPECT_NEAR(found.by_deviation, (at(gain, 1 + step) - at(gain, 1 - step)) / (2 * step),
                1e-5 * size);
  }
}

TEST(GaussianProcess, FindsTheAxisThatDoesNotMatterAndHasTheSlopesThatItStates) {
  GaussianProcess::Data data{.is_categorical = {false, false, true}};
  Draws draws(1, 0);
  for (int count = 0; count < 40; ++count) {
    const GaussianProcess::Input& x = data.inputs.emplace_back(
        GaussianProcess::Input{draws.unit(), draws.unit(), count % 2 * 1.0});
    data.costs.push_back(std::sin(6 * x[0] + x[2]) + 0.01 * draws.normal());
  }
  GaussianProcess::Shape shape;
  const GaussianProcess process(data, shape, 60);
  EXPECT_GT(shape[1], shape[0] + 2);

  const GaussianProcess::Input at{1.2, 0.4, 1};
  std::vector<GaussianProcess::Belief> slopes(3);
  const GaussianProcess::Belief belief = process.predict(at, slopes);
  const auto around =
      process.predict(std::vector<GaussianProcess::Input>{at, {1.2001, 0.4, 1}, {1.1999, 0.4, 1}});
  EXPECT_NEAR(around[0].mean, belief.mean, 1e-8);
  EXPECT_NEAR(slopes[0].mean, (around[1].mean - around[2].mean) / 2e-4, 1e-4);
  EXPECT_NEAR(slopes[0].deviation, (around[1].deviation - around[2].deviation) / 2e-4, 1e-4);
}

TEST(GaussianProcess, StretchesTheEndOfAnAxisWhereTheCostChangesFastest) {
  const auto cost = [](const GaussianProcess::Input& x) {
    return std::sin(2 * std::log(x[0] + 0.03)) + std::sin(2 * std::log(1.03 - x[1]));
  };
  GaussianProcess::Data data{.is_categorical = {false, false, true}};
  Draws draws(1, 0);
  std::vector<GaussianProcess::Input> unseen;
  for (int count = 0; count < 240; ++count) {
    (count < 40 ? data.inputs : unseen).push_back({draws.unit(), draws.unit(), count % 3 * 1.0});
  }
  for (const GaussianProcess::Input& x : data.inputs) data.costs.push_back(cost(x));
  // Beliefs are in warped costs, so only their order can be compared.
  const auto misordered = [&](const GaussianProcess& process) {
    const auto beliefs = process.predict(unseen);
    int count = 0;
    for (std::size_t one = 0; one < unseen.size(); ++one) {
      for (std::size_t other = 0; other < one; ++other) {
        const double gap = cost(unseen[one]) - cost(unseen[other]);
        count += gap * (beliefs[one].mean - beliefs[other].mean) < 0 ? 1 : 0;
      }
    }
    return count;
  };
  GaussianProcess::Shape plain_shape;
  const GaussianProcess plain(data, plain_shape, 60);
  data.warps_axes = true;
  GaussianProcess::Shape shape;
  const GaussianProcess warped(data, shape, 60);
  EXPECT_GT(shape[3], 1);
  EXPECT_LT(shape[4], -1);
  EXPECT_LT(2 * misordered(warped), misordered(plain));

  std::vector<GaussianProcess::Belief> slopes(3);
  const GaussianProcess::Belief belief = warped.predict({0.2, 0.4, 2}, slopes);
  const auto around = warped.predict(
      std::vector<GaussianProcess::Input>{{0.2, 0.4, 2}, {0.2001, 0.4, 2}, {0.1999, 0.4, 2}});
  EXPECT_NEAR(around[0].mean, belief.mean, 1e-6);
  EXPECT_NEAR(slopes[0].mean, (around[1].mean - around[2].mean) / 2e-4, 1e-3);
  EXPECT_NEAR(slopes[0].deviation, (around[1].deviation - around[2].deviation) / 2e-4, 1e-3);
}

TEST(History, CarriesAStoppedTrialOnAsThoseThatFinishedWent) {
  const tune::Setup setup{.space = cube(1)};
  const Encoding encoding(setup.space);
  History history(setup, encoding);
  const std::vector<std::vector<double>> curves{{5, 3, 2}, {9}, {4}, {7, 6}};
  for (int id = 0; const std::vector<double>& curve : curves) {
    history.on_start(id, {{"x0", 0.1 * id}});
    for (int iteration = 0; const double value : curve) history.on_report({id, ++iteration, value});
    const TrialState state = id == 0 ? TrialState::completed : TrialState::stopped;
    if (id < 3) history.on_end({.id = id, .state = state, .metrics = {{"loss", curve.back()}}});
    ++id;
  }
  std::vector<double> costs;
  for (const Sample& sample : history.samples()) costs.push_back(sample.cost);
  // Lags of 4 and 3 on the completed trial shrink a little; the second grows by its flat slope.
  using ::testing::DoubleNear;
  EXPECT_THAT(costs, ::testing::ElementsAre(2, DoubleNear(4.9, 0.1), 2, DoubleNear(5.3, 0.1)));
  EXPECT_EQ(history.num_stopped(), 2U);
}

TEST(AskTell, KeepsItsTrialsAndRefusesWhatMakesNoSense) {
  constexpr ErrorCode invalid = ErrorCode::invalid_argument;
  AskTell search(cube(1), {.mode = Mode::max, .num_samples = 2});
  refusal(ErrorCode::not_found, [&] { return search.best(); });
  search.tell(search.add({{"x0", 1}}), 5);
  const int second = search.ask().value().trial_id;
  search.fail(search.ask().value().trial_id);
  EXPECT_FALSE(search.ask());
  search.tell(second, INFINITY);
  EXPECT_EQ(search.best().params, (Params{{"x0", 1.0}}));
  EXPECT_EQ(search.trials().at(2).state, TrialState::failed);
  EXPECT_THAT(refusal(invalid, [&] { search.tell(second, 1); }), HasSubstr("ended already"));
  EXPECT_THAT(refusal(invalid, [&] { search.stop(-1); }), HasSubstr("never opened"));
  EXPECT_THAT(refusal(invalid, [&] { return search.add({{"x0", 2}}); }), HasSubstr("outside"));
  for (const MakeSearcher& make : {tpe({.candidates = 0}), gp({.initial_trials = -1}),
                                   cma_es({.population = 2}), cma_es({.sigma = NAN})}) {
    refusal(invalid, [&] { return AskTell(cube(1), {.searcher = make}); });
  }
}

}  // namespace
}  // namespace tuned::tune::detail
