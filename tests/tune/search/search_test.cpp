#include <cmath>
#include <map>
#include <tuned/tune/searchers.hpp>

#include "tests/tune/checks.hpp"
#include "tune/search/proposer.hpp"

namespace tuned::tune {
namespace {

using ::testing::HasSubstr;
using testing::refusal;
constexpr ErrorCode invalid = ErrorCode::invalid_argument;

std::vector<Params> propose_all(detail::Proposer& proposer) {
  std::vector<Params> points;
  while (auto params = proposer.propose()) proposer.on_start(points.emplace_back(*params));
  return points;
}

std::vector<Params> propose_all(const Setup& setup, const MakeSearcher& make = random_search()) {
  detail::Proposer proposer(setup, make(setup));
  return propose_all(proposer);
}

std::map<std::string, int> tally(const std::vector<Params>& points) {
  std::map<std::string, int> counts;
  for (const Params& params : points) ++counts[params.text()];
  return counts;
}

/// Always the same answer.
struct Stubborn : Searcher {
  explicit Stubborn(Suggestion given) : answer(std::move(given)) {}
  Suggestion suggest(const Request& /*request*/) override { return answer; }
  Suggestion answer;
};

MakeSearcher stubborn(const Suggestion& answer) {
  return [=](const Setup&) { return std::make_unique<Stubborn>(answer); };
}

TEST(RandomSearch, ASeedGivesTheseValuesInEveryBuild) {
  const tune::Setup setup{.space = {{"n", uniform_int(0, 999'999)}}, .num_trials = 3, .seed = 7};
  std::string drawn;
  for (const Params& params : propose_all(setup)) drawn += params.text() + " ";
  EXPECT_EQ(drawn, "n=705765 n=393545 n=502032 ");
}

TEST(RandomSearch, ALogDomainIsEvenInItsDecades) {
  const tune::Setup setup{.space = {{"x", loguniform(1e-4, 1)}}, .num_trials = 4000};
  std::map<int, int> decades;
  for (const Params& params : propose_all(setup)) {
    ++decades[static_cast<int>(-std::log10(params.get<double>("x")))];
  }
  for (int decade = 0; decade < 4; ++decade) EXPECT_NEAR(decades[decade], 1000, 100);
}

TEST(Proposer, AFiniteSpaceIsNotSampledTwiceByAnySearcher) {
  const tune::Setup setup{.space = {{"a", choice({1, 2, 2, 3})}, {"b", loguniform_int(1, 4)}},
                          .num_trials = 100};
  for (const auto& make : {random_search(), grid_search(), stubborn(Params{{"a", 1}, {"b", 1}})}) {
    detail::Proposer proposer(setup, make(setup));
    const std::vector<Params> points = propose_all(proposer);
    EXPECT_EQ(points.size(), 12U);
    EXPECT_EQ(tally(points).size(), 12U);
    EXPECT_THAT(proposer.note(), HasSubstr("only 12 points"));
  }
}

TEST(Proposer, RepeatsAsAskedWithAGridWithNothingToVaryOrWhereAllowed) {
  EXPECT_EQ(propose_all({.num_trials = 5}).size(), 5U);
  EXPECT_EQ(propose_all({.space = {{"a", fixed(1)}, {"b", uniform(2, 2)}}, .num_trials = 5}).size(),
            5U);
  const Space two{{"a", choice({1, 2})}};
  EXPECT_EQ(propose_all({.space = two, .num_trials = 9, .allow_repeats = true}).size(), 9U);
  const auto counts = tally(propose_all(
      {.space = {{"a", grid({1, 2})}, {"b", grid({"x", "y", "z"})}}, .num_trials = 18}));
  EXPECT_EQ(counts.size(), 6U);
  EXPECT_THAT(counts, ::testing::Each(::testing::Pair(::testing::_, 3)));
}

TEST(GridSearch, SweepsChoicesAndIntegersAcrossTheSpacesOwnGrid) {
  const tune::Setup setup{
      .space = {{"a", choice({"x", "y"})}, {"b", uniform_int(1, 3)}, {"c", grid({true, false})}},
      .num_trials = 2};
  EXPECT_EQ(tally(propose_all(setup, grid_search())).size(), 12U);
  const tune::Setup vast{.space = {{"a", uniform_int(1, 9999)}, {"b", uniform_int(1, 9999)}}};
  refusal(ErrorCode::limit_exceeded, [&] { return propose_all(vast, grid_search()); });
}

TEST(GridSearch, TheBaselineIsOneOfTheSweepsPoints) {
  tune::Setup setup{.space = {{"x", choice({1, 5, 7})}, {"g", grid({1, 2})}}, .num_trials = 2};
  for (const Params& baseline : propose_all(setup, grid_search())) {
    setup.baseline = baseline;
    const std::vector<Params> points = propose_all(setup, grid_search());
    ASSERT_EQ(points.size(), 6U);
    EXPECT_EQ(points.front(), baseline);
    EXPECT_EQ(tally(points).size(), 6U);
  }
}

/// `earlier`, and then what a sweep adds to it. Each point comes from a continued experiment.
std::vector<Params> continued_sweep(const Setup& setup, std::vector<Params> earlier) {
  while (earlier.size() < 100) {
    detail::Proposer proposer(setup, grid_search()(setup));
    for (const Params& params : earlier) proposer.on_start(params);
    const std::optional<Params> next = proposer.propose();
    if (!next) break;
    earlier.push_back(*next);
  }
  return earlier;
}

/// How often each combination has run, whatever its real `x`.
std::map<std::string, int> tally_without_x(std::vector<Params> points) {
  for (Params& params : points) params.set("x", 0);
  return tally(points);
}

TEST(GridSearch, MissesNoCombinationAfterANewValueOrABaselineInMidSweep) {
  const auto setup_with = [](std::vector<Value> values) {
    return tune::Setup{.space = {{"a", choice(std::move(values))},
                                 {"g", grid({1, 2})},
                                 {"s", uniform(0.1, 0.2).with_step(0.1)},
                                 {"x", uniform(0, 1)}},
                       .num_trials = 4};
  };
  const std::vector<Params> whole = propose_all(setup_with({"p", "q"}), grid_search());
  ASSERT_EQ(whole.size(), 16U);
  for (const int done : {0, 3, 8, 11, 16}) {
    const std::vector<Params> earlier(whole.begin(), whole.begin() + done);
    auto counts = tally_without_x(continued_sweep(setup_with({"n", "p", "q"}), earlier));
    EXPECT_EQ(counts.size(), 12U) << done;
    EXPECT_THAT(counts, ::testing::Each(::testing::Pair(::testing::_, 2))) << done;

    tune::Setup setup = setup_with({"p", "q"});
    setup.baseline = whole.front();
    setup.baseline.set("x", 0.5);
    const std::vector<Params> points = continued_sweep(setup, earlier);
    EXPECT_EQ(std::ranges::count(points, setup.baseline), 1) << done;
    EXPECT_EQ(points.size(), done > 8 ? 17U : 16U) << done;
    counts = tally_without_x(points);
    EXPECT_EQ(counts.size(), 8U) << done;
    EXPECT_THAT(counts, ::testing::Each(::testing::Pair(::testing::_, ::testing::Ge(2)))) << done;
  }
}

TEST(GridSearch, RunsEachAllowedCombinationOnceAndEveryFirstPoint) {
  tune::Setup setup{.space = {{"a", choice({1, 2})}, {"g", grid({1, 2})}, {"x", uniform(0, 1)}},
                    .num_trials = 2};
  setup.space.forbid("a == 1 and g == 2");
  EXPECT_EQ(propose_all(setup, grid_search()).size(), 3U);
  setup.space.try_first({{"a", 2}, {"x", 0.25}}).try_first({{"a", 2}, {"x", 0.5}});
  const std::vector<Params> points = propose_all(setup, grid_search());
  EXPECT_EQ(points, continued_sweep(setup, {}));
  ASSERT_EQ(points.size(), 5U);
  EXPECT_EQ(points[3], (Params{{"a", 2}, {"g", 2}, {"x", 0.5}}));
  EXPECT_EQ(points[4].at("a"), 1);
}

TEST(GridSearch, EndsWhereADrawnValueDecidesWhetherAChoiceApplies) {
  const tune::Setup setup{
      .space = {{"x", uniform(0, 1)}, {"a", choice({1, 2, 3}).when("x", uniform(0, 0.5))}},
      .num_trials = 4};
  EXPECT_EQ(continued_sweep(setup, {}).size(), 12U);
}

TEST(Proposer, PointsThatWereRepeatedDoNotUseUpAFiniteSpace) {
  const tune::Setup setup{.space = {{"a", choice({1, 2, 3})}}, .num_trials = 9};
  detail::Proposer proposer(setup, random_search()(setup));
  for (const int earlier : {1, 2, 1, 2}) proposer.on_start({{"a", earlier}});
  EXPECT_THAT(propose_all(proposer), ::testing::ElementsAre(Params{{"a", 3}}));
}

TEST(Proposer, AGridLeavesOutWhatIsForbiddenOrDoesNotApply) {
  Space space{{"a", grid({1, 2, 3})}, {"b", grid({"x", "y"}).when("a", choice({2, 3}))}};
  space.forbid([](const Params& p) { return p.at("a") == 3 && p.at("b") == "x"; });
  std::string points;
  for (const Params& params : propose_all({.space = space, .num_trials = 4}))
    points += params.text() + ", ";
  EXPECT_EQ(points, "a=1, a=2 b=x, a=2 b=y, a=3 b=y, ");
  space.forbid([](const Params&) { return true; });
  EXPECT_THAT(refusal(invalid, [&] { return propose_all({.space = space}); }),
              HasSubstr("all of the space is forbidden"));
}

TEST(Proposer, AFirstPointThatOneValueOfAGridForbidsStillRunsForTheOthers) {
  Space space{{"g", grid({1, 2, 3})}, {"x", uniform(0, 1)}};
  space.try_first({{"x", 0.9}}).forbid([](const Params& p) {
    return p.at("g") == 1 && p.get<double>("x") > 0.5;
  });
  std::vector<bool> is_first;
  for (const Params& p : propose_all({.space = space, .num_trials = 5}))
    is_first.push_back(p.at("x") == 0.9);
  EXPECT_THAT(is_first, ::testing::ElementsAre(false, true, true, false, false));
}

TEST(Proposer, ASuggestionOutsideTheSpaceIsRefused) {
  const tune::Setup setup{.space = {{"x", uniform(0, 1)}, {"y", fixed("only")}}};
  const auto fault = [&](const Params& params) {
    return refusal(invalid, [&] { return propose_all(setup, stubborn(params)); });
  };
  EXPECT_THAT(fault({{"x", 2.0}}), HasSubstr("x is outside"));
  EXPECT_THAT(fault({}), HasSubstr("lacks x"));
  EXPECT_THAT(fault({{"x", 1}, {"z", 1}}), HasSubstr("a name that the space lacks"));
  EXPECT_EQ(propose_all(setup, stubborn(Params{{"x", 1}})).at(0),
            (Params{{"x", 1.0}, {"y", "only"}}));
}

}  // namespace
}  // namespace tuned::tune
