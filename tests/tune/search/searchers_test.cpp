// What holds for every searcher.
#include <cmath>
#include <deque>
#include <random>
#include <tuned/tune/ask_tell.hpp>
#include <tuned/tune/searchers.hpp>

#include "tests/tune/checks.hpp"
#include "tests/tune/search/any_space.hpp"
#include "tune/search/searcher_driver.hpp"

namespace tuned::tune {
namespace {

using Objective = std::function<double(const Params&)>;

struct Named {
  const char* name;
  MakeSearcher make;
};

std::vector<Named> learners() {
  return {{"auto", auto_search()}, {"tpe", tpe()}, {"gp", gp()}, {"cma_es", cma_es()}};
}

std::vector<Named> with(std::vector<Named> searchers, const std::vector<Named>& more) {
  searchers.insert(searchers.end(), more.begin(), more.end());
  return searchers;
}

double square(double x) { return x * x; }

double bowl(const Params& p) {
  return square(p.get<double>("x") - 0.7) + square(p.get<double>("y") - 0.2);
}

Space plane() { return {{"x", uniform(0, 1)}, {"y", uniform(0, 1)}}; }

/// Rough, and the same for the same point. A fifth of the points fail.
double hashed(const Params& params) {
  const std::size_t hash = std::hash<std::string>()(params.text()) % 1000;
  return hash < 200 ? NAN : static_cast<double>(hash);
}

class Searching : public ::testing::TestWithParam<Named> {
 protected:
  static AskTell start(const Space& space, AskTellOptions options) {
    options.searcher = GetParam().make;
    return AskTell(space, options);
  }

  static std::vector<Params> finish(AskTell& search, const Objective& objective) {
    std::vector<Params> points;
    while (const auto trial = search.ask()) {
      const double value = objective(points.emplace_back(trial->params));
      if (std::isnan(value)) search.fail(trial->trial_id);
      if (!std::isnan(value)) search.tell(trial->trial_id, value);
    }
    return points;
  }

  static std::vector<Params> run(const Space& space, const AskTellOptions& options,
                                 const Objective& objective) {
    AskTell search = start(space, options);
    return finish(search, objective);
  }

  static std::size_t distinct(const std::vector<Params>& points) {
    std::set<std::string> texts;
    for (const Params& params : points) texts.insert(params.text());
    return texts.size();
  }
};

using EverySearcher = Searching;
class EveryLearner : public Searching {};
class EveryCrashAvoider : public Searching {};
const auto name_of = [](const auto& each) { return each.param.name; };
INSTANTIATE_TEST_SUITE_P(All, EveryLearner, ::testing::ValuesIn(learners()), name_of);
INSTANTIATE_TEST_SUITE_P(All, EveryCrashAvoider,
                         ::testing::ValuesIn(with(learners(), {{"sobol", sobol()}})), name_of);
INSTANTIATE_TEST_SUITE_P(All, EverySearcher,
                         ::testing::ValuesIn(with(learners(), {{"sobol", sobol()},
                                                               {"random", random_search()},
                                                               {"grid", grid_search()}})),
                         name_of);

TEST_P(EverySearcher, StaysInAnySpaceAndRepeatsForASeed) {
  for (unsigned seed = 0; seed < 25; ++seed) {
    std::mt19937 random(seed);
    const Space space = testing::any_space(random);
    const auto first_points = [&](std::uint64_t with_seed) {
      AskTell search = start(space, {.seed = with_seed});
      std::vector<Params> points;
      for (std::optional<AskTell::Ask> trial; points.size() < 24 && (trial = search.ask());) {
        search.tell(trial->trial_id, hashed(points.emplace_back(trial->params)));
      }
      return points;
    };
    const std::vector<Params> points = first_points(seed);
    for (const Params& params : points)
      ASSERT_TRUE(space.contains(params)) << seed << params.text();
    ASSERT_EQ(distinct(points), 24U) << seed;
    ASSERT_EQ(points, first_points(seed)) << seed;
    ASSERT_NE(points, first_points(seed + 1)) << seed;
  }
}

TEST_P(EverySearcher, GivesTheSamePointsForAHighestValueAsForALowest) {
  EXPECT_EQ(run(plane(), {.num_samples = 25, .seed = 1}, bowl),
            run(plane(), {.mode = Mode::max, .num_samples = 25, .seed = 1},
                [](const Params& p) { return -bowl(p); }));
}

TEST_P(EverySearcher, TriesEachPointOfAFiniteSpaceOnce) {
  Space space{
      {"kind", choice({"a", "b", "c"})},
      {"size", uniform_int(1, 7).with_step(2).when("kind", choice({"b", "c"}))},
      {"share", uniform(0, 1).with_step(0.5).when("size", uniform_int(5, 7)).otherwise(-1)}};
  space.forbid([](const Params& p) { return p.at("kind") == "c" && p.at("size") == 1; });
  const std::vector<Params> points = run(space, {.num_samples = 100, .seed = 2}, hashed);
  EXPECT_EQ(points.size(), 1U + 8 + 7);
  EXPECT_EQ(distinct(points), points.size());
}

TEST_P(EverySearcher, GivesTrialsThatRunTogetherDifferentPoints) {
  AskTell search = start(plane(), {.seed = 3});
  for (int round = 0; round < 8; ++round) {
    std::vector<AskTell::Ask> open(8);
    for (AskTell::Ask& trial : open) trial = search.ask().value();
    for (const auto& [id, params] : open) {
      EXPECT_EQ(std::ranges::count(open, params, &AskTell::Ask::params), 1) << params.text();
      search.tell(id, bowl(params));
    }
  }
}

TEST_P(EverySearcher, BeginsWithThePointsToTryFirst) {
  Space space = plane();
  space.add("fold", grid({1, 2})).try_first({{"x", 0.25}, {"y", 1}}).try_first({{"y", 0.5}});
  const std::vector<Params> points = run(space, {.num_samples = 10, .seed = 4}, bowl);
  ASSERT_EQ(points.size(), 20U);
  EXPECT_EQ(points[0].text(), "fold=1 x=0.25 y=1");
  EXPECT_EQ(points[1].text(), "fold=2 x=0.25 y=1");
  for (std::size_t at = 2; at < points.size(); ++at) {
    EXPECT_EQ(points[at].get<std::size_t>("fold"), 1 + at % 2);
    EXPECT_EQ(points[at].at("y") == 0.5, at < 4) << at;
  }
}

TEST_P(EverySearcher, BearsAnyValues) {
  const std::vector<std::vector<double>> cycles{
      {1},           {NAN}, {INFINITY, 1}, {1e308, -1e308, 0}, {5e-324, 0}, {1, 1, 1, 1, 1, 1e300},
      {1, 1 + 2e-16}};
  for (const Space& space : {plane(), Space{{"m", uniform_int(1, 5)}, {"n", uniform_int(1, 6)}}}) {
    for (const std::vector<double>& values : cycles) {
      std::size_t turn = 0;
      const auto points = run(space, {.num_samples = 30, .seed = 5},
                              [&](const Params&) { return values[turn++ % values.size()]; });
      EXPECT_EQ(distinct(points), 30U) << values.back();
    }
  }
}

TEST_P(EverySearcher, TakesASpaceWithNothingOrVeryMuchToVary) {
  EXPECT_EQ(run({}, {.num_samples = 12}, hashed).size(), 12U);
  EXPECT_EQ(run({{"a", fixed(1)}}, {.num_samples = 12}, hashed).size(), 12U);
  for (const int size : {100, 4000}) {
    Space wide;
    for (int at = 0; at < size; ++at) wide.add(std::to_string(at), uniform(0, 1));
    EXPECT_EQ(distinct(run(wide, {.num_samples = 30, .seed = 6}, hashed)), 30U);
  }
}

TEST_P(EveryCrashAvoider, KeepsOutOfAThirdOfTheSpaceThatFails) {
  // The best point lies away from that third, at its edge, or inside it.
  const std::vector<Objective> objectives{
      [](const Params& p) { return p.get<double>("x") < 1.0 / 3 ? NAN : bowl(p); },
      [](const Params& p) { return p.get<double>("x") > 2.0 / 3 ? NAN : bowl(p); },
      [](const Params& p) {
        return p.get<double>("x") - p.get<double>("y") > 0.18 ? NAN : bowl(p);
      },
      [](const Params& p) { return p.at("kind") == "b" ? NAN : bowl(p); }};
  for (std::size_t which = 0; which < objectives.size(); ++which) {
    for (std::uint64_t seed = 0; seed < 3; ++seed) {
      const auto points = run(plane().add("kind", choice({"a", "b", "c"})),
                              {.num_samples = 100, .seed = seed}, objectives[which]);
      const auto fails = [&](const Params& params) {
        return std::isnan(objectives[which](params));
      };
      EXPECT_LT(std::count_if(points.begin() + 50, points.end(), fails), 5) << which << ' ' << seed;
    }
  }
}

TEST_P(EveryLearner, FindsABestPointThatLiesBesideAChanceFailure) {
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    // The first or the first two trials near the best point fail, in some beside real failures.
    std::uint64_t unlucky = 1 + seed % 2;
    const bool has_real_ones = seed >= 4;
    AskTell search = start(plane(), {.num_samples = 90, .seed = seed});
    finish(search, [&](const Params& p) {
      if (has_real_ones && p.get<double>("x") < 0.25) return double{NAN};
      if (bowl(p) > 0.1 || unlucky == 0) return bowl(p);
      --unlucky;
      return double{NAN};
    });
    EXPECT_LT(bowl(search.best().params), 3e-3) << seed;
  }
}

TEST(GridSearch, SkipsNoCombinationForATrialThatRunsAnotherAgain) {
  const tune::Setup setup{.space = {{"n", uniform_int(1, 4)}, {"x", uniform(0, 1)}}};
  detail::SearcherDriver driver(setup, grid_search()(setup));
  std::vector<detail::SearcherDriver::Event> events;
  std::vector<int> swept;
  for (int id = 0; const auto point = driver.handle({events, true}).point; id += 2) {
    swept.push_back(point->get<int>("n"));
    events = {detail::SearcherDriver::Started{id, *point, {}},
              detail::SearcherDriver::Started{id + 1, *point, id}};
  }
  EXPECT_THAT(swept, ::testing::ElementsAre(1, 2, 3, 4));
}

TEST_P(EverySearcher, GoesOnAfterTrialsThatRepeatEarlierPoints) {
  AskTell search = start(plane(), {.num_samples = 40, .seed = 1});
  std::vector<Params> points;
  while (const auto trial = search.ask()) {
    const Params& params = points.emplace_back(trial->params);
    search.tell(trial->trial_id, points.size() % 5 == 0 ? NAN : bowl(params));
    search.tell(search.add(params), bowl(params) + (points.size() % 2 == 0 ? 0 : 100));
  }
  EXPECT_EQ(points.size(), 40U);
  EXPECT_EQ(distinct(points), 40U);
}

TEST_P(EverySearcher, WithoutALimitTriesEachPointBesideAGridOnce) {
  const Space space{{"kind", grid({"a", "b", "c"})},
                    {"n", uniform_int(1, 4).when("kind", choice({"b", "c"}))},
                    {"m", choice({1, 2}).when("kind", "c")}};
  const std::vector<Params> points = run(space, {.seed = 1}, hashed);
  EXPECT_EQ(points.size(), 1U + 4 + 8);
  EXPECT_EQ(distinct(points), points.size());
}

/// The median over some seeds of the lowest value that `search_with` reaches.
double typical(const std::function<double(std::uint64_t seed)>& search_with) {
  std::vector<double> lowest;
  for (std::uint64_t seed = 0; seed < 5; ++seed) lowest.push_back(search_with(seed));
  std::ranges::sort(lowest);
  return lowest[2];
}

TEST_P(EveryLearner, BeatsRandomSearchOnAMixedAndConditionalSpace) {
  const Space space{{"x", uniform(0, 1)},
                    {"y", loguniform(1e-3, 1)},
                    {"n", uniform_int(0, 20)},
                    {"kind", choice({"a", "b"})},
                    {"z", normal(0, 1).when("kind", "b")}};
  const auto objective = [](const Params& p) {
    return bowl(p) + square(p.get<double>("n") / 20 - 0.8) +
           (p.contains("z") ? square(p.get<double>("z") - 0.5) / 20 : 0.5);
  };
  const auto lowest_by = [&](const MakeSearcher& make) {
    return typical([&](std::uint64_t seed) {
      AskTell search(space, {.num_samples = 120, .seed = seed, .searcher = make});
      finish(search, objective);
      return objective(search.best().params);
    });
  };
  EXPECT_LT(lowest_by(GetParam().make), lowest_by(random_search()) / 3);
}

TEST_P(EveryCrashAvoider, AlsoWithEightAtOnceAndTheBestPointAtASlantedEdge) {
  Space space;
  for (int axis = 0; axis < 8; ++axis) space.add(std::to_string(axis), uniform(0, 1));
  int late_failures = 0;
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    AskTell search = start(space, {.num_samples = 100, .seed = seed});
    std::deque<AskTell::Ask> open;
    for (int id = 0; id < 100; ++id, open.pop_front()) {
      for (std::optional<AskTell::Ask> next; open.size() < 8 && (next = search.ask());)
        open.push_back(*next);
      const std::vector<double> x = space.to_unit(open.front().params);
      const bool fails = x[0] + x[1] + x[2] + x[3] < 1.75;
      double value = 0;
      for (const double each : x) value += square(each - 0.38);
      search.tell(id, fails ? NAN : value);
      late_failures += fails && id >= 50 ? 1 : 0;
    }
  }
  EXPECT_LT(late_failures, 25);
}

TEST_P(EveryLearner, IsNotDrawnToARepeatedChoiceOrToTheTailsOfANormal) {
  const Space space{
      {"kind", choice({"a", "a", "a", "b"})}, {"x", normal(0, 1)}, {"y", normal(0, 1)}};
  const auto points = run(space, {.num_samples = 100, .seed = 1},
                          [](const Params& p) { return bowl(p) + (p.at("kind") == "a" ? 3 : 0); });
  EXPECT_LT(std::ranges::count_if(points, [](const Params& p) { return p.at("kind") == "a"; }), 45);
  EXPECT_LT(std::ranges::count_if(points,
                                  [](const Params& p) { return std::abs(p.get<double>("x")) > 4; }),
            3);
}

TEST_P(EverySearcher, CoversARangeForEachValueOfAGrid) {
  for (const Space& space : {Space{{"g", grid({0, 1, 2, 3})}, {"x", uniform(0, 1)}},
                             Space{{"x", uniform(0, 1)}, {"g", grid({0, 1, 2, 3})}}}) {
    std::set<std::pair<int, bool>> halves;
    for (const Params& p :
         run(space, {.num_samples = 12, .seed = 1}, [](const Params&) { return NAN; })) {
      halves.emplace(p.get<int>("g"), p.get<double>("x") < 0.5);
    }
    EXPECT_EQ(halves.size(), 8U);
  }
}

TEST_P(EveryLearner, IsNotPutOffByFailuresThatFollowNoPattern) {
  EXPECT_LT(typical([](std::uint64_t seed) {
              AskTell search = start(plane(), {.num_samples = 100, .seed = seed});
              finish(search, [](const Params& p) { return std::isnan(hashed(p)) ? NAN : bowl(p); });
              return bowl(search.best().params);
            }),
            1e-3);
}

TEST_P(EveryLearner, LearnsFromTrialsThatAreStoppedThoughEarlyValuesLookBetter) {
  // As when the first instance is an easy one.
  EXPECT_LT(typical([](std::uint64_t seed) {
              AskTell search = start(plane(), {.num_samples = 90, .seed = seed});
              double best = INFINITY;
              while (const auto trial = search.ask()) {
                const double value = bowl(trial->params);
                search.report(trial->trial_id, value - 5);
                if (value > 1.5 * best) {
                  search.stop(trial->trial_id);
                  continue;
                }
                best = std::min(best, value);
                search.report(trial->trial_id, value);
                search.tell(trial->trial_id, value);
              }
              return best;
            }),
            3e-4);
}

TEST_P(EveryLearner, GoesOnFromResultsThatItDidNotChoose) {
  EXPECT_LT(typical([](std::uint64_t seed) {
              AskTell earlier = start(plane(), {.num_samples = 80, .seed = seed});
              AskTell search = start(plane(), {.num_samples = 12, .seed = seed});
              for (const Params& params : finish(earlier, bowl))
                search.tell(search.add(params), bowl(params));
              double lowest = INFINITY;
              for (const Params& params : finish(search, bowl))
                lowest = std::min(lowest, bowl(params));
              return lowest;
            }),
            1e-3);
}

}  // namespace
}  // namespace tuned::tune
