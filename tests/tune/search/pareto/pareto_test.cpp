// Searchers with several objectives, and with constraints.
#include <cmath>
#include <random>
#include <tuned/tune.hpp>

#include "tests/tune/checks.hpp"
#include "tests/tune/search/any_space.hpp"
#include "tune/search/pareto/hypervolume_gain.hpp"
#include "tune/space/bell.hpp"

namespace tuned::tune::detail {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

using Measure = std::function<Metrics(const Params&)>;

AskTell searched(const Space& space, const AskTellOptions& options, const Measure& measure) {
  AskTell search(space, options);
  while (const auto trial = search.ask()) search.tell(trial->trial_id, measure(trial->params));
  return search;
}

Space box() { return {{"x", uniform(0, 1)}, {"y", uniform(0, 1)}, {"z", uniform(0, 1)}}; }

/// The front is cost = gain squared, from 0 to 1, and lies at y = 0.3 and z = 0.8.
Metrics trade_off(const Params& p) {
  const double off = std::hypot(p.get<double>("y") - 0.3, p.get<double>("z") - 0.8);
  return {{"gain", p.get<double>("x")}, {"cost", std::pow(p.get<double>("x"), 2) + 2 * off}};
}

std::vector<Objective> gain_and_cost() { return {{"gain", Mode::max}, {"cost", Mode::min}}; }

/// As a share of the true front's.
double covered(const AskTell& search) {
  double area = 0;
  double ceiling = 1;
  for (const TrialResult& trial : search.pareto_front()) {
    const double cost = std::min(trial.metrics.at("cost"), ceiling);
    area += trial.metrics.at("gain") * (std::exchange(ceiling, cost) - cost);
  }
  return area * 1.5;
}

struct Contender {
  const char* name;
  MakeSearcher make;
  int trials;
};

class EveryParetoSearcher : public ::testing::TestWithParam<Contender> {
 protected:
  static AskTellOptions with(AskTellOptions options) {
    options.searcher = GetParam().make;
    options.seed = options.seed.value_or(1);
    if (options.num_samples == 0) options.num_samples = GetParam().trials;
    return options;
  }
};

INSTANTIATE_TEST_SUITE_P(All, EveryParetoSearcher,
                         ::testing::Values(Contender{"auto", auto_search(), 60},
                                           Contender{"gp", gp(), 60}, Contender{"tpe", tpe(), 250},
                                           Contender{"nsga2", nsga2(), 400}),
                         [](const auto& each) { return each.param.name; });

TEST_P(EveryParetoSearcher, CoversTheFrontBetterThanRandomSearchWithTwiceTheTrials) {
  AskTellOptions options = with({.objectives = gain_and_cost()});
  const AskTell search = searched(box(), options, trade_off);
  options.searcher = random_search();
  options.num_samples *= 2;
  EXPECT_GT(covered(search), covered(searched(box(), options, trade_off)));
  EXPECT_GT(covered(search), 0.85);
  EXPECT_GT(search.pareto_front().front().metrics.at("gain"), 0.95);
  EXPECT_LT(search.pareto_front().back().metrics.at("cost"), 0.1);
}

TEST_P(EveryParetoSearcher, FindsASmallFeasibleRegionAndItsBestEdge) {
  // Under one percent of the space is feasible, with gains up to 0.5.
  const AskTell search = searched(
      box(),
      with({.objectives = {{"gain", Mode::max}}, .constraints = {{"cost", Relation::below, 0.25}}}),
      trade_off);
  EXPECT_LT(search.best().metrics.at("cost"), 0.25);
  EXPECT_GT(search.best().metrics.at("gain"), 0.4);
}

TEST_P(EveryParetoSearcher, StaysInAnySpaceWithOpenStoppedAndFailedTrialsAndRepeatsForASeed) {
  for (unsigned seed = 0; seed < 3; ++seed) {
    std::mt19937 random(seed);
    const Space space = testing::any_space(random);
    const auto points = [&] {
      AskTell search(space, with({.num_samples = 28,
                                  .seed = seed,
                                  .objectives = {{"a"}, {"b", Mode::max}, {"flat"}},
                                  .constraints = {{"c", Relation::at_least, 3}}}));
      std::vector<Params> all{search.ask().value().params};  // This one never ends.
      while (const auto trial = search.ask()) {
        const std::size_t hash = std::hash<std::string>()(all.emplace_back(trial->params).text());
        const auto part = [hash](std::size_t size) { return static_cast<double>(hash % size); };
        const int id = trial->trial_id;
        search.report(id, Metrics{{"a", part(101)}, {"flat", 1}});
        if (hash % 8 == 0) search.fail(id);
        if (hash % 8 == 1) search.stop(id);
        if (hash % 8 == 2) search.tell(id, Metrics{{"b", NAN}});
        if (hash % 8 > 2) search.tell(id, Metrics{{"b", 1e9 * part(7)}, {"c", part(11)}});
      }
      return all;
    };
    const std::vector<Params> first = points();
    ASSERT_EQ(first.size(), 28U);
    for (const Params& params : first) ASSERT_TRUE(space.contains(params)) << params.text();
    ASSERT_EQ(first, points());
  }
}

TEST(ParetoSearch, KeepsGainingOverThousandsOfTrials) {
  const AskTellOptions options{
      .num_samples = 1500, .seed = 1, .searcher = nsga2(), .objectives = gain_and_cost()};
  EXPECT_GT(covered(searched(box(), options, trade_off)), 0.98);
}

std::vector<int> ids_of(const std::vector<TrialResult>& trials) {
  std::vector<int> ids;
  ids.reserve(trials.size());
  for (const TrialResult& trial : trials) ids.push_back(trial.id);
  return ids;
}

TEST(ParetoSearch, TheFrontHasOnlyFeasibleTrialsThatRanToTheirEnd) {
  AskTell search(box(),
                 {.objectives = gain_and_cost(), .constraints = {{"size", Relation::below, 5}}});
  const auto open = [&search] { return search.ask().value().trial_id; };
  search.tell(open(), Metrics{{"gain", 9}, {"cost", 0}, {"size", 5}});
  search.tell(open(), Metrics{{"gain", 9}, {"cost", 0}});
  EXPECT_TRUE(search.pareto_front().empty());
  EXPECT_THAT(testing::refusal(ErrorCode::not_found, [&] { return search.best(); }),
              HasSubstr("The nearest, trial 0, breaks size < 5"));

  search.report(open(), Metrics{{"gain", 8}, {"cost", 0}, {"size", 1}});
  search.stop(2);
  EXPECT_TRUE(search.pareto_front().empty());  // At its end it might have been as large as trial 0.
  for (const auto& [gain, cost] : {std::pair{1., 1.}, {3., 5.}, {3., 4.}, {2., 4.}, {1., 1.}})
    search.tell(open(), Metrics{{"gain", gain}, {"cost", cost}, {"size", 4}});
  EXPECT_THAT(ids_of(search.pareto_front()), ElementsAre(5, 3, 7));
  EXPECT_EQ(search.best().id, 5);
}

TEST(ParetoSearch, RefusesWhatCannotWork) {
  const auto fault = [](const AskTellOptions& options) {
    return testing::refusal(ErrorCode::invalid_argument,
                            [&] { return searched(box(), options, trade_off); });
  };
  EXPECT_THAT(fault({.objectives = {{"gain"}, {"cots"}}}), HasSubstr("has no \"cots\""));
  EXPECT_THAT(fault({.objectives = {{"gain"}, {"gain", Mode::max}}}), HasSubstr("twice"));
  EXPECT_THAT(fault({.searcher = cma_es(), .objectives = gain_and_cost()}), HasSubstr("nsga2"));
  EXPECT_THAT(fault({.constraints = {{"a", Relation::below, 1}, {"a", Relation::at_least, 1}}}),
              HasSubstr("both a < 1 and a >= 1"));
}

TEST(HypervolumeGain, IsTheIntegralOverTheRegionThatTheFrontLeavesFree) {
  std::vector<HypervolumeGain::Corner> front;
  for (const Costs& costs : {Costs{.2, .7, .5}, {.6, .3, .5}, {.4, .5, .1}, {.1, .1, 2}})
    front.push_back({costs, costs});
  const std::vector<GaussianProcess::Belief> beliefs{{.5, .1}, {.4, .2}, {.3, .1}};
  const auto chance = [&](std::size_t axis, double cost) {
    return normal_share_below((cost - beliefs[axis].mean) / beliefs[axis].deviation);
  };
  double sum = 0;
  for (int cell = 0; cell < 75 * 75 * 75; ++cell) {
    const auto middle = [](int step) { return (step % 75) * .02 - .49; };
    const Costs place{middle(cell), middle(cell / 75), middle(cell / 75 / 75)};
    const auto covers = [&](const auto& corner) { return dominates(corner.costs, place); };
    if (std::ranges::none_of(front, covers))
      sum += chance(0, place[0]) * chance(1, place[1]) * chance(2, place[2]) * 8e-6;
  }
  EXPECT_NEAR(HypervolumeGain(front, {{1, 1, 1}, {1, 1, 1}}, {1, 1, 1}).expected(beliefs), sum,
              sum / 100);
}

}  // namespace
}  // namespace tuned::tune::detail
